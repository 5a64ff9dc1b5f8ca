"""Connected regions by mean shift."""
