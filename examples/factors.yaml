# Sequences for causal representation learning: six visual factors, each redrawn in a tenth of the frames.
#   butfor generate examples/factors.yaml -o data/factors
#   butfor export data/factors --to citris --resolution 64 -o data/factors-voronoi
scene: factors
groups: 500
repeats: 0
contacts: false
set:
  chance: 0.1
  duration: 10
