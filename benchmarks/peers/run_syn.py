"""ANTs SyN with its default settings, which include an affine fit.

`SCRIPT OUTPUT REFERENCE IMAGE` fits. With the image's `LABELS` as well, it carries them over.
"""

import sys

import ants

output, *paths = sys.argv[1:]
reference, image, *labels = map(ants.image_read, paths)
if labels:
    steps = [f"{output}1Warp.nii.gz", f"{output}0GenericAffine.mat"]
    ants.image_write(ants.apply_transforms(reference, labels[0], steps, "nearestNeighbor"), output)
else:
    ants.registration(reference, image, "SyN", outprefix=output)
