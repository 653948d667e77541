"""A study's report: one page, with its tables and figures as files."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from . import (
    section_answer,
    section_balancers,
    section_behaviour,
    section_models,
    section_record,
    section_subsets,
)
from .comparisons import compare_methods
from .document import Text
from .errors import require_level
from .page import write_page
from .results import Results
from .study import label, prepare


@dataclass(frozen=True)
class Report:
    path: Path
    text: str
    """The closing summary for the terminal."""


def write_report(
    results: Results,
    folder: Path,
    *,
    metric: str | None = None,
    compare: str | None = None,
    control: str | None = None,
    alpha: float = 0.05,
    pictures: bool = True,
    where: Mapping[str, str] | None = None,
    figures: bool = True,
) -> Report:
    """Writes `report.html` and `report/` in `folder`, replacing any earlier report.

    `compare` is the axis whose values are compared, by default the first that varies. `where` keeps only
    the cells with the given axis values. `pictures=False` leaves out footage, `figures=False` every figure.
    """
    where = where or {}
    study = prepare(results, metric, compare, control, require_level(alpha), where)
    comparisons = compare_methods(study)
    sheets = section_balancers.sample_sheets(study) if pictures and figures else []
    answer = section_answer.answer(study, comparisons)
    footage = [section_balancers.FOOTAGE] if sheets else []
    answer.blocks.extend(Text(sentence, style="note") for sentence in footage)
    sections = [
        answer,
        section_answer.scores(study),
        section_answer.tests(study, comparisons),
        section_subsets.subsets(study),
        section_subsets.searches(study),
        section_models.active_learning(study),
        section_models.architectures(study),
        section_behaviour.agreement(study),
        section_record.leakage(study),
        section_record.transfer(study),
        section_behaviour.errors(study, comparisons),
        section_behaviour.curves(study, comparisons),
        section_behaviour.thresholds(study, comparisons),
        section_behaviour.cost(study, comparisons),
        section_balancers.balancers(study, sheets),
        section_record.datasets(study),
        section_record.unfinished(study),
        section_record.setup(study),
    ]
    subtitle = section_answer.progress(study)
    if where:
        subtitle += f" Narrowed to {label(list(where), [str(value) for value in where.values()])}."
    path = write_page(results.name, subtitle, sections, folder, figures=figures)
    return Report(path, "\n\n".join([section_answer.terminal_summary(study, comparisons), *footage]))
