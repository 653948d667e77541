"""What the tests allow one to say, in plain sentences."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from .bootstrap import Intervals
from .friedman import DRAWS
from .ranking import Ranking, complete, rank_methods
from .wording import count, listing, number, p_value


@dataclass(frozen=True)
class Verdict:
    """One comparison: methods, with everything else held fixed."""

    label: str
    metric: str
    means: dict[str, float]
    """Over the complete blocks, best first."""
    test: Ranking | Intervals | None
    control: str | None
    notes: Sequence[str] = ()
    """What was left out, or why there is no test."""

    @property
    def best(self) -> str | None:
        return self.test.methods[0] if self.test else next(iter(self.means), None)

    @property
    def level_with_best(self) -> list[str]:
        if self.test is None:
            return []
        return [m for m, apart in zip(self.test.methods, self.test.apart[0], strict=True) if not apart][1:]

    def versus_control(self, *, ahead: bool) -> list[str] | None:
        """The methods shown to be better, or worse, than the control; None where that was not tested."""
        if self.test is None or self.control is None or self.control not in self.test.methods:
            return None
        return [c.method for c in self.test.against(self.control) if c.different and c.ahead == ahead]

    @property
    def answer(self) -> str:
        if self.best is None:
            return "There is no complete result to compare."
        if len(self.means) == 1:
            return (
                f"{self.best} is the only method with a result: "
                f"{self.metric} {number(self.means[self.best])}."
            )
        if isinstance(self.test, Ranking) and self.test.omnibus.p is None:
            return "The methods tie on every data set, so there is nothing to test."
        return " ".join(filter(None, [self._leader(self.best), self._peers(), self._control()]))

    @property
    def tests(self) -> str:
        if isinstance(self.test, Ranking):
            return _rank_tests(self.test)
        if self.test is None:
            return ""
        pairs = len(self.test.p_raw)
        return (
            f"Paired bootstrap over {count(self.test.groups, 'group')}, Holm-adjusted: "
            f"{int(self.test.apart.sum()) // 2} of {count(pairs, 'pair')} different."
        )

    @property
    def power(self) -> str:
        """How much the data could prove at best."""
        if isinstance(self.test, Ranking):
            return _rank_power(self.test)
        if self.test is None:
            return ""
        return (
            "With one data set there is no Friedman test. The bootstrap speaks of this data set only, "
            f"and rests on the {self.test.scarce_groups} groups that hold its scarcer class."
        )

    def _leader(self, best: str) -> str:
        test = self.test
        if isinstance(test, Ranking):
            places = dict(zip(test.methods, test.mean_ranks, strict=True))
            if len(places) == 2:
                return (
                    f"{best} leads, with {self.metric} {number(self.means[best])} "
                    f"against {number(self.means[test.methods[1]])}."
                )
            leaders = [method for method in places if places[method] == places[best]]
            if len(leaders) > 1:
                return f"{listing(leaders)} share the best mean rank, {places[best]:.2f}."
            return (
                f"{best} ranks best (mean rank {places[best]:.2f}, {self.metric} {number(self.means[best])})."
            )
        values = dict(zip(test.methods, test.estimates, strict=True)) if test else self.means
        leaders = [
            method for method in values if np.isclose(values[method], values[best], rtol=1e-12, atol=0)
        ]
        verb = "has" if len(leaders) == 1 else "share"
        return f"{listing(leaders)} {verb} the best {self.metric}, {number(values[best])}."

    def _peers(self) -> str:
        if self.test is None:
            return ""
        if not self.test.apart.any():
            if len(self.means) == 2:
                return "The two cannot be told apart."
            return "No two methods can be told apart when all pairs are tested."
        if not self.level_with_best:
            return f"{self.best} is better than every other method."
        return f"{listing(self.level_with_best)} cannot be told apart from {self.best}."

    def _control(self) -> str:
        better, worse = self.versus_control(ahead=True), self.versus_control(ahead=False)
        if better is None:
            return ""
        sentence = f"Nothing is shown to beat {self.control}"
        if better:
            sentence = (
                f"Against the control alone, {listing(better)} "
                f"{'beats' if len(better) == 1 else 'beat'} {self.control}"
            )
        if worse:
            sentence += f"; {listing(worse)} {'is' if len(worse) == 1 else 'are'} worse than it"
        return sentence + "."


def judge(
    table: pd.DataFrame, *, label: str, metric: str, control: str | None, lower_is_better: bool, alpha: float
) -> Verdict:
    """For a table with a row per data set and a column per method, which may have gaps."""
    table, notes = complete(table)
    if table.empty:
        return Verdict(label, metric, {}, None, control, notes)
    values = dict(zip(table.columns, table.to_numpy(dtype=float).mean(axis=0).tolist(), strict=True))
    means = dict(sorted(values.items(), key=lambda item: item[1], reverse=not lower_is_better))
    ranking = (
        rank_methods(table, lower_is_better=lower_is_better, alpha=alpha) if min(table.shape) > 1 else None
    )
    return Verdict(label, metric, means, ranking, control, notes)


def _rank_tests(ranking: Ranking) -> str:
    result, blocks = ranking.omnibus, count(ranking.blocks, "data set")
    if result.p is None or result.friedman.statistic is None:
        return "Friedman, Holm and Shaffer are undefined when everything ties."
    if len(ranking.methods) == 2:
        return (
            f"Wilcoxon signed-rank test over {blocks}: p = {p_value(result.p)}. For two methods it takes "
            "the place of Friedman, and Holm and Shaffer have nothing to adjust."
        )
    f = result.iman_davenport.statistic
    pairs = len(ranking.z)
    omnibus = (
        f"Friedman χ² = {result.friedman.statistic:.2f} over {blocks}, "
        + ("all in the same order" if f is None else f"Iman-Davenport F = {f:.2f}")
        + f", p {'≤' if result.p == 1 / (DRAWS + 1) else '='} {p_value(result.p)} ({result.test})"
    )
    if not ranking.rejected:
        return f"{omnibus}: not significant, so Holm and Shaffer separate no pair."
    holm, shaffer = (int(ranking.significant(p).sum()) for p in (ranking.p_holm, ranking.p_shaffer))
    return f"{omnibus}. Holm separates {holm} of {pairs} pairs, Shaffer {shaffer}."


def _rank_power(ranking: Ranking) -> str:
    methods, pairs = len(ranking.methods), len(ranking.z)
    size = f"With {methods} methods and {ranking.blocks} data sets"
    needed = int(np.ceil(np.log2(2 * pairs / ranking.alpha)))
    blind = ranking.blocks < needed
    if methods == 2:
        if blind:
            return f"{size}, Wilcoxon's test can reject nothing: it needs {needed} data sets."
        return f"{size}, Wilcoxon's test can reject if at least {needed} of them are not ties."
    gap = ranking.smallest_gap
    sentence = f"{size}, the tests of all pairs find nothing unless a gap in mean rank reaches {gap:.2f}"
    if gap > methods - 1:
        sentence += f", which is impossible: the largest is {methods - 1}"
    if blind:
        sentence += f". Wilcoxon-Holm can reject nothing: it needs {needed} data sets"
    return sentence + "."
