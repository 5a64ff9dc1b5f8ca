"""Segmentation that looks at neighbours and position: noise, specks and shading.

A few numbers are measured on a fixed sample of the image. Given those, each pixel's label depends
only on the pixels within a halo, so any blocks give the same answer.

Values travel as *planes*: (C, Z, Y, X) float32, NaN where a pixel does not count.
"""
