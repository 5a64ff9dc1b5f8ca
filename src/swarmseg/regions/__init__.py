"""Connected regions by mean shift, and the merging of neighbours that look alike."""

from swarmseg.regions.find import find_regions, mean_shift_filter

__all__ = ["find_regions", "mean_shift_filter"]
