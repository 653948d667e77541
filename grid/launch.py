"""`python grid/launch.py [STUDY] [--out DIR]` is `skewgrid run`."""

import sys

from skewgrid.grid.cli import main  # pyright: ignore[reportMissingImports]

if __name__ == "__main__":
    sys.exit(main(["run", *sys.argv[1:]]))
