"""Which shading to remove: a field depends on the classes, and the classes on the field."""

from dataclasses import dataclass, replace

import numpy as np

from smmseg.image import Array
from smmseg.segmentation.brain.contrasts import led_by_clearest
from smmseg.segmentation.measure.class_count import are_peaks, count_classes
from smmseg.segmentation.measure.clusters import Clusters
from smmseg.segmentation.measure.plateaus import Plateaus
from smmseg.segmentation.measure.shading import Cells, Shading, smooth_shading, stain_shading
from smmseg.segmentation.prepare.observations import Observations
from smmseg.settings import SegmentSettings

WORTHWHILE = 0.08  # The share of the residuals that a field must remove. A brain needs half.
CLEAR_PAGE = 0.075  # How clearly marks must stand out, for a third class to be called a stain.


@dataclass(frozen=True, eq=False)
class ShadingChoice:
    """Fits rival fields to plateaus that are measured from black. None stands for no shading."""

    cells: Cells
    plateaus: Plateaus
    observed: Observations
    settings: SegmentSettings

    def best(self) -> Shading | None:
        """Fit a smooth field, and try one that follows stains if there may be only two classes."""
        classes = self._count(None)
        shading = self._smooth(classes)
        if shading and (recount := self._count(shading)) != classes:
            refitted = self._fitted(self._clusters(recount))
            if self._clusters(recount, refitted).cost < self._clusters(classes).cost:
                classes, shading = recount, refitted
            else:  # The field has swallowed a material, such as a sea.
                shading = None
        if len(self.observed.spacing) == 3 or (classes > 2 and self.settings.classes != "auto"):
            return shading
        least = 0.0
        if classes > 2:  # The third class may be a stain, above all if no valley sets it apart.
            points, jumps = self._unshaded(shading), self.plateaus.jumps
            peaks = count_classes(points, jumps, self._floor, classes, shoulders=False)
            least = CLEAR_PAGE * (2 if peaks > 2 else 1)
        stains = stain_shading(self.cells, self.plateaus, self._floor, shading, least)
        return stains if stains and self._count(stains) == 2 else shading

    def suited_to(self, centres: Array, shading: Shading | None) -> Shading | None:
        """Return the field that brings the points nearest to the centres of given classes.

        Some may be absent, so fields are fitted with fewer, and must clearly beat `shading`.
        """
        given = Clusters.around(self.plateaus.values, self._floor, centres)

        def distance(field: Shading | None) -> float:
            residuals = replace(given, points=self._unshaded(field)).residuals
            return float(np.abs(residuals).mean()) * (1 if field is shading else 1 + 2 * WORTHWHILE)

        rivals = (self._fitted(self._clusters(fewer)) for fewer in range(1, len(centres)))
        return min(shading, *rivals, key=distance)

    def _smooth(self, classes: int) -> Shading | None:
        """Fit a field with K classes, or with one less if a shade took that of a small object."""
        points, tissues = self.plateaus.values, self.settings.tissues
        if tissues and len(points) > 1:
            return self._fitted(led_by_clearest(points, self._floor, classes))
        clusters = self._clusters(classes)
        shading = self._fitted(clusters)
        if classes > 2 and clusters.left_out and not tissues:
            rival = self._fitted(self._clusters(classes - 1))
            return min(shading, rival, key=lambda field: self._clusters(classes, field).cost)
        if classes == 2 and not shading and not are_peaks(clusters):
            rival = self._fitted(self._clusters(1))
            return rival if are_peaks(self._clusters(2, rival)) else None
        return shading

    def _fitted(self, clusters: Clusters) -> Shading | None:
        worthwhile = WORTHWHILE / 2 if self.settings.tissues else WORTHWHILE
        return smooth_shading(self.cells, clusters, worthwhile)

    def _clusters(self, classes: int, shading: Shading | None = None) -> Clusters:
        return Clusters.of(self._unshaded(shading), self._floor, classes)

    def _count(self, shading: Shading | None) -> int:
        if self.settings.classes != "auto":
            return self.settings.classes
        points, jumps = self._unshaded(shading), self.plateaus.jumps
        return count_classes(points, jumps, self._floor, self.observed.levels)

    def _unshaded(self, shading: Shading | None) -> Array:
        points = self.plateaus.values
        return points / self.cells.gain(shading) if shading else points

    @property
    def _floor(self) -> Array:
        return self.observed.noise.denoised_variance
