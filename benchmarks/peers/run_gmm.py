"""scikit-learn's GaussianMixture: `run_gmm.py OUTPUT K IMAGE`. Prints the seconds of its fit."""

import sys
import time

import numpy as np
from sklearn.mixture import GaussianMixture


def labelled(points: np.ndarray) -> np.ndarray:
    started = time.perf_counter()
    mixture = GaussianMixture(int(classes), random_state=0).fit(points)
    print(time.perf_counter() - started)
    ranks = mixture.means_.mean(axis=1).argsort().argsort()
    return (ranks[mixture.predict(points)] + 1).astype("u1")


output, classes, path = sys.argv[1:]
if path.endswith(".nii.gz"):
    import nibabel

    scan = nibabel.load(path)
    values = scan.get_fdata(dtype="f4").squeeze()
    labels = np.zeros(values.shape, "u1")
    labels[values != 0] = labelled(values[values != 0, None])
    nibabel.save(nibabel.Nifti1Image(labels, scan.affine), output)
else:
    from PIL import Image

    picture = np.asarray(Image.open(path), float)
    Image.fromarray(labelled(picture.reshape(-1, 3)).reshape(picture.shape[:2])).save(output)
