"""GeoTIFF's tags, translated by GDAL through a file of one pixel.

tifffile writes every TIFF, and reads those whose pages GDAL would not join. With these two
functions it can do so while GDAL alone decides what the tags mean.
"""

import io
from pathlib import Path
from tempfile import TemporaryDirectory

import rasterio
import tifffile

from smmseg.errors import InputError
from smmseg.io.failures import silence
from smmseg.io.formats.maps.describing import describe, header_of
from smmseg.io.formats.maps.header import MapHeader
from smmseg.io.formats.maps.offline import offline
from smmseg.io.formats.tiff.tags import GDAL_TEXTS, GEO_TYPES, Tags, extratags, read_tags
from smmseg.metadata import Metadata


def header_from(tags: Tags) -> MapHeader:
    """Return what GeoTIFF tags say."""
    stream = io.BytesIO()
    try:
        tifffile.imwrite(stream, shape=(1, 1), dtype="u1", extratags=extratags(tags))
    except (ValueError, TypeError, OverflowError):
        raise InputError("the stored GeoTIFF tags are not valid") from None
    with (
        silence(),
        offline(),
        rasterio.MemoryFile(stream.getvalue()) as file,
        file.open(driver="GTiff") as dataset,
    ):
        return header_of(dataset)


def tags_for(header: MapHeader, metadata: Metadata, bands: int) -> tuple[Tags, bytes | None]:
    """Return the tags that say all this, and an .aux.xml if tags cannot hold the system."""
    shape = {"width": 1, "height": 1, "count": bands, "dtype": "uint8", "photometric": "MINISBLACK"}
    with silence(), offline(), TemporaryDirectory() as folder:
        path, auxiliary = Path(folder, "a.tif"), Path(folder, "a.tif.aux.xml")
        with rasterio.open(path, "w", "GTiff", **shape) as dataset:
            describe(dataset, header, metadata)
        with tifffile.TiffFile(path) as file:
            tags = read_tags(file.pages.first, [*GEO_TYPES, *GDAL_TEXTS])
        return tags, auxiliary.read_bytes() if auxiliary.exists() else None
