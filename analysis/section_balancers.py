"""What the balancers cost, and what the images that they make are like."""

from functools import partial

from . import charts
from .document import Block, Chart, Section, Text
from .results import Samples
from .section_answer import SPELT_OUT
from .spreads import spread_table
from .study import Study, filled, having, in_order, label, values

FOOTAGE = "This report holds pictures from the training footage. Build it without pictures before sharing it."


def sample_sheets(study: Study) -> list[Chart]:
    """One sheet per data set and generating balancer, from its first cell that has samples."""
    rows = in_order(study.ordinary, ["dataset", "balancer"])
    axes = study.keys(rows, "balancer")
    found: dict[tuple[str, str], tuple[str, Samples]] = {}
    for cell in rows.drop_duplicates(["dataset", "balancer", "balance_percent"]).to_dict("records"):
        pair = cell["dataset"], cell["balancer"]
        if pair not in found and (samples := study.results.samples(cell["key"])) is not None:
            found[pair] = label(axes, [cell[axis] for axis in axes]), samples
    # Every balancer gets a sheet before any gets a second.
    datasets = values(rows, "dataset")
    first = [
        pair for pair in found if pair[0] == min((d for d, b in found if b == pair[1]), key=datasets.index)
    ]
    shown = [*first, *(pair for pair in found if pair not in first)][: max(SPELT_OUT, len(first))]
    return [
        Chart(
            f"samples {name}",
            f"Real and synthetic minority images: {name}.",
            partial(charts.sample_sheet, samples=samples),
        )
        for name, samples in map(found.__getitem__, shown)
    ]


def balancers(study: Study, sheets: list[Chart]) -> Section:
    rows = study.ordinary
    blocks: list[Block] = [Text(FOOTAGE, style="warning"), *sheets] if sheets else []
    if not (made := having(rows, "synthetic_distance")).empty:
        caption = (
            "Pixel distance (root mean square, 0 to 255) to the nearest other training image. "
            "Synthetic images far closer than real ones are near copies."
        )
        columns = ["synthetic_distance", "real_distance"]
        blocks.append(
            spread_table("synthetic-distance", caption, made, study.keys(made, "balancer"), columns)
        )
    if not (blurred := having(rows, "blur_rate")).empty:
        caption = (
            "The blur check: the share of real majority images called minority, "
            "blurred like the generated ones "
            "and sharp. A rise means that the model has learnt that blur means minority."
        )
        if filled(blurred, ["sharp_rate"]):
            blurred = blurred.assign(rise=blurred["blur_rate"] - blurred["sharp_rate"])
        columns = ["blur_rate", "sharp_rate", "rise"]
        blocks.append(spread_table("blur-check", caption, blurred, study.keys(blurred, "balancer"), columns))
    stages = ["balance_seconds", "neighbours_seconds", "generator_seconds"]
    if set(values(rows, "balancer")) - {"none", ""} and filled(rows, stages):
        caption = "Each balancer's own cost, with the shared stages that it needs, beside the fit's."
        by = [*study.settings(rows, "balancer"), "balancer"]
        blocks.append(
            spread_table("balancer-cost", caption, rows, by, [*stages, "fit_seconds"], counts=["samples"])
        )
    return Section("Balancers", blocks)
