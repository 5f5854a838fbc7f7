"""Scores of label files, one at a time or a folder at once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from smmseg import io
from smmseg.errors import InputError
from smmseg.image import Array, Image
from smmseg.metrics import Pairing, evaluate
from smmseg.report.scores import Scored, Survey
from smmseg.workflows.batch.executors import run_all
from smmseg.workflows.evaluate.pairing import image_of, pair
from smmseg.workflows.failure import explain
from smmseg.workflows.paths.names import companion
from smmseg.workflows.segment.series import alongside


@dataclass(frozen=True)
class Scoring:
    """How to score.

    Attributes:
        mask: A file or pattern of the pixels to count, or "truth" for each truth's nonzero ones.
        pairing: How labels are paired for Dice.
    """

    mask: str | None = None
    pairing: Pairing = "overlap"

    def file(self, result: Path, truths: Sequence[Path]) -> Scored:
        """Score one label map, or a whole series, against every segmentation in the truths."""
        frames = io.read_label_series(result)
        names, maps = [], []
        for path in truths:
            annotations = (
                [io.read_label_series(path)]
                if len(frames) > 1
                else [[annotation] for annotation in io.read_annotations(path)]
            )
            numbers = range(1, len(annotations) + 1)
            names += [f"{path} #{n}" for n in numbers] if len(annotations) > 1 else [str(path)]
            maps += [_pixels(alongside(frames, annotation, path)) for annotation in annotations]
        mask: Array | None = None
        if self.mask not in (None, "truth"):
            path = companion(str(self.mask), image_of(result))
            mask = _pixels(alongside(frames, [io.read_mask(path)] * len(frames), path))
        try:
            within = "truth" if self.mask == "truth" else mask
            scores = evaluate(_pixels(frames), maps, mask=within, pairing=self.pairing)
        except InputError as error:
            raise InputError(f"{result}: {error}") from None
        return Scored(result, names, scores)

    def folder(
        self,
        results: Path,
        truths: Sequence[Path],
        pattern: str | None,
        workers: int | None,
        progress: Callable[[int, int], None],
    ) -> Survey:
        """Pair results with truths by name, and score each. A bad file does not stop the rest."""
        for path in (results, *truths):
            path.stat()
        pairs = pair(results, truths, pattern)
        if not pairs.truths:
            raise InputError(
                f"{results}: no label map is named like exactly one of the truths, as "
                "X_labels.png is like X.mat, X.seg, X_seg.nii.gz or X_truth.png"
            )
        jobs, scored, failed = list(pairs.truths.items()), {}, {}
        for index, outcome in run_all(self._pair, jobs, workers=workers):
            if isinstance(outcome, BaseException):
                failed[jobs[index][0]] = explain(outcome)
            else:
                scored[index] = outcome
            progress(len(scored) + len(failed), len(jobs))
        if not scored:
            raise InputError(failed[jobs[0][0]])
        images = [scored[index] for index in sorted(scored)]
        failures = dict(sorted(failed.items()))
        return Survey(results, images, failures, pairs.unpaired_results, pairs.unpaired_truths)

    def _pair(self, job: tuple[Path, list[Path]]) -> Scored:
        return self.file(*job)


def _pixels(frames: Sequence[Image]) -> Array:
    return np.concatenate([frame.values for frame in frames])
