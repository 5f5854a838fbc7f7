"""What a TIFF file says about its grid, kept so that outputs can say it too."""

from collections.abc import Sequence
from typing import Literal, Self

from msgspec import Struct, structs

from smmseg.geometry import Placement
from smmseg.image import Array
from smmseg.io.formats.maps import MapHeader
from smmseg.io.formats.tiff.tags import GEO_KEYS, Tags
from smmseg.metadata import Metadata


class TiffHeader(Struct, frozen=True, tag="tiff", omit_defaults=True):
    """The layout and calibration of a TIFF file.

    Attributes:
        flavour: The convention that names the axes.
        interleaved: Whether a pixel's samples are stored together.
        resolution: Pixels per `resolution_unit` along x and y.
        resolution_unit: TIFF's code: 1 for none, 2 for inches, 3 for centimetres.
        calibration: The ImageJ or OME entries that give sizes and their units.
        geo: The GeoTIFF tags by code, of a file of several pages or of one in an early
            transforms.json. A GeoTIFF of one page is read as a `MapHeader`.
        nodata: GDAL's value for missing pixels, in an early transforms.json. An output takes it if
            its own source has none.
    """

    flavour: Literal["plain", "imagej", "ome"] = "plain"
    interleaved: bool = False
    resolution: tuple[float, float] = (1.0, 1.0)
    resolution_unit: int = 1
    calibration: dict[str, float | str] = {}
    geo: Tags = {}
    nodata: str | None = None

    @property
    def suffix(self) -> str:
        """The suffix under which an output keeps the header."""
        return ".tif"

    @property
    def map(self) -> MapHeader:
        """What the GeoTIFF tags say."""
        if not self.geo:
            return MapHeader()
        from smmseg.io.formats.maps.tags import header_from

        return header_from(self.geo)

    @property
    def system_tags(self) -> Tags:
        """The GeoTIFF tags that name the coordinate system, which outputs repeat word for word."""
        return {code: value for code, value in self.geo.items() if code in GEO_KEYS}

    def placement(self, shape: tuple[int, ...], world: Array | None = None) -> Placement | None:
        """Return where a grid with this header lies in the scanner or on the map, if it does."""
        return self.map.placement(shape) if world is None else Placement(world)

    def starting_at(self, corner: Sequence[int]) -> Self:
        """Return the header of the part of the grid whose first pixel has these indices."""
        if not (self.geo and any(corner[-2:])):
            return self
        from smmseg.io.formats.maps.tags import tags_for

        moved, _ = tags_for(self.map.starting_at(corner), Metadata(), bands=1)
        return structs.replace(self, geo=moved | self.system_tags)
