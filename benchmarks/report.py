"""What the metrics, the report and `compare --json` cost, and how often the tests find what is not there."""

import argparse
import itertools
import resource
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

import numpy as np
import pandas as pd

from skewgrid.analysis import metrics
from skewgrid.analysis.bootstrap import paired_bootstrap
from skewgrid.analysis.ranking import rank_methods
from skewgrid.analysis.report import write_report
from skewgrid.analysis.results import Predictions, Results

FRAMES, GROUPS = 600, 12
# Data sets, levels, balancers, architectures, seeds and learning rates.
SHAPES = {
    "small": (1, 1, 2, 1, 2, 1),
    "five-datasets": (5, 5, 20, 4, 5, 1),
    "one-dataset": (1, 5, 20, 10, 10, 1),
    "many-settings": (2, 5, 5, 4, 1, 50),
}


def predictions(key: str) -> Predictions:
    groups = np.arange(FRAMES) % GROUPS
    labels = groups % 2
    number, balancer = map(int, key.split())
    margin = (2 * labels - 1) * (0.3 + balancer / 20) + np.random.default_rng(number).normal(size=FRAMES)
    return Predictions(np.arange(FRAMES), labels, np.c_[np.zeros(FRAMES), margin], groups, groups)


def invent(shape: tuple[int, ...]) -> Results:
    rows = []
    for number, (dataset, level, balancer, architecture, seed, rate) in enumerate(
        itertools.product(*map(range, shape))
    ):
        run = predictions(key := f"{number} {balancer}")
        p = metrics.probabilities(run.logits)
        cell = {
            "dataset": f"set {dataset}",
            "balance_percent": [1, 5, 10, 25, 50][level],
            "balancer": f"balancer_{balancer}" if balancer else "none",
            "architecture": f"net {architecture}",
            "seed": seed,
            "learning_rate": (rate + 1) / 1e4,
            "key": key,
            "status": "finished",
            "total_seconds": 1.5**balancer,
            "g_mean_tuned": metrics.g_mean(run.labels, p, 0.4),
        }
        rows.append(cell | metrics.metrics(run.labels, p))
    table = pd.DataFrame(rows)
    return Results("benchmark", table, list(table.columns[:6]), predictions)


def time_report(name: str, out: Path | None) -> None:
    results = invent(SHAPES[name])
    with tempfile.TemporaryDirectory() as folder:
        wall, cpu = time.perf_counter(), time.process_time()
        page = write_report(results, out or Path(folder)).path
        print(
            f"report, {name}, {len(results.table):,} runs: {time.process_time() - cpu:.1f} s CPU, "
            f"{time.perf_counter() - wall:.1f} s wall, "
            f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB peak, "
            f"page {page.stat().st_size / 1e6:.1f} MB"
        )


def time_metrics() -> None:
    from sklearn import metrics as sk

    run = predictions("0 0")
    labels, p = run.labels, metrics.probabilities(run.logits)

    def baseline() -> None:
        for score in (sk.confusion_matrix, sk.precision_recall_fscore_support, sk.matthews_corrcoef):
            score(labels, p > 0.5)
        for score in (sk.roc_auc_score, sk.average_precision_score, sk.brier_score_loss):
            score(labels, p)

    for name, call in (("skewgrid", lambda: metrics.metrics(labels, p)), ("scikit-learn", baseline)):
        seconds = timeit.timeit(call, number=200, timer=time.process_time) / 200
        print(f"metrics of {FRAMES} frames, {name}: {1000 * seconds:.2f} ms CPU")


def time_compare() -> None:
    code = (
        "import sys, pathlib, time; from skewgrid.analysis.compare import compare_table;"
        "compare_table(pathlib.Path(sys.argv[1])).as_json();"
        "print(f'compare, 30 data sets × 20 methods, imports included: {time.process_time():.1f} s CPU')"
    )
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        pd.DataFrame(np.random.default_rng(0).random((30, 20))).add_prefix("m").to_csv(path)
        subprocess.run([sys.executable, "-c", code, path], check=True)


def false_alarms(tables: int = 2000) -> None:
    """The share of comparisons between equal methods in which some pair is called different."""
    random = np.random.default_rng(0)
    for shape in ((3, 3), (8, 2), (5, 11), (30, 5)):
        alarms = [rank_methods(pd.DataFrame(random.normal(size=shape))).apart.any() for _ in range(tables)]
        print(f"false alarms, {shape[0]} data sets × {shape[1]} methods: {np.mean(alarms):.1%}")

    def scenes(count: int) -> Predictions:
        groups = np.repeat(np.arange(count), 8)
        labels = groups % 2
        margin = 1.4 * labels - 0.7 + random.normal(size=count)[groups] + random.normal(0, 0.5, len(groups))
        return Predictions(np.arange(len(groups)), labels, np.c_[0 * margin, margin], groups, groups)

    for count in (10, 40):
        tests = (
            paired_bootstrap({name: [[scenes(count)]] for name in "abcd"}, "g_mean") for _ in range(tables)
        )
        alarms = [test.apart.any() for test in tests if test]
        print(f"false alarms, one data set of {count} groups × 4 methods: {np.mean(alarms):.1%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shape", choices=SHAPES, help="time only this report")
    parser.add_argument("--out", type=Path, help="keep that report here")
    arguments = parser.parse_args()
    if arguments.shape:
        time_report(arguments.shape, arguments.out)
    else:
        time_metrics()
        time_compare()
        false_alarms()
        for shape in SHAPES:
            # A process each, so that each peak is its own.
            subprocess.run([sys.executable, __file__, "--shape", shape], check=True)
