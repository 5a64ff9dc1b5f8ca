"""Files in, and results out on the same grid. A format's library loads when that format is met."""

from swarmseg.io.formats import default_output, is_one_image, list_images, split_name
from swarmseg.io.reading import read_image, read_labels
from swarmseg.io.writing import check_writable, write_labels, write_values

__all__ = [
    "check_writable",
    "default_output",
    "is_one_image",
    "list_images",
    "read_image",
    "read_labels",
    "split_name",
    "write_labels",
    "write_values",
]
