import csv
import io
import json
import re
import subprocess
import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest

from skewgrid.analysis.compare import compare_table
from skewgrid.analysis.errors import AnalysisError

WIDE = """dataset,none,ros,smote
iris,0.61,0.82,0.8
wine,0.5,0.75,0.77
cars,0.42,0.9,0.85
yeast,0.55,0.71,0.7
glass,0.3,0.66,0.66
"""
HEADER, *ROWS = csv.reader(io.StringIO(WIDE))
LONG = [(row[0], method, value) for row in ROWS for method, value in zip(HEADER[1:], row[1:], strict=True)]


@pytest.fixture
def compare(tmp_path):
    def compare(text, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return compare_table(path, **options)

    return compare


def statistics(result):
    found = result.as_json()
    json.dumps(found, allow_nan=False)
    assert not re.search(r"\b(nan|inf|None)\b", result.text)
    return {key: value for key, value in found.items() if key not in ("answer", "notes")}


def lines(rows):
    return "\n".join(",".join(map(str, row)) for row in rows)


SAME = {
    "semicolons and decimal commas": WIDE.replace(",", ";").replace(".", ","),
    "quoted decimal commas": re.sub(r"0\.(\d+)", r'"0,\1"', WIDE),
    "tabs": WIDE.replace(",", "\t"),
    "byte-order mark and CRLF": "\ufeff" + WIDE.replace("\n", "\r\n"),
    "title": "Accuracy, 2024\n\n" + WIDE,
    "padded title": "Table 3,,,\n,,,\n" + WIDE,
    "empty rows and columns": "\n" + WIDE.replace("\n", ",,\n\n"),
    "spaces": WIDE.replace(",", " , "),
    "no corner": WIDE.removeprefix("dataset"),
    "percentages": re.sub(r"0\.\d+", lambda value: f"{100 * float(value[0]):.0f}%", WIDE),
    "spreads": re.sub(r"0\.\d+", r"\g<0> ± 0.02", WIDE),
    "summary row and footnote": WIDE + "Average,0.5,0.8,0.7\nSource: our runs\n",
    "pandas index": pd.read_csv(io.StringIO(WIDE)).to_csv(),
    "a column of remarks": WIDE.replace("\n", ",checked\n"),
    "long, score first": lines([("auc", "method", "dataset"), *(row[::-1] for row in LONG)]),
    "long": lines([("Data set", "Algorithm", "accuracy"), *LONG]),
    "long, unusual names": lines([("corpus", "trick", "auc"), *LONG]),
    "long, method first": lines([("method", "score", "corpus"), *((m, v, d) for d, m, v in LONG)]),
    "long with seeds": lines(
        [
            ("dataset", "seed", "method", "g_mean"),
            *((d, s, m, float(v) + s / 8) for d, m, v in LONG for s in (-1, 1)),
        ]
    ),
}


@pytest.mark.parametrize("name", SAME)
def test_ways_of_saving_a_table_give_one_result(compare, name):
    expected = statistics(compare(WIDE))
    assert expected["mean_ranks"] == {"ros": 1.3, "smote": 1.7, "none": 3.0}
    assert statistics(compare(SAME[name])) == expected


def test_excel(compare, tmp_path):
    book = openpyxl.Workbook()
    for row in [["Results"], [], HEADER, *([name, *map(float, values)] for name, *values in ROWS)]:
        book.active.append([None, *row])
    book.create_sheet("notes").append(["only words"])
    book.save(path := tmp_path / "table.xlsx")
    assert statistics(compare_table(path)) == statistics(compare(WIDE))
    book.create_sheet("other").append(["a", 1])
    book.save(path)
    with pytest.raises(AnalysisError, match="several sheets hold numbers: Sheet, other"):
        compare_table(path)
    assert compare_table(path, sheet="Sheet").ranking.blocks == 5


def test_a_study_table_is_never_pooled_across_levels(compare):
    rows = [(d, level, m, v if level == 1 else 0.5, 3) for d, m, v in LONG for level in (1, 5)]
    text = lines([("dataset", "balance_percent", "balancer", "g_mean", "epochs"), *rows])
    with pytest.raises(AnalysisError, match='differ in "balance_percent"'):
        compare(text)
    assert statistics(compare(text, where={"balance_percent": "1"})) == statistics(compare(WIDE))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no table of numbers"),
        (WIDE.encode("utf-16"), "not UTF-8"),
        (WIDE.replace("0.75", "0.75*"), 'line 3: "0.75*" is not a plain number'),
        (WIDE.replace("0.75", "1e999"), "is not a plain number"),
        (WIDE.replace("0.75", '"0,75"'), "Use one decimal mark"),
        (WIDE.replace("0.75", "0,75"), "line 3 has 5 values"),
        (WIDE.replace(".", ","), "decimal commas"),
        (WIDE.replace("smote", "ros"), 'two columns are named "ros"'),
        (WIDE.replace("ros", ""), "column 3 has no name"),
        (WIDE.replace("smote", ""), "has 3 names"),
        (WIDE.replace("wine", ""), "line 3 names no data set"),
        (WIDE.replace("wine", "Iris"), "differ only in case"),
        (WIDE.replace("dataset", "Method"), "Transpose"),
        (lines(ROWS), "Add a header"),
        ("dataset;a;b\nx;1.234;987\ny;2.500;850", "thousands separator"),
        ("dataset,a\nx,1\ny,2", "needs two methods"),
        (lines([("dataset", "method", "auc", "f1"), *((*row, 1) for row in LONG)]), "--value"),
        (lines([["dataset", *(f"m{i}" for i in range(101))], ["x", *range(101)]]), "the limit is 100"),
        (b"0" * 20_000_001, "limit of 20 MB"),
    ],
    ids=lambda value: repr(value[:24]),
)
def test_a_bad_table_is_refused_with_its_cause(compare, text, message):
    with pytest.raises(AnalysisError, match=r"table\.csv: .*" + re.escape(message)):
        compare(text)


def test_bad_options_and_paths(compare, tmp_path):
    with pytest.raises(AnalysisError, match=r'unknown control "smot"\. Did you mean "smote"'):
        compare(WIDE, control="smot")
    with pytest.raises(AnalysisError, match="alpha must lie"):
        compare(WIDE, alpha=5)
    with pytest.raises(AnalysisError, match="No such file"):
        compare_table(tmp_path / "absent.csv")


def test_lower_is_better_mirrors_the_ranks(compare):
    assert compare(WIDE, lower_is_better=True).as_json()["mean_ranks"] == {
        "none": 1,
        "smote": 2.3,
        "ros": 2.7,
    }


def test_two_methods_use_wilcoxon(compare):
    result = compare("dataset,a,b\nw,2,1\nx,4,2\ny,6,3\nz,8,4")
    (pair,) = statistics(result)["pairs"]
    assert (pair["p_raw"], pair["p_holm"], pair["p_shaffer"], pair["different"]) == (
        0.125,
        0.125,
        0.125,
        False,
    )
    assert "it needs 6 data sets" in result.text


def test_one_data_set_has_no_test(compare):
    result = compare("dataset,a,b,c\nx,1,3,3")
    found = statistics(result)
    assert (found["friedman"], found["pairs"]) == ({"statistic": None, "p": None}, [])
    assert found["mean_ranks"] == {"b": 1.5, "c": 1.5, "a": 3}
    assert "b and c share the best score" in result.text
    assert "No test was made" in result.text


def test_all_ties_have_no_statistic(compare):
    result = compare("dataset,a,b,c\nx,0,0,0\ny,0.5,0.5,0.5")
    assert statistics(result)["friedman"] == {"statistic": None, "p": None}
    assert "tie on every data set" in result.text


def test_perfect_agreement_has_an_exact_p(compare):
    found = statistics(compare("dataset,a,b,c\nx,3,2,1\ny,6,5,4\nz,9,8,7"))
    assert found["friedman"]["statistic"] == 6
    assert found["iman_davenport"] == {"statistic": None, "p": None}
    assert found["omnibus"]["p"] == pytest.approx(1 / 36)


def test_blocks_of_zeros_add_no_evidence(compare):
    zeros = "".join(f"zero {i},0,0,0\n" for i in range(30))
    assert statistics(compare(WIDE + zeros))["omnibus"] == statistics(compare(WIDE))["omnibus"]


def test_a_missing_cell_is_named(compare):
    result = compare(WIDE + "lost,0.9,NA,0.1\n")
    assert statistics(result) == statistics(compare(WIDE))
    assert "Left out as incomplete: lost (no ros)." in result.text


def test_power_statement(compare):
    table = pd.DataFrame(np.random.default_rng(0).random((5, 11))).add_prefix("m").rename_axis("dataset")
    power = compare(table.to_csv()).as_json()["power"]
    assert "6.96" in power
    assert "Wilcoxon-Holm can reject nothing" in power


@pytest.mark.parametrize("seed", range(6))
def test_order_of_rows_and_columns_changes_nothing(compare, seed):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.integers(5, size=(9, 2 + seed)) / 10).add_prefix("m").rename_axis("dataset")
    shuffled = table.sample(frac=1, random_state=1).sample(frac=1, axis=1, random_state=1)
    first, second = compare(table.to_csv()), compare(shuffled.to_csv())
    assert json.dumps(first.as_json()) == json.dumps(second.as_json())
    assert first.text == second.text


def test_writing_spares_a_report_of_someone_else(compare, tmp_path):
    result = compare(WIDE)
    for _ in range(2):
        assert "ros ranks best" in result.write(tmp_path / "out").read_text()
    assert (tmp_path / "out/report/figures/critical-difference.pdf").read_bytes().startswith(b"%PDF")
    (tmp_path / "report").mkdir()
    with pytest.raises(AnalysisError, match="did not write"):
        result.write(tmp_path)


def test_json_needs_no_heavy_import(tmp_path):
    (path := tmp_path / "table.csv").write_text(WIDE)
    code = (
        "import sys, pathlib; from skewgrid.analysis.compare import compare_table;"
        "result = compare_table(pathlib.Path(sys.argv[1])); "
        "result.as_json(); result.text; print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-c", code, path], capture_output=True, text=True, check=True)
    assert "scipy" in loaded.stdout.split()
    assert not {"matplotlib", "torch", "ray", "mlflow", "openpyxl"} & set(loaded.stdout.split())
