"""Between the points that transforms act on and the physical space that fits happen in."""

from collections.abc import Mapping, Sequence

import numpy as np

from smmseg.geometry import Geometry
from smmseg.image import Array
from smmseg.transforms.matrices import middle, relative
from smmseg.transforms.transform import Transform


def physical_spaces(geometries: Sequence[Geometry]) -> list[Array]:
    """Return the matrix from each image's points to lengths that compare across the ensemble.

    An image that states no pixel size is taken to have that of the first one that does.
    """
    usual = next((geometry.spacing[-1] for geometry in geometries if _is_stated(geometry)), 1.0)

    def space(geometry: Geometry) -> Array:
        if geometry.in_world_space:
            return np.eye(4)
        sizes = geometry.spacing[::-1] if _is_stated(geometry) else [usual] * len(geometry.shape)
        return np.diag([*sizes, 1.0])

    return [space(geometry) for geometry in geometries]


def _is_stated(geometry: Geometry) -> bool:
    return geometry.unit is not None or set(geometry.spacing) != {1}


def transforms(
    poses: Mapping[int, Array], spaces: Sequence[Array], reference: int, in_middle: bool
) -> tuple[Transform, ...]:
    """Return the maps from the reference's points to each image's.

    An image without a pose stays where it lies. If the reference has none, so does the first
    image that has one.
    """
    identity = np.eye(len(spaces[0]))
    still = reference if reference in poses else min(poses, default=reference)
    moves = {image: relative(pose, poses[still]) for image, pose in poses.items() if image != still}
    if in_middle and poses:
        centre = middle(np.array([moves.get(image, identity) for image in poses]))
        moves = {image: relative(moves.get(image, identity), centre) for image in poses}
    return tuple(
        Transform(np.linalg.solve(space, moves.get(image, identity) @ spaces[reference]))
        for image, space in enumerate(spaces)
    )
