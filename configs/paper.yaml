# The two papers' methods as printed. docs/mathematics.md says what they leave open.
segment:
  beta: 12
  template_size: 5
  power: 1
  template_in_updates: true
  mrf_size: 5
  mrf_weights: equal
  adapt: false
  sample_size: all

register:
  classes: 6
  beta: 12
  compare: intensity
  search: false
  despeckle: false
  samples: 250000
