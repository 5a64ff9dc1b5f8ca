"""Comparisons with other tools. Run them with `make bench`."""
