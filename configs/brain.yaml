# Skull-stripped MR scans of any contrast: three tissues, named and measured.
segment:
  classes: 3
  tissues: true
  beta: 1.75
