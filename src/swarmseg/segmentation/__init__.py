"""Pixels to classes."""

from swarmseg.segmentation.model import Model, load_model
from swarmseg.segmentation.pipeline import fit_model, segment
from swarmseg.segmentation.result import Segmentation

__all__ = ["Model", "Segmentation", "fit_model", "load_model", "segment"]
