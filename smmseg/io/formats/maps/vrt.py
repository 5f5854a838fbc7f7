"""The files that a VRT is made of."""

from contextlib import suppress
from os.path import isfile
from pathlib import Path

_SOURCES = ("sourcefilename", "sourcedataset")


def files(path: Path) -> list[Path]:
    """Return the VRT and those of its sources that are there."""
    with suppress(OSError, SyntaxError):  # Reading it says what is wrong.
        return [path, *dict.fromkeys(file for file in sources(path).values() if file)]
    return [path]


def sources(path: Path) -> dict[str, Path | None]:
    """Return each source's name with its file, or with None if it is no file on this machine."""
    from xml.etree import ElementTree

    found = {}
    for element in ElementTree.parse(path).iter():
        # GDAL ignores case and namespaces, and takes an attribute in place of an element.
        attributes = {key.lower(): value for key, value in element.items()}
        names = [(attributes[key], False) for key in _SOURCES if key in attributes]
        if element.tag.lower().endswith(_SOURCES):
            names.append((element.text or "", attributes.get("relativetovrt", "0") != "0"))
        for name, relative in names:
            file = path.resolve().parent / name if relative else Path(name)
            found[name] = file if "://" not in name and isfile(file) else None
    return found
