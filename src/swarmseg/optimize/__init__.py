"""Minimisers of any bounded function, on one driver."""
