"""The ways to propose a pose for a pair of images, from the least motion to the most."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import permutations, product

import numpy as np

from smmseg.image import Array
from smmseg.registration.initialize.block_matching import BlockMatches
from smmseg.registration.initialize.search import Search
from smmseg.registration.pyramid.levels import Pyramid
from smmseg.settings.registration import MotionModel
from smmseg.transforms.matrices import exponential
from smmseg.transforms.motion import generators

ZOOMS = [2 ** (sign * fifths / 5) for fifths in range(1, 11) for sign in (-1, 1)]


@dataclass(frozen=True)
class Proposer:
    """A search on thumbnails, whose best peaks block matching then follows.

    Attributes:
        sizes: In pixels across the smaller image: that of the search, then those of the matching.
        step: Degrees between the rotations tried.
        limit: The largest rotation, in degrees.
        edge_floor: The gradient at which an edge counts half, as a share of the mean gradient.
        guesses: How many peaks are followed.
        quarter_turns: Whether the rotations start from every exchange of axes.
        zooms: Whether they are tried at `ZOOMS`, for a model that can zoom.
    """

    sizes: tuple[int, ...]
    step: int
    limit: int
    edge_floor: float = 1.0
    guesses: int = 3
    quarter_turns: bool = False
    zooms: bool = False

    def search(self, model: MotionModel, dims: int) -> Search | None:
        """Return the search among the motions that a model allows, or None if it has none."""
        if self.zooms and model in ("translation", "rigid"):
            return None
        turns = _rotations(dims, self.step, 0 if model == "translation" else self.limit)
        starts = [zoom * np.eye(dims) for zoom in (ZOOMS if self.zooms else [1])]
        if self.quarter_turns and model != "translation":
            starts = list(_quarter_turns(dims))
        trials = np.array([start @ turn for start in starts for turn in turns])
        return Search(trials, self.sizes[0], self.edge_floor)

    def follow(self, pair: Sequence[Pyramid], pose: Array, model: MotionModel) -> Array:
        """Return the pose that block matching leads to."""
        for index, size in enumerate(self.sizes[1:], start=2):
            early = model == "projective" and index < len(self.sizes)  # Too small for perspective.
            matches = BlockMatches.of(pair, pose, size, self.edge_floor)
            pose = pose @ matches.consensus("affine" if early else model)
        return pose


PROPOSERS = {
    2: (
        Proposer((32, 32, 80), step=8, limit=32, guesses=1),
        # Weak edges at a higher resolution are all that survives a change of lighting.
        Proposer((100, 80, 128), step=3, limit=33, edge_floor=0.3, guesses=2),
        Proposer((44, 32, 52, 80), step=6, limit=180, edge_floor=1.5),
        Proposer((36, 32, 52, 80), step=8, limit=16, edge_floor=1.5, zooms=True),
    ),
    3: (
        Proposer((16, 16, 16, 26), step=15, limit=15, guesses=1),
        Proposer((16, 16, 16, 26), step=15, limit=45),
        Proposer((16, 16, 16, 26), step=15, limit=15, quarter_turns=True),
        Proposer((16, 16, 16, 26), step=15, limit=0, zooms=True),
    ),
}


def _rotations(dims: int, step: int, limit: int) -> Array:
    """Return the rotations whose vectors lie on a lattice within a ball, smallest first."""
    turns = generators("rigid", dims)[dims:]
    angles = np.arange(-(limit // step), limit // step + 1) * step
    vectors = sorted(product(angles, repeat=len(turns)), key=np.linalg.norm)
    within = np.radians([vector for vector in vectors if np.linalg.norm(vector) <= limit])
    return exponential(np.tensordot(within, turns, 1))[:, :-1, :-1]


def _quarter_turns(dims: int) -> Iterator[Array]:
    """Yield the rotations that exchange axes, as a header with the wrong orientation does."""
    orders, signs = permutations(np.eye(dims)), product((1, -1), repeat=dims)
    matrices = [np.array(order) * sign for order, sign in product(orders, signs)]
    return (matrix for matrix in matrices[1:] if np.linalg.det(matrix) > 0)
