"""Print the accuracy table for the engines that are named, or for all."""

import sys

from benchmarks.accuracy.rig import ENGINES
from benchmarks.accuracy.table import markdown

print(markdown(sys.argv[1:] or ENGINES))
