# Photographs: colour classes in CIELAB, merged into object-like regions.
segment:
  classes: 10
  color_space: lab
  regions: 12
  sample_size: 20000
  tolerance: 0.01
