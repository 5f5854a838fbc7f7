# Skull-stripped MR scans of any contrast: three tissues, named and measured.
segment:
  classes: 3
  mask: nonzero
  tissues: true
  partial_volumes: true
  bias_degree: 3
  radial_bias: false
  beta: 1.25
