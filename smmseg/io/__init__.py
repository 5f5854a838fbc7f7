"""Files in and out. A format's library is imported only when a file needs it."""

from smmseg.io.blocks.sink import Sink, create_image
from smmseg.io.blocks.source import Source, open_image
from smmseg.io.conforming import conform
from smmseg.io.formats.berkeley import read_annotations
from smmseg.io.formats.maps.systems import metres_per_unit, reproject_points, same_crs
from smmseg.io.formats.registry import (
    Header,
    float_suffix,
    is_image,
    is_image_name,
    label_suffix,
    source_files,
)
from smmseg.io.frames import Frames, read_frames, write_frames
from smmseg.io.names import stem
from smmseg.io.palette import label_colours
from smmseg.io.raster import Layout
from smmseg.io.reading import read_image, read_label_series, read_labels, read_mask
from smmseg.io.writing import check_format, write_image, write_labels

__all__ = [
    "Frames",
    "Header",
    "Layout",
    "Sink",
    "Source",
    "check_format",
    "conform",
    "create_image",
    "float_suffix",
    "is_image",
    "is_image_name",
    "label_colours",
    "label_suffix",
    "metres_per_unit",
    "open_image",
    "read_annotations",
    "read_frames",
    "read_image",
    "read_label_series",
    "read_labels",
    "read_mask",
    "reproject_points",
    "same_crs",
    "source_files",
    "stem",
    "write_frames",
    "write_image",
    "write_labels",
]
