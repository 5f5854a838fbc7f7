"""What a file says about its values. Unlike the geometry, it stays with them when they move."""

from collections.abc import Mapping, Sequence, Sized
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, Self


@dataclass(frozen=True)
class Band:
    """One channel. Its physical quantity is `scale` * stored value + `offset`, in `unit`."""

    name: str | None = None
    scale: float = 1.0
    offset: float = 0.0
    unit: str | None = None
    tags: Mapping[str, str] = field(default_factory=dict)


class _Described(Protocol):
    @property
    def values(self) -> Sized: ...

    @property
    def metadata(self) -> "Metadata": ...


@dataclass(frozen=True)
class Metadata:
    """What an output must repeat for its values to mean what the source's did.

    Attributes:
        nodata: The value that marked missing pixels.
        bands: One for each channel, or none.
        tags: GDAL's metadata items for the whole file.
        compression: The name of a lossless TIFF compression, such as "lzw".
        palette: The 8-bit red, green and blue of each number of a label map.
        interval: The seconds from one frame to the next.
        exif: A camera's EXIF block, without its orientation.
        xmp: Its XMP packet, where multispectral cameras keep their calibration.
        imagej: ImageJ's value calibration, slice labels and display settings.
        tiff_texts: Tags that are repeated unread, by code, such as a microscope's settings.
    """

    nodata: float | None = None
    bands: tuple[Band, ...] = ()
    tags: Mapping[str, str] = field(default_factory=dict)
    compression: str | None = None
    palette: tuple[tuple[int, ...], ...] = ()
    interval: float | None = None
    exif: bytes | None = None
    xmp: bytes | None = None
    imagej: Mapping[str, Any] = field(default_factory=dict)
    tiff_texts: Mapping[int, bytes] = field(default_factory=dict)

    @classmethod
    def stacked(cls, images: Sequence[_Described]) -> Self:
        """Return the metadata of several images' channels in one: all bands, and what all share."""
        first, *others = (image.metadata for image in images)
        bands = [b for i in images for b in i.metadata.bands or [Band()] * len(i.values)]
        shared = {k: v for k, v in first.tags.items() if all(m.tags.get(k) == v for m in others)}
        return cls(first.nodata, tuple(bands), shared, first.compression)

    def of_channels(self, channels: slice) -> Self:
        """Return the metadata of some of the channels."""
        return replace(self, bands=self.bands[channels])
