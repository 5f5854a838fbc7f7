"""Connected regions."""

from smmseg.image import Array, Image


def merge_regions(class_map: Array, image: Image, regions: int) -> Array:
    raise NotImplementedError
