"""The data, how it was split, what did not finish, and the set-up."""

from collections.abc import Sized

from .document import Block, Cell, Section, Table, Text
from .spreads import spread_meaning, spread_table, spreads
from .study import RUNS, Study, finished, having, is_cross_test, is_round, label, split, values, varies
from .wording import number, title


def datasets(study: Study) -> Section:
    rows: list[list[Cell]] = []
    warnings: list[Block] = []
    for name, facts in study.results.datasets.items():
        classes = ", ".join(f"{kind} {files}" for kind, files in facts.get("classes", {}).items())
        files, groups, duplicates, unreadable = (
            len(fact) if isinstance(fact := facts.get(key), Sized) else fact
            for key in ("files", "groups", "duplicates", "unreadable")
        )
        rows.append([name, files, classes, groups, duplicates, unreadable])
        warnings += [Text(sentence, lead=name, style="warning") for sentence in facts.get("warnings", [])]
    header = ["data set", "files", "classes", "groups", "duplicates", "unreadable"]
    cells = study.ordinary
    by = ["dataset", *(axis for axis in ("split_by", "balance_percent") if varies(cells, axis))]
    parts = ["train", "validation", "test"]
    counts = [
        f"{part}_{what}" for part in parts for what in ("frames", "positives", "groups", "positive_groups")
    ]
    sizes = spread_table(
        "parts",
        "Frames and groups in each part after thinning, as means over runs.",
        cells,
        by,
        [],
        counts=counts,
    )
    return Section(
        "Data sets",
        [Table("datasets", "What each data set holds.", header, rows), *warnings, sizes, _choices(study)],
    )


def _choices(study: Study) -> Table:
    cells = finished(study.cells)
    weak = having(cells, "weak_choice")
    weak = set(weak.loc[weak["weak_choice"] == 1, "key"]) if len(weak) else set()
    cells = cells.loc[(cells["chosen"] != "") | cells["key"].isin(list(weak))]
    axes = [*study.keys(study.cells), *(axis for axis in RUNS if varies(study.cells, axis))]
    rows = [
        [*(cell[axis] for axis in axes), cell["chosen"], "weak" if cell["key"] in weak else ""]
        for cell in cells.to_dict("records")
    ]
    caption = "Choices made on validation. Weak: resting on fewer than five positive groups."
    return Table("choices", caption, [*map(title, axes), "chosen", "evidence"], rows, folded=True)


def leakage(study: Study) -> Section:
    rows = having(study.ordinary, study.metric)
    if not varies(rows, "split_by"):
        return Section("Split unit")
    units = values(rows, "split_by")
    units = [unit for unit in ("group", "clip", "frame") if unit in units]
    by = study.keys(rows, "split_by")[:-1] or ["dataset"]
    found = spreads(rows, [*by, "split_by"], [study.metric])
    body: list[list[Cell]] = []
    gaps: dict[str, list[float]] = {unit: [] for unit in units[1:]}
    for key in dict.fromkeys(key[:-1] for key in found):
        strict, *loose = (found.get((*key, unit), [None])[0] for unit in units)
        inflation = [cell.mean - strict.mean if cell and strict else None for cell in loose]
        for unit, gap in zip(gaps, inflation, strict=True):
            gaps[unit] += [] if gap is None else [gap]
        body.append([*key, strict, *loose, *inflation])
    metric = title(study.metric)
    said = [
        f"Splitting by {unit} instead of by {units[0]} changes {metric} by "
        f"{'+' if sum(gap) >= 0 else ''}{number(sum(gap) / len(gap))} on average."
        for unit, gap in gaps.items()
        if gap
    ]
    header = [*map(title, by), *(f"by {unit}" for unit in units), *(f"inflation by {unit}" for unit in gaps)]
    table = Table("split-unit", f"{metric} by split unit. {spread_meaning(rows, by)}", header, body)
    return Section("Split unit", [*map(Text, said), table])


def transfer(study: Study) -> Section:
    rows = having(finished(study.cells.loc[~is_round(study.cells)]), study.metric)
    if not is_cross_test(rows).any():
        return Section("Across data sets")
    rows = rows.assign(test_dataset=rows["test_dataset"].mask(rows["test_dataset"] == "", rows["dataset"]))
    axes, targets = study.settings(rows), values(rows, "test_dataset")
    found = spreads(rows, [*axes, "dataset", "test_dataset"], [study.metric])
    body = [
        [*key, *(found.get((*key, target), [None])[0] for target in targets)]
        for key in dict.fromkeys(key[:-1] for key in found)
    ]
    caption = (
        f"{title(study.metric)} when trained on the row's data set and tested on the column's. "
        f"{spread_meaning(rows, ['dataset'])}"
    )
    return Section(
        "Across data sets",
        [Table("cross-dataset", caption, [*map(title, axes), "trained on", *targets], body)],
    )


def unfinished(study: Study) -> Section:
    cells = study.cells
    axes = [*study.keys(cells), *(axis for axis in ("test_dataset", *RUNS) if varies(cells, axis))]
    ended = cells.loc[cells["status"] != "finished"]
    reasons: list[list[Cell]] = []
    for _, part in split(ended, ["status", "reason"]):
        common = [axis for axis in axes if not varies(part, axis)]
        first = part.iloc[0]
        reasons.append(
            [first["status"], len(part), label(common, [first[axis] for axis in common]), first["reason"]]
        )
    noted = finished(cells).loc[lambda rows: rows["notes"] != ""]

    def listed(name: str, caption: str, rows: list[list[Cell]], columns: list[str]) -> Table:
        return Table(name, caption, [*map(title, columns)], rows, folded=True)

    every, adapted = [*axes, "status", "reason", "key"], [*axes, "notes"]
    return Section(
        "Skipped, failed and adapted cells",
        [
            Table("reasons", "Why cells did not finish.", ["status", "cells", "all with", "reason"], reasons),
            listed(
                "unfinished", "Every skipped or failed cell.", ended.loc[:, every].to_numpy().tolist(), every
            ),
            listed(
                "adapted",
                "Cells that finished after something was adapted.",
                noted.loc[:, adapted].to_numpy().tolist(),
                adapted,
            ),
        ],
    )


def setup(study: Study) -> Section:
    facts = study.results.setup
    direction = "lower" if study.lower_is_better else "higher"
    blocks: list[Block] = [
        Text(
            f"Compared: {title(study.compare)}, by {title(study.metric)} "
            f"({direction} is better), at α = {study.alpha:g}, "
            f"with {f'{study.control} as the control' if study.control else 'no control'}. "
            "A block is a data set; seeds and folds are averaged first, and every other axis is held fixed."
        )
    ]
    if facts.get("study"):
        blocks.append(Text(str(facts["study"]), style="code"))
    for name, caption in (("versions", "Versions."), ("hardware", "Hardware.")):
        rows = [[str(key), str(value)] for key, value in facts.get(name, {}).items()]
        blocks.append(Table(name, caption, ["name", "value"], rows))
    return Section("Set-up", blocks)
