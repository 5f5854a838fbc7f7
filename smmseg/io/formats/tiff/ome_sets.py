"""Which planes of a set of OME-TIFF files are in this one."""

from itertools import product
from math import prod
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np
import tifffile


def own_description(xml: str, path: Path) -> str | None:
    """Return OME-XML for only this file's planes, if it is one of a set. Otherwise None.

    Every file of a set describes the whole set, or names a file that does. A file whose planes
    are no image by themselves, as when a long recording is cut by size, stands for the set.
    """
    root = ElementTree.fromstring(xml)
    uuid, elsewhere = root.get("UUID"), root.find("{*}BinaryOnly")
    if elsewhere is not None:
        companion = path.with_name(Path(elsewhere.get("MetadataFile", "")).name)
        if not companion.is_file():
            return None
        root = ElementTree.fromstring(_description(companion))

    def is_own(data: Element) -> bool:
        link = data.find("{*}UUID")
        return link is None or (link.text == uuid if uuid else link.get("FileName") == path.name)

    if elsewhere is None and all(map(is_own, root.iterfind(".//{*}TiffData"))):
        return None
    for image in root.findall("{*}Image"):
        for pixels in image.iterfind("{*}Pixels"):
            own = list(filter(is_own, pixels.iterfind("{*}TiffData")))
            if not own:
                root.remove(image)
            elif not _narrow(pixels, own):
                return None
    return ElementTree.tostring(root, "unicode") if root.findall("{*}Image") else None


def _description(companion: Path) -> str | bytes:
    if companion.suffix.lower() == ".ome":
        return companion.read_bytes()
    with tifffile.TiffFile(companion) as file:
        return file.pages.first.description


def _narrow(pixels: Element, own: list[Element]) -> bool:
    """Rewrite `Pixels` to hold only these planes. Return whether they make an image."""
    channels = pixels.findall("{*}Channel")
    samples = int(channels[0].get("SamplesPerPixel", 1)) if channels else 1
    order = pixels.attrib["DimensionOrder"][:1:-1]  # The slowest axis first.
    sizes = [int(pixels.attrib[f"Size{axis}"]) // (samples if axis == "C" else 1) for axis in order]
    pages: dict[tuple[int, ...], int] = {}
    for data in own:
        first = np.ravel_multi_index([int(data.get(f"First{axis}", 0)) for axis in order], sizes)
        count = int(data.get("PlaneCount", 1 if "IFD" in data.attrib else prod(sizes) - first))
        for step in range(count):
            pages[tuple(map(int, np.unravel_index(first + step, sizes)))] = (
                int(data.get("IFD", 0)) + step
            )
    held = dict(zip(order, (sorted(set(along)) for along in zip(*pages, strict=True)), strict=True))
    if prod(map(len, held.values())) != len(pages):
        return False

    kept = [channel for index, channel in enumerate(channels) if index in held["C"]]
    pixels[:], tag = kept, own[0].tag
    for axis, indices in held.items():
        pixels.set(f"Size{axis}", str(len(indices) * (samples if axis == "C" else 1)))
    for plane in product(*map(enumerate, held.values())):
        new, old = zip(*plane, strict=True)
        place = {f"First{axis}": str(index) for axis, index in zip(order, new, strict=True)}
        ElementTree.SubElement(pixels, tag, place, IFD=str(pages[old]), PlaneCount="1")
    return True
