"""Clustering of weighted samples. Nothing here knows of images."""
