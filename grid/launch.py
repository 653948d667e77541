"""`python grid/launch.py [STUDY] [--out DIR]` is `skewgrid run`."""

import sys

from skewgrid.grid.cli import program  # pyright: ignore[reportMissingImports]

if __name__ == "__main__":
    program(["run", *sys.argv[1:]])
