"""`skewgrid run`: what is missing is run, and then the whole study is reported."""

import asyncio
import platform
from collections import Counter
from collections.abc import Mapping
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .cells import Cell
from .cluster import cluster_address
from .errors import LaunchFailed
from .folder import Folder, Manifest
from .interrupts import complete, outliving_the_terminal, terminating_like_ctrl_c
from .lab import Lab
from .machines import Machines
from .outcome import run_cell
from .plan import Plan
from .progress import Display
from .scribe import Scribe
from .study_file import DEFAULT_STUDY, StudyFile, read_study

if TYPE_CHECKING:
    import pandas as pd

StudySource = str | Path | Mapping[str, Any] | None
_PACKAGES = ("skewgrid", "torch", "timm", "numpy", "scikit-learn", "ray", "mlflow", "optuna")


@dataclass(frozen=True)
class Outcome:
    folder: Path
    table: "pd.DataFrame"
    """`results.csv`."""
    text: str
    """The closing summary."""
    ran: Mapping[str, int]
    """The stages that this launch ran, by kind."""
    logged: bool
    """Whether MLflow has every cell."""

    @property
    def ok(self) -> bool:
        return self.logged and "failed" not in set(self.table["status"])


def open_study(study: StudySource, out: str | Path | None) -> tuple[StudyFile, Folder]:
    file = read_study(DEFAULT_STUDY if study is None else study)
    name = "".join(letter if letter.isalnum() or letter in "-_ " else "_" for letter in file.study.name)
    return file, Folder(out or Path("runs") / name)


def run(
    study: StudySource = None,
    out: str | Path | None = None,
    *,
    address: str | None = None,
    blind: bool = False,
    quiet: bool = False,
) -> Outcome:
    """Run a study file, a mapping with the same keys, or the embedded default, in `out` or `runs/NAME`."""
    from .reporting import write

    file, folder = open_study(study, out)
    address = cluster_address(address)
    with (
        terminating_like_ctrl_c(),
        Display(quiet) as display,
        folder.claimed(),
        outliving_the_terminal(folder.path / "launch.log") if address else nullcontext(),
        ExitStack() as logging,
    ):
        earlier = folder.manifest().compute if folder.exists() else None
        plan = Plan(file, folder, lambda name: display.counter(f"decoding {name}"))
        with ExitStack() as computing:
            machines = Machines(file.study.resources, address, folder.path, computing, display.say)
            plan.compute = machines.resolve(earlier)
            cells = {plan.key(cell): cell for cell in plan.cells}
            manifest = manifest_of(plan, list(cells), blind)
            folder.write_manifest(manifest)
            plan.save_splits()
            scribe = logging.enter_context(Scribe(folder))
            missing = missing_cells(cells, folder)
            for key in cells:
                if key not in missing:
                    scribe.send(key)
            _announce(plan, len(missing), display)
            lab = Lab(plan, folder, machines)
            complete(_run_cells(missing, lab, machines.window, manifest.versions, scribe, display), computing)
        display.say(_work_done(lab.ran))
        table, text = write(folder, reuse=True)
        scribe.finish(display.say)
    if not scribe.complete:
        text += "\nMLflow lacks some results. They are in the folder, and the next launch logs them."
    return Outcome(folder.path, table, text, dict(lab.ran), scribe.complete)


def missing_cells(cells: Mapping[str, Cell], folder: Folder) -> dict[str, Cell]:
    """Failed cells are tried again; finished and skipped ones are not."""
    return {
        key: cell
        for key, cell in cells.items()
        if not (record := folder.record(key)) or record.status == "failed"
    }


async def _run_cells(
    cells: Mapping[str, Cell],
    lab: Lab,
    window: int,
    versions: dict[str, str],
    scribe: Scribe,
    display: Display,
) -> None:
    waiting, update, done = iter(cells.items()), display.counter("cells"), 0
    reasons: set[str] = set()

    async def take_cells() -> None:
        nonlocal done
        for key, cell in waiting:
            record = await run_cell(cell, key, lab, versions)
            scribe.send(key)
            update(done := done + 1, len(cells))
            if record.status == "failed" and record.reason not in reasons:
                reasons.add(record.reason)
                name = " ".join(str(value) for value in record.axes.values() if value is not None)
                display.say(f"failed: {name}: {record.reason}")

    if cells:
        update(0, len(cells))
    try:
        await asyncio.gather(*(take_cells() for _ in range(window)))
    except OSError as error:
        raise LaunchFailed(f"{error}. What has finished is kept; launch again to go on.") from error


def manifest_of(plan: Plan, keys: list[str], blind: bool) -> Manifest:
    return Manifest(
        name=plan.study.name,
        text=plan.file.text,
        path=str(plan.file.path),
        blind=blind,
        axes=list(plan.axes(plan.cells[0])),
        cells=keys,
        compute=vars(plan.compute),
        versions={"python": platform.python_version()} | {name: version(name) for name in _PACKAGES},
        datasets={name: data.findings for name, data in plan.data.items()},
        report=dict(plan.study.report),
        objective=plan.study.search.objective if plan.study.search else None,
    )


def _announce(plan: Plan, missing: int, display: Display) -> None:
    for name, data in plan.data.items():
        for warning in data.findings.get("warnings", ()):
            display.say(f"{name}: {warning}")
    where = f"on {plan.compute.device} in {plan.compute.precision}"
    display.say(f"{plan.study.name}: {len(plan.cells)} cells, {missing} to run, {where}.")


def _work_done(ran: Counter[str]) -> str:
    return (
        f"Stages run: {', '.join(f'{count} {kind}' for kind, count in sorted(ran.items()))}."
        if ran
        else "Nothing was trained."
    )
