"""TIFF, BigTIFF, GeoTIFF, ImageJ hyperstacks and OME-TIFF."""

from smmseg.io.formats.format import Format
from smmseg.io.formats.tiff.header import TiffHeader

__all__ = ["FORMAT", "TiffHeader"]

FORMAT = Format("TIFF", "tiff.codec", rb"II[*+]\0|MM\0[*+]", (".tif", ".tiff"))
