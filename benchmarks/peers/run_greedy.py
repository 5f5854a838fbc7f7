"""greedy: an affine fit and a warp, both by local correlation.

`SCRIPT OUTPUT REFERENCE IMAGE` fits. With the image's `LABELS` as well, it carries them over.
"""

import sys

from picsl_greedy import Greedy3D

output, reference, image, *labels = sys.argv[1:]
matrix, warp, greedy = f"{output}.mat", f"{output}.warp.nii", Greedy3D()
if labels:
    greedy.execute(f"-rf {reference} -ri NN -rm {labels[0]} {output} -r {warp} {matrix}")
else:
    fit = f"-i {reference} {image} -m NCC 2x2x2 -n 100x50x10"
    greedy.execute(f"{fit} -a -ia-image-centers -o {matrix}")
    greedy.execute(f"{fit} -it {matrix} -o {warp}")
