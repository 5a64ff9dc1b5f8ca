"""Sorts pictures into groups, and finds those that are like a given one."""

from swarmseg.grouping.collection import group_images
from swarmseg.grouping.groups import Groups, Match

__all__ = ["Groups", "Match", "group_images"]
