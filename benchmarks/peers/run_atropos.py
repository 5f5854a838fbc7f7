"""ANTs Atropos on the nonzero voxels: `run_atropos.py OUTPUT K SCAN`."""

import sys

import ants

output, classes, path = sys.argv[1:]
scan = ants.image_read(path)
if scan.dimension == 4:
    scan = ants.slice_image(scan, axis=3, idx=0)
result = ants.atropos(a=scan, x=scan > 0, i=f"Kmeans[{classes}]", m="[0.2,1x1x1]", c="[5,0]")
ants.image_write(result["segmentation"].astype("uint8"), output)
