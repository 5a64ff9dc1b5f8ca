"""Connected regions by mean shift, and the merging of neighbours that look alike."""

from swarmseg.regions.find import find_regions, mean_shift_filter
from swarmseg.regions.table import RegionTable, measure_regions

__all__ = ["RegionTable", "find_regions", "mean_shift_filter", "measure_regions"]
