"""The motion of a series, frame by frame, in the terms that people report it in."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from smmseg.geometry import Geometry
from smmseg.image import Array

HEAD_RADIUS = 50.0  # In millimetres: the usual sphere for the framewise displacement of a scan.


@dataclass(frozen=True, eq=False)
class Motion:
    """How each frame's content lies against the reference.

    Attributes:
        shifts: Shape (frames, dims): how far the reference's middle has moved, in `unit`.
        angles: Shape (frames, 1), from x towards y; or (frames, 3), about x, y and z in that
            order. In degrees.
        zooms: Shape (frames,): the factor on lengths.
        displacements: Shape (frames,): the framewise displacement from the frame before, which is
            the sum of the absolute changes of the shifts and of the angles, these as arcs.
        unit: "mm" or "px".
    """

    shifts: Array
    angles: Array
    zooms: Array
    displacements: Array
    unit: str


def series_motion(matrices: Sequence[Array], reference: Geometry) -> Motion:
    """Take apart the matrices from the reference's points to each frame's, at its middle."""
    stack, dims = np.array(matrices), len(reference.shape)
    middle = reference.index_to_point @ [*(np.array(reference.shape) - 1) / 2, 1]
    moved = stack @ middle
    points = moved[:, :-1] / moved[:, -1:]
    slopes = (stack[:, :-1, :-1] - points[..., None] * stack[:, -1:, :-1]) / moved[:, -1:, None]
    sizes = np.ones(dims) if reference.in_world_space else np.array(reference.spacing[::-1])
    left, stretches, right = np.linalg.svd(sizes[:, None] * slopes / sizes)
    shifts, angles = points - middle[:-1], np.unwrap(_angles(left @ right), axis=0)
    spread = np.linalg.norm(reference.shape) / 12**0.5  # Of the pixels about the middle.
    arcs = angles * (HEAD_RADIUS if reference.in_world_space else spread)
    poses = np.hstack([shifts, arcs])
    return Motion(
        shifts,
        np.degrees(angles),
        stretches.prod(axis=1) ** (1 / dims),
        np.abs(np.diff(poses, axis=0, prepend=poses[:1])).sum(axis=1),
        "mm" if reference.in_world_space else "px",
    )


def _angles(turns: Array) -> Array:
    about_z = np.arctan2(turns[:, 1, 0], turns[:, 0, 0])
    if turns.shape[1] == 2:
        return np.asarray(about_z[:, None])
    about_x = np.arctan2(turns[:, 2, 1], turns[:, 2, 2])
    return np.column_stack([about_x, -np.arcsin(turns[:, 2, 0].clip(-1, 1)), about_z])
