"""Region scores as JSON objects and as rows of a table."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from smmseg.metrics import Match, Scores, pooled
from smmseg.report.tables import Row


@dataclass(frozen=True)
class Scored:
    """A label file with its scores, and a name for the truth behind each comparison."""

    result: Path
    truths: Sequence[str]
    scores: Scores

    def as_json(self) -> dict[str, Any]:
        """Return the scores, then those against each truth with the pairs of labels."""
        comparisons = zip(self.truths, self.scores.comparisons, strict=True)
        truths = [{"truth": name} | asdict(comparison) for name, comparison in comparisons]
        return {"result": str(self.result), **_headline(self.scores), "truths": truths}

    def rows(self) -> list[Row]:
        """Return a row for each truth and, if there are several, one for them all."""
        comparisons = zip(self.truths, self.scores.comparisons, strict=True)
        parts = [(name, comparison.scores) for name, comparison in comparisons]
        return _rows("truth", parts, self.scores, len(parts) == 1)

    def pairs(self) -> list[tuple[str, tuple[Match, ...]]]:
        """Return each truth's name with the labels that were paired for Dice."""
        return [(t, c.matches) for t, c in zip(self.truths, self.scores.comparisons, strict=True)]


@dataclass(frozen=True)
class Survey:
    """The scores of a folder of label maps, and the files that could not be scored."""

    folder: Path
    images: Sequence[Scored]
    failed: Mapping[Path, str]
    unpaired_results: Sequence[Path]
    unpaired_truths: Sequence[Path]

    @cached_property
    def scores(self) -> Scores:
        """The overall scores."""
        return pooled(image.scores for image in self.images)

    def as_json(self) -> dict[str, Any]:
        """Return the overall scores, then each image's and the files left out."""
        return _headline(self.scores) | {
            "images": [image.as_json() for image in self.images],
            "errors": {str(path): message for path, message in self.failed.items()},
            "unpaired_results": list(map(str, self.unpaired_results)),
            "unpaired_truths": list(map(str, self.unpaired_truths)),
        }

    def rows(self) -> list[Row]:
        """Return a row for each image and, if there are several, one for them all."""
        base = self.folder if self.folder.is_dir() else self.folder.parent
        parts = [(str(image.result.relative_to(base)), image.scores) for image in self.images]
        return _rows("result", parts, self.scores, len(self.scores.comparisons) == len(parts))

    def pairs(self) -> list[tuple[str, tuple[Match, ...]]]:
        """Return the pairs of the images that have one truth. Annotators' would fill pages."""
        return [pair for image in self.images if len(image.truths) == 1 for pair in image.pairs()]


def _headline(scores: Scores) -> dict[str, Any]:
    keys = "pri", "vi", "covering", "dice", "mean_dice", "counted"
    return {key: getattr(scores, key) for key in keys}


def _rows(key: str, parts: list[tuple[str, Scores]], overall: Scores, one_truth: bool) -> list[Row]:
    """Return the rows, with each label's Dice unless annotators number in ways of their own."""
    numberings = {tuple(m.true_label for m in each.matches) for each in overall.comparisons}
    labels = overall.dice if one_truth or len(numberings) == 1 else {}
    named = [*parts, *([("overall", overall)] if len(parts) > 1 else [])]
    return [
        {key: name, "truths": len(scores.comparisons)}
        | {field: value for field, value in _headline(scores).items() if field != "dice"}
        | {f"dice_{label}": scores.dice.get(label) for label in labels}
        for name, scores in named
    ]
