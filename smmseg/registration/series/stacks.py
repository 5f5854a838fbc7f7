"""Find the runs of frames that are alike, and register each run to its own mean."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import ceil, log

import numpy as np

from smmseg.image import Array, Image, Mask
from smmseg.registration.optimize.information import unbeaten
from smmseg.registration.optimize.schedule import STEPS
from smmseg.registration.pyramid.levels import Level, Pyramid
from smmseg.registration.pyramid.views import MIDDLE, SIDE, pixel_for
from smmseg.registration.quality.agreement import CREDIBLE, FEWEST_PATCHES, correlation
from smmseg.registration.series.frames import Frames
from smmseg.registration.series.search import whole_shifts
from smmseg.registration.series.template import Step
from smmseg.settings.registration import MotionModel

FRAME_VALUES, STACK_VALUES = 2**20, 2**26  # The most that are held at once.
LINEAR = 0.3  # In pixels. After a shorter step, a frame need not be read again.
UNEXPLAINED = 0.2  # The correlation of neighbouring frames that their mean may leave unexplained.


@dataclass(frozen=True, eq=False)
class Stack:
    """N frames in register with their mean.

    Attributes:
        members: Their positions in the ensemble.
        poses: Shape (N, n, n), from the mean's space.
        scores: Shape (N,): each one's correlation with the mean of the others.
        misfits: Shape (N,), as lengths.
        model: The model of the poses.
        mean: Shape grid, NaN where too few frames are.
        grid: The level on whose grid the mean is.
    """

    members: list[int]
    poses: Array
    scores: Array
    misfits: Array
    model: MotionModel
    mean: Array
    grid: Level

    def pyramid(self) -> Pyramid:
        """Return the mean, as an image to register with others."""
        image = Image.from_array(self.mean)
        return Pyramid(image, self.grid.to_space @ image.geometry.index_to_point.T)


@dataclass(frozen=True)
class Stacker:
    """Finds the stacks of an ensemble.

    Attributes:
        pyramids: The images, by position.
        model: The freest motion allowed.
        narrow: Whether to take a narrower one that is as good.
        fewest: The fewest frames of a stack.
        reference: The position of the image from which misfits are measured.
        masked: Whether it has a mask. Frames are then compared within that.
    """

    pyramids: Mapping[int, Pyramid]
    model: MotionModel
    narrow: bool
    fewest: int
    reference: int
    masked: bool

    def stacks(self) -> list[Stack]:
        """Return the stacks. A mask counts for them only if it lies on one of their frames."""
        if self.masked and self.reference not in self.pyramids:
            return []
        found = self._among(list(self.pyramids))
        return found if not self.masked or any(self.reference in s.members for s in found) else []

    def _among(self, run: Sequence[int]) -> list[Stack]:
        """Return the stacks of some frames. A run that drifts or changes too much is halved."""
        if len(run) < self.fewest:
            return []
        stack = self._stack(np.array(run))
        if stack is None:
            return self._among(run[: len(run) // 2]) + self._among(run[len(run) // 2 :])
        members = set(stack.members)
        return [stack, *self._among([frame for frame in run if frame not in members])]

    def _stack(self, run: Array) -> Stack | None:
        """Return the stack of a run's frames that match its mean, if most of them do."""
        host = self.pyramids[self.reference if self.masked else run[len(run) // 2]]
        grids = _grids(host)
        fits = len(run) * grids[-1].values.size <= STACK_VALUES
        if not fits or grids[0].values.size < FEWEST_PATCHES * SIDE**host.dims:
            return None
        poses = np.tile(np.eye(host.dims + 1), (len(run), 1, 1))
        frames = Frames([self.pyramids[frame] for frame in run], grids[0], poses)
        poses[:, :-1, -1] = whole_shifts(frames.contrast()) @ grids[0].to_space[:-1, :-1].T
        frames.move(np.flatnonzero(poses[:, :-1, -1].any(axis=1)), poses)
        step, _, poses = self._fitted(frames)
        scores, kept = _matching(frames)
        if kept.sum() < max(self.fewest, len(run) / 2):
            return None
        misfits = step.misfits(poses, kept & (run == self.reference))[kept]
        members, poses = run[kept].tolist(), poses[kept]
        for grid in grids[1:]:
            frames = Frames([self.pyramids[frame] for frame in members], grid, poses)
            step, model, poses = self._fitted(frames)
            misfits = np.maximum(misfits, step.misfits(poses, run[kept] == self.reference))
        return Stack(members, poses, scores[kept], misfits, model, step.mean, frames.grid)

    def _fitted(self, frames: Frames) -> tuple[Step, MotionModel, Array]:
        """Move the frames to their mean, and return the last step, its model and its poses."""
        for _ in range(STEPS):
            step = Step.of(frames, self.model)
            model, poses = self.model, step.poses
            if self.narrow:
                model, (poses,) = unbeaten([(step.information, poses)])[0]
            moved = np.flatnonzero(step.distances(frames.poses, poses) > LINEAR * frames.pixel)
            if not moved.size:
                break
            frames.move(moved, poses)
        return step, model, poses


def _grids(host: Pyramid) -> list[Level]:
    """Return the levels to visit: a thumbnail, and then up to four times finer each time."""
    dims, rest = host.dims, [np.eye(host.dims + 1)]
    sizes = MIDDLE[dims] // 2, int(FRAME_VALUES ** (1 / dims))
    coarsest, finest = (pixel_for([host], np.array(rest), size) for size in sizes)
    count = max(ceil(log(coarsest / finest, 4) - 0.25), 1)
    return [host.level(pixel) for pixel in np.geomspace(coarsest, finest, count + 1)]


def _matching(frames: Frames) -> tuple[Array, Mask]:
    """Return each frame's correlation with the others' mean, and whether that can stand for it."""
    patches, weights = _in_patches(frames.contrast()), _in_patches(frames.covered)
    evidence, scores = correlation(patches, (patches.sum(axis=0) - patches) * weights)
    unexplained = correlation(patches[1:], patches[:-1])[1] - scores[1:] * scores[:-1]
    alike = np.maximum(np.append(unexplained, 0), np.append(0, unexplained)) < UNEXPLAINED
    shares = weights.mean(axis=(1, 2))
    median = np.sort(scores)[len(scores) // 2]
    spread = np.sort(np.abs(scores - median))[len(scores) // 2]
    usual = (scores > median - max(0.1 * median, 8 * spread)) & (shares > 0.75 * shares.max())
    return scores, (evidence >= CREDIBLE) & alike & usual


def _in_patches(fields: Array) -> Array:
    """Return (N, *grid) fields with shape (N, values, patches)."""
    counts = [length // SIDE for length in fields.shape[1:]]
    whole = fields[:, *(slice(count * SIDE) for count in counts)]
    split = whole.reshape(len(fields), *(n for count in counts for n in (count, SIDE)))
    order = 0, *range(2, split.ndim, 2), *range(1, split.ndim, 2)
    return split.transpose(order).reshape(len(fields), SIDE ** len(counts), -1)
