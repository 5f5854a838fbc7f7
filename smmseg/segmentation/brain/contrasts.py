"""Several contrasts of one brain."""

from dataclasses import replace

import numpy as np

from smmseg.image import Array
from smmseg.segmentation.measure.clusters import Clusters


def led_by_clearest(points: Array, floor: Array, classes: int) -> Clusters:
    """Return the clusters of the channel that separates them best, with centres in all channels.

    Clustered together, a contrast in which CSF is broad, as T2 is, would split CSF instead.
    """
    alone = [Clusters.of(points[[d]], floor[[d]], classes) for d in range(len(points))]
    lead = max(
        alone, key=lambda each: np.diff(np.sort(each.centres[:, 0])).min() ** 2 / each.scale[0, 0]
    )
    centres = lead.means_of(points).T
    residuals = points - centres.T[:, lead.labels]
    whitening = np.linalg.inv(np.linalg.cholesky(np.cov(residuals) + np.diag(floor)))
    return replace(Clusters.around(points, floor, centres), whitening=whitening.astype(np.float32))
