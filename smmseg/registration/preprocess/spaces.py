"""Between the points that transforms act on and the physical space that fits happen in."""

from collections.abc import Mapping, Sequence

import numpy as np

from smmseg.geometry import Geometry
from smmseg.image import Array
from smmseg.settings.registration import MotionModel
from smmseg.transforms.matrices import relative
from smmseg.transforms.motion import middle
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
    poses: Mapping[int, Array],
    spaces: Sequence[Array],
    reference: int,
    middle_of: MotionModel | None = None,
) -> list[Transform]:
    """Return the maps from the reference's points to each image's.

    An image without a pose stays where it lies. If the reference has none, so does the first
    image that has one.

    Args:
        poses: By the image's position.
        spaces: As `physical_spaces` gives them.
        reference: The position of the image whose points are mapped.
        middle_of: The poses' model, if those points are to lie in the middle of them all.
    """
    identity = np.eye(len(spaces[0]))
    still = reference if reference in poses else min(poses, default=reference)
    moves = np.array([poses.get(image, identity) for image in range(len(spaces))])
    placed = sorted(poses)
    moves[placed] = relative(moves[placed], moves[still])
    moves[still] = identity
    if middle_of and poses:
        moves[placed] = relative(moves[placed], middle(moves[placed], middle_of))
    matrices = np.linalg.solve(spaces, moves @ spaces[reference])
    return [Transform(matrix / matrix[-1, -1]) for matrix in matrices]
