"""The statistics for a table of results made elsewhere."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from .document import Cell, Section, Table, Text, plain_text
from .errors import AnalysisError, require_known, require_level
from .friedman import Omnibus
from .ranking import Ranking
from .scores import read_scores
from .verdict import Verdict, judge
from .wording import count, natural_order, p_value

_TERMINAL_PAIRS = 40


@dataclass(frozen=True)
class TableComparison:
    name: str
    scores: pd.DataFrame
    """As read: a row per block, a column per method."""
    verdict: Verdict
    lower_is_better: bool
    alpha: float

    @property
    def ranking(self) -> Ranking | None:
        """None where fewer than two blocks or two methods are complete."""
        return self.verdict.test if isinstance(self.verdict.test, Ranking) else None

    def as_json(self) -> dict[str, Any]:
        """Plain values, with None for whatever the table leaves undefined."""
        ranking, verdict = self.ranking, self.verdict
        omnibus = ranking.omnibus if ranking else Omnibus()
        contrasts = (
            ranking.against(verdict.control)
            if ranking and verdict.control and verdict.control in ranking.methods
            else []
        )
        return {
            "mean_ranks": self._mean_ranks(),
            "friedman": asdict(omnibus.friedman),
            "iman_davenport": asdict(omnibus.iman_davenport),
            "omnibus": {"test": omnibus.test, "p": omnibus.p, "rejected": bool(ranking and ranking.rejected)},
            "critical_difference": ranking.critical_difference if ranking else None,
            "pairs": ranking.pairs() if ranking else [],
            "control": verdict.control,
            "against_control": [asdict(contrast) for contrast in contrasts],
            "blocks": ranking.blocks if ranking else int(bool(verdict.means)),
            "alpha": self.alpha,
            "lower_is_better": self.lower_is_better,
            "answer": verdict.answer,
            "power": verdict.power,
            "notes": list(verdict.notes),
        }

    @property
    def text(self) -> str:
        verdict, ranking = self.verdict, self.ranking
        rows = [[method, rank, verdict.means[method]] for method, rank in self._mean_ranks().items()]
        table = (
            plain_text(Table("", "", ["method", "mean rank", f"mean {verdict.metric}"], rows)) if rows else ""
        )
        paragraphs = ["\n".join([verdict.answer, *verdict.notes]), table, verdict.tests]
        pairs = (
            [pair for pair in ranking.pairs() if pair["different"]] if ranking and ranking.rejected else []
        )
        if pairs:
            body = [
                [p["a"], p["b"], p_value(p["p_holm"]), p_value(p["p_shaffer"])]
                for p in pairs[:_TERMINAL_PAIRS]
            ]
            rest = f"\n… and {len(pairs) - len(body)} more" if len(pairs) > len(body) else ""
            paragraphs.append(
                plain_text(Table("", "", ["better", "worse", "p, Holm", "p, Shaffer"], body)) + rest
            )
        return "\n\n".join(filter(None, [*paragraphs, verdict.power]))

    def write(self, folder: Path) -> Path:
        """Writes `report.html` and `report/` in `folder`, and returns the page's path."""
        # These bring in matplotlib, which the text and the JSON do without.
        from .evidence import evidence
        from .page import GENERATOR, write_page

        page = folder / "report.html"
        ours = page.is_file() and GENERATOR.encode() in page.read_bytes()
        if not ours and (page.exists() or (folder / "report").exists()):
            raise AnalysisError(
                f"{folder} holds a report that skewgrid did not write. Choose another folder."
            )
        verdict = self.verdict
        methods = sorted(self.scores.columns, key=natural_order)
        blocks = sorted(self.scores.index, key=natural_order)
        rows: list[list[Cell]] = [[block, *self.scores.loc[block, methods].tolist()] for block in blocks]
        power = [Text(verdict.power, lead="What the data can prove")] if verdict.power else []
        sections = [
            Section("The answer", [Text(" ".join([verdict.answer, *verdict.notes]), style="answer"), *power]),
            Section("Tests", evidence(replace(verdict, notes=()))),
            Section("Scores", [Table("scores", "The table as it was read.", ["data set", *methods], rows)]),
        ]
        direction = "lower" if self.lower_is_better else "higher"
        subtitle = (
            f"{count(len(methods), 'method')} on {count(len(blocks), 'data set')}; {direction} is better."
        )
        try:
            return write_page(self.name, subtitle, sections, folder)
        except OSError as error:
            raise AnalysisError(f"cannot write to {folder}: {error.strerror}") from error

    def _mean_ranks(self) -> dict[str, float]:
        if self.ranking:
            return dict(zip(self.ranking.methods, self.ranking.mean_ranks.tolist(), strict=True))
        ranks = pd.Series(self.verdict.means, dtype=float).rank(ascending=self.lower_is_better)
        return dict(zip(self.verdict.means, ranks.tolist(), strict=True))


def compare_table(
    path: Path,
    *,
    lower_is_better: bool = False,
    alpha: float = 0.05,
    control: str | None = None,
    block: str | None = None,
    method: str | None = None,
    value: str | None = None,
    sheet: str | None = None,
    where: Mapping[str, str] | None = None,
) -> TableComparison:
    """Compares the methods in a CSV or Excel table, wide or long.

    `block`, `method` and `value` name the columns of a long table where its header leaves doubt, and
    `where` keeps only the rows with the given values.
    """
    require_level(alpha)
    try:
        scores = read_scores(path, block=block, method=method, value=value, sheet=sheet, where=where)
    except AnalysisError as error:
        raise AnalysisError(f"{path}: {error}") from None
    methods = list(scores.table.columns)
    if control is not None:
        require_known("control", control, methods)
    elif "none" in methods:
        control = "none"
    verdict = judge(
        scores.table,
        label="",
        metric=scores.metric,
        control=control,
        lower_is_better=lower_is_better,
        alpha=alpha,
    )
    notes = [*scores.notes, *verdict.notes]
    if verdict.test is None and len(verdict.means) > 1:
        notes.append("No test was made: Friedman's needs two complete data sets, and there is one.")
    return TableComparison(path.name, scores.table, replace(verdict, notes=notes), lower_is_better, alpha)
