"""`skewgrid plan`: what a launch would do, without doing it."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from .estimate import Estimate
from .machines import local_workers, planned_computes
from .plan import Plan
from .progress import Display, duration
from .run import StudySource, missing_cells, open_study


@dataclass(frozen=True)
class Preview:
    cells: int
    missing: int
    stages: dict[str, int]
    """The most stages of each kind that the missing cells need."""
    seconds: float
    text: str


def plan(study: StudySource = None, out: str | Path | None = None, *, quiet: bool = False) -> Preview:
    """Checks the study against its data, as `run` does. It fills the cache and writes nothing to `out`."""
    file, folder = open_study(study, out)
    resources = file.study.resources
    earlier = folder.manifest().compute if folder.exists() else None
    with Display(quiet) as display:
        checked = Plan(file, folder, lambda name: display.counter(f"decoding {name}"))
    checked.compute, here = planned_computes(resources, earlier)
    axes = [checked.axes(cell) for cell in checked.cells]
    missing = missing_cells({checked.key(cell): cell for cell in checked.cells}, folder)
    checked.compute = here
    estimate = Estimate(checked)
    for cell in missing.values():
        estimate.add(cell)
    workers = local_workers(resources, checked.compute)
    seconds = estimate.wall_seconds(workers)

    lines = [f"{file.study.name}: {len(axes)} cells, {len(axes) - len(missing)} done, {len(missing)} to run"]
    for name in axes[0]:
        values = [str(value) for value in dict.fromkeys(one[name] for one in axes) if value is not None]
        if values:
            lines.append(
                f"  {name:16} {', '.join(values[:12])}{f', … ({len(values)})' if len(values) > 12 else ''}"
            )
    for name, data in checked.data.items():
        parts = checked.split(next(cell for cell in checked.cells if cell.dataset == name))
        sizes = ", ".join(f"{part} {len(getattr(parts, part))}" for part in ("train", "validation", "test"))
        lines.append(
            f'{name}: {len(data.labels)} frames, {data.labels.sum()} of them "{data.class_names[1]}", '
            f"in {len(set(data.groups.tolist()))} groups; {sizes}"
        )
        lines += [f"  {warning}" for warning in data.findings.get("warnings", ())]
    stages = Counter(kind for kind, *_ in estimate.seconds)
    if missing:
        shared = ", ".join(f"{count} {kind}" for kind, count in stages.items())
        lines.append(f"Stages, each run once and shared: at most {shared}")
        lines.append(
            f"Estimated time: {duration(seconds)} on this machine ({checked.compute.device}, "
            f"{checked.compute.precision}, {workers} trials at once), if no fit stops early or is shared"
        )
    return Preview(len(axes), len(missing), dict(stages), seconds, "\n".join(lines))
