"""How many fits a search needs to match the best of a sweep of σ, replayed on that sweep's scores.

    skewgrid run studies/findings/search.yaml && python benchmarks/search.py runs/search

Proposals come from the product's own code and are rounded to the sweep's nearest σ.
"""

import asyncio
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import optuna
import pandas as pd

from skewgrid.grid.cells import Cell, expand
from skewgrid.grid.folder import Folder
from skewgrid.grid.proposals import Candidate, propose
from skewgrid.grid.space import Search
from skewgrid.grid.study_file import parse_study

REPLAYS, NEAR = 10, 0.01


async def fits_needed(sweep: pd.DataFrame, cell: Cell, options: Search) -> tuple[int, int]:
    """To come within `NEAR` of the sweep's best, and to reach it."""

    def nearest(values: dict[str, float]) -> pd.Series:
        return sweep.iloc[int((sweep.sigma - values["sigma"]).abs().argmin())]

    async def examine(values: dict[str, float]) -> Candidate:
        return Candidate(nearest(values).fit, nearest(values).share_kept)

    study, scores, best = optuna.create_study(direction="maximize"), [], sweep.validation_g_mean.max()
    while best not in scores:
        for _ in range(options.parallel):
            if new := await propose(study, cell, options, examine):
                study.add_trial(new)
        for trial in study.trials[len(scores) :]:
            scores.append(nearest(trial.params).validation_g_mean)
            study.tell(trial.number, scores[-1])
    return 1 + int(np.argmax(np.array(scores) >= best - NEAR)), 1 + scores.index(best)


def main(path: str, samplers: list[str]) -> None:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    manifest = Folder(path).manifest()
    cell = next(
        cell for cell in expand(parse_study(manifest.text, Path(manifest.path)).study) if cell.searched
    )
    sweeps = [
        sweep for _, sweep in pd.read_csv(Path(path) / "results.csv").dropna(subset="sigma").groupby("seed")
    ]
    for sampler in samplers:
        options = Search.model_validate({"sampler": sampler})
        runs = [
            asyncio.run(fits_needed(sweep, replace(cell, seed=n), options))
            for sweep in sweeps
            for n in range(REPLAYS)
        ]
        near, exact = np.median(runs, axis=0)
        print(
            f"{sampler}: median {near:g} fits to within {NEAR}, {exact:g} to match, of {len(sweeps[0])}",
            flush=True,
        )


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:] or ["tpe", "gp", "random"])
