"""Read a raster through rasterio, a window at a time."""

import os
import weakref
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.windows import Window

from smmseg.errors import InputError
from smmseg.geometry import Geometry
from smmseg.image import Array
from smmseg.io.formats.maps.describing import bands_of, header_of, tags_of
from smmseg.io.formats.maps.offline import check_local, offline
from smmseg.io.raster import ALL, Admit, Layout, Raster, Regions, looked_up
from smmseg.metadata import Band, Metadata

_DRIVERS = {"TIFF": "GTiff", "JPEG 2000": "JP2OpenJPEG"}  # The others go by our own names.
_RGB = [ColorInterp.red, ColorInterp.green, ColorInterp.blue]


def read(path: Path, format: str, admit: Admit, *, labels: bool) -> Regions:
    """Open a file. With `labels`, a palette gives indices instead of colours."""
    return MapFile(path, format, Metadata(compression="zlib"), labels=labels)


def itk_space(path: Path, format: str, geometry: Geometry) -> Array:
    """Refuse: ITK has no points for these formats."""
    raise InputError(f"{path}: ITK does not read {format}; convert it to TIFF")


class MapFile:
    """An open raster. `known` is the metadata that GDAL does not read, or that the caller sets."""

    def __init__(self, path: Path, format: str, known: Metadata, *, labels: bool) -> None:
        check_local(path)
        with offline():
            self._dataset = dataset = _opened(path, format)
            weakref.finalize(self, dataset.close)
            meanings = dict(zip(dataset.indexes, dataset.colorinterp, strict=True))
            alphas = [band for band, meaning in meanings.items() if meaning == ColorInterp.alpha]
            self._bands = [band for band in meanings if band not in alphas] or alphas
            self._alphas = [band for band in alphas if band not in self._bands]
            palette = _palette(dataset) if self._bands == [1] else ()
            self._colours = np.array(palette, np.uint8) if palette and not labels else None
            geometry = _geometry(dataset, format)
            if self._colours is not None:
                self.layout = Layout(geometry, 3, np.uint8, 1, True, replace(known, nodata=None))
            else:
                self.layout = Layout(
                    geometry,
                    len(self._bands),
                    _common_type([dataset.dtypes[band - 1] for band in self._bands]),
                    colour=[meanings[band] for band in self._bands] == _RGB,
                    metadata=replace(self._described(known), palette=palette),
                )
        self.chunks: tuple[int, ...] = dataset.block_shapes[0]

    def part(self, box: Sequence[slice], frames: slice = ALL, channels: slice = ALL) -> Raster:
        """Return the pixels in a window."""
        layout, window = self.layout, Window.from_slices(*box)
        with offline():
            values, valid = self._values(window), self._valid(window)
        if self._colours is not None:
            values = looked_up(self._colours, values[0])
        geometry = layout.geometry.cropped(box)
        raster = Raster(values[None], geometry, valid, layout.colour, layout.metadata)
        return raster.without_nodata().part(geometry.whole, frames, channels)

    def _described(self, known: Metadata) -> Metadata:
        every = bands_of(self._dataset)
        bands = tuple(every[band - 1] for band in self._bands)
        plain = all(band == Band() for band in bands)
        marks = {repr(self._dataset.nodatavals[band - 1]) for band in self._bands}
        nodata = self._dataset.nodata if len(marks) == 1 else None
        return replace(
            known, nodata=nodata, bands=() if plain else bands, tags=tags_of(self._dataset)
        )

    def _values(self, window: Window) -> Array:
        read = self._dataset.read
        if len(set(self._dataset.dtypes)) == 1:
            return np.asarray(read(self._bands, window=window))
        return np.stack([read(band, window=window) for band in self._bands])

    def _valid(self, window: Window) -> Array | None:
        """Return (1, bands or 1, rows, columns): GDAL's masks, and any alpha that they ignore."""
        dataset, marks = self._dataset, []
        flags = {flag for band in self._bands for flag in dataset.mask_flag_enums[band - 1]}
        by_value = flags == {MaskFlags.nodata} and self.layout.metadata.nodata is not None
        if flags != {MaskFlags.all_valid} and not by_value:  # That is quicker done on the values.
            bands = self._bands[:1] if MaskFlags.per_dataset in flags else self._bands
            marks.append(dataset.read_masks(bands, window=window) > 0)
        if MaskFlags.alpha not in flags:
            marks += [dataset.read([band], window=window) > 0 for band in self._alphas]
        return reduce(np.logical_and, marks)[None] if marks else None


def _opened(path: Path, format: str) -> Any:
    name = os.fspath(path.absolute())
    if name != name.encode(errors="replace").decode():
        raise InputError("GDAL needs a path in Unicode; rename the file or its folder")
    return rasterio.open(name, driver=_DRIVERS.get(format, format))


def _geometry(dataset: Any, format: str) -> Geometry:
    header, shape = header_of(dataset), dataset.shape
    kept = header if header.georeferenced or format == "TIFF" else None
    return Geometry(shape, header.pixel_size(shape), header=kept, placement=header.placement(shape))


def _palette(dataset: Any) -> tuple[tuple[int, ...], ...]:
    if dataset.colorinterp[0] != ColorInterp.palette:
        return ()
    return tuple(colour[:3] for colour in dataset.colormap(1).values())


def _common_type(names: Sequence[str]) -> np.dtype[Any]:
    return np.result_type(*("complex64" if name == "complex_int16" else name for name in names))
