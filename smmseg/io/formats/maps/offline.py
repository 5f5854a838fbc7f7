"""Keep GDAL off the network. A VRT or a sidecar can name a URL, which GDAL would fetch."""

import os
from pathlib import Path
from typing import Any

import rasterio

from smmseg.errors import InputError
from smmseg.io.formats.maps import vrt
from smmseg.io.formats.registry import identify

_NO_PROXY = "offline://-"  # curl knows no such scheme, so it gives up before it connects.
_OPTIONS = {
    "CPL_VSIL_CURL_ALLOWED_FILENAME": "none",
    "GDAL_HTTP_PROXY": _NO_PROXY,
    "GDAL_HTTPS_PROXY": _NO_PROXY,
    "GDAL_VRT_ENABLE_PYTHON": "NO",
    "GDAL_CACHEMAX": 2**26,  # By default GDAL holds on to 5% of the machine's memory.
    "GTIFF_REPORT_COMPD_CS": "YES",  # Keep the vertical datum of elevations.
}


def offline() -> Any:
    """Return the context for every call to GDAL."""
    return rasterio.Env(**_OPTIONS)


def check_local(path: Path, above: tuple[Path, ...] = ()) -> None:
    """Refuse a raster whose mask, overviews or VRT sources are not images on this machine.

    GDAL opens those with any of its drivers, some of which are clients of web services.
    """
    if path.resolve() in above:
        raise InputError(f"{path.name} is among its own sources")
    sidecars = [f"{path}{ending}" for ending in (".msk", ".MSK", ".ovr", ".OVR")]
    parts = [Path(name) for name in sidecars if os.path.isfile(name)]
    for name, file in vrt.sources(path).items() if identify(path).name == "VRT" else ():
        if file is None:
            raise InputError(
                f"its source {name.strip()!r} is not a file on this machine; smmseg downloads "
                "nothing, so make a local copy with gdal_translate"
            )
        parts.append(file)
    for part in dict.fromkeys(parts):
        try:
            check_local(part, (*above, path.resolve()))
        except InputError as error:
            raise InputError(f"its part {part.name}: {error}") from None
