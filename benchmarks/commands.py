"""Every command on a small input and on one ten times as large, from the shell and from Python.

    python benchmarks/commands.py FOLDER POSITIVE

FOLDER holds two class folders of images. The shell's times include starting Python and importing; Python's
do not. Each column starts with an empty cache.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import chdir, suppress
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from skewgrid.analysis.compare import compare_table
from skewgrid.grid.export import export
from skewgrid.grid.predict import predict
from skewgrid.grid.preview import plan
from skewgrid.grid.query import query
from skewgrid.grid.reporting import report
from skewgrid.grid.run import run
from skewgrid.imagesets.inspect import inspect_path
from skewgrid.imagesets.walk import find_media

SKEWGRID = [sys.executable, "-P", "-m", "skewgrid.grid.cli"]
PORT = 5987
JOBS = [
    ("inspect", "inspect data", lambda: inspect_path(Path("data"), sheet=Path("sheet.png"))),
    ("plan", "plan study.yaml --out out", lambda: plan("study.yaml", "out", quiet=True)),
    ("run", "run study.yaml --out out", lambda: run("study.yaml", "out", quiet=True)),
    ("run again", "run study.yaml --out out", lambda: run("study.yaml", "out", quiet=True)),
    ("report", "report out", lambda: report("out")),
    ("compare", "compare table.csv --json", lambda: compare_table(Path("table.csv")).as_json()),
    (
        "export",
        "export out --out model --where seed=0 --where balance_percent=natural",
        lambda: export("out", "model", where={"seed": 0, "balance_percent": "natural"}, quiet=True),
    ),
    ("predict", "predict model footage", lambda: predict("model", "footage", quiet=True)),
    ("query", "query study.yaml footage", lambda: query("study.yaml", "footage", quiet=True)),
]


def prepare(source: Path, positive: str, scale: int) -> None:
    """In the working folder: 130 labelled and 130 other images, 12 cells and 30 data sets, times `scale`."""
    files, random = find_media([source]), np.random.default_rng(0)
    for number, at in enumerate(random.permutation(len(files))[: 260 * scale]):
        folder = Path("footage" if number % 2 else f"data/{files[at].parent.name}")
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(files[at], folder)
    study = {
        "datasets": [{"path": "data", "positive": positive}],
        "balance_percent": [10, "natural"],
        "balancers": ["none", "ros", "rus", "tomek", "enn", "class_weights"],
        "architectures": ["linear"],
        "seeds": list(range(scale)),
        "frames": {"size": 112},
    }
    Path("study.yaml").write_text(yaml.safe_dump(study))
    table = pd.DataFrame(random.random((30 * scale, 10)), columns=list("abcdefghij"))
    table.to_csv("table.csv", index_label="dataset")


def ui_seconds() -> float:
    """Until the first page is served."""
    began, opener = time.perf_counter(), urllib.request.build_opener(urllib.request.ProxyHandler({}))
    command = [*SKEWGRID, "ui", "out", "--port", str(PORT)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        while server.poll() is None:
            with suppress(OSError), opener.open(f"http://127.0.0.1:{PORT}"):
                server.terminate()
                return time.perf_counter() - began
            time.sleep(0.1)
    sys.exit("the UI did not start")


def column(source: Path, positive: str, scale: int, shell: bool) -> dict[str, float]:
    seconds = {}
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        os.environ["SKEWGRID_CACHE"] = f"{scratch}/cache"
        prepare(source, positive, scale)
        for name, arguments, call in JOBS:
            began = time.perf_counter()
            if shell:
                subprocess.run([*SKEWGRID, *arguments.split()], check=True, capture_output=True)
            else:
                call()
            seconds[name] = time.perf_counter() - began
        return seconds | ({"ui": ui_seconds()} if shell else {})


def main(source: Path, positive: str) -> None:
    column(source, positive, 1, shell=False)  # Brings in what is imported on first use.
    columns = {
        f"{'shell' if shell else 'Python'} ×{scale}": column(source, positive, scale, shell)
        for shell in (True, False)
        for scale in (1, 10)
    }
    print(pd.DataFrame(columns).round(2).to_string())


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute(), sys.argv[2])
