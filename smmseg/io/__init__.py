"""Files in and out. A format's library is imported only when a file needs it."""

from smmseg.io.annotations import read_annotations
from smmseg.io.formats import (
    float_suffix,
    image_suffix,
    is_image_name,
    label_suffix,
    source_files,
    stem,
)
from smmseg.io.frames import Frames, read_frames, write_frames
from smmseg.io.grids import conform, crop
from smmseg.io.headers import Header
from smmseg.io.palette import label_colours
from smmseg.io.reading import read_image, read_labels, read_mask
from smmseg.io.writing import check_format, write_image, write_labels

__all__ = [
    "Frames",
    "Header",
    "check_format",
    "conform",
    "crop",
    "float_suffix",
    "image_suffix",
    "is_image_name",
    "label_colours",
    "label_suffix",
    "read_annotations",
    "read_frames",
    "read_image",
    "read_labels",
    "read_mask",
    "source_files",
    "stem",
    "write_frames",
    "write_image",
    "write_labels",
]
