"""ANTs registration with its default settings."""

import ants
from pairwise import PointMap, main


def register(fixed: ants.ANTsImage, moving: ants.ANTsImage, model: str) -> PointMap:
    result = ants.registration(fixed, moving, model.title())
    return ants.read_transform(result["fwdtransforms"][0]).apply_to_point


main(ants.image_read, register)
