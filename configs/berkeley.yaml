# Photographs: many colour classes in CIELAB, merged into object-like regions.
segment:
  color_space: lab
  regions: auto
  classes: 16
  beta: 8
  adapt: false
  # The classes only supply pieces to merge, and a closer fit gives no better regions.
  sample_size: 15000
  tolerance: 0.05
