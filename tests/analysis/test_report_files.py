"""The page in a real browser, and the files beside it in the programs that open them."""

import csv
import re
import shutil
import subprocess

import pandas as pd
import pytest
from invented_study import everything
from matplotlib.figure import Figure
from PIL import Image

from skewgrid.analysis import canvas, charts, exports
from skewgrid.analysis.canvas import wrapped
from skewgrid.analysis.document import Table
from skewgrid.analysis.escaping import for_spreadsheet
from skewgrid.analysis.report import write_report

NAME = r"=1+1 <b>x</b> a_b & 5% $\x$"
QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not on the PATH")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_report(everything(NAME), tmp_path_factory.mktemp("report")).path.parent


def test_the_page_opens_offline_and_keeps_names_as_text(folder, tmp_path):
    playwright = pytest.importorskip("playwright.sync_api")
    alone = shutil.copy(folder / "report.html", tmp_path)
    requests, problems = [], []
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=program("chromium"), args=QUIET)
        page = browser.new_page()
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: problems.append(message.text))
        page.goto(f"file://{alone}")
        assert [url for url in requests if not url.startswith("data:")] == [page.url]
        assert problems == []
        assert page.inner_text("h1") == NAME
        assert page.locator("h2").first.inner_text() == "The answer"
        assert page.locator("h2").count() == 18
        assert page.locator("b, script").count() == 0
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        assert not re.search(r"\b(nan|NaN|inf|None)\b", page.text_content("main"))
        folded = page.locator("details:not([open])").first.element_handle()
        folded.query_selector("summary").click(position={"x": 5, "y": 8})
        assert folded.query_selector("table").is_visible()
        for width in (1280, 400):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
        links = page.eval_on_selector_all("main a", "links => links.map(link => link.getAttribute('href'))")
        browser.close()
    assert sorted(folder / link for link in links) == sorted(folder.glob("report/*/*"))


def test_every_kind_of_figure_is_one_column_wide(folder):
    pictures = list(folder.glob("report/figures/*.png"))
    kinds = "critical confusion curves thresholds cost score share search pareto learning samples"
    assert {path.stem.split("-")[0] for path in pictures} == set(kinds.split())
    for path in pictures:
        with Image.open(path) as picture:
            assert picture.width == 3.5 * 300
        assert b"/Type3" not in path.with_suffix(".pdf").read_bytes()


def test_twenty_methods_never_share_a_marker_within_a_panel():
    figure = Figure()
    charts.lines(figure, {f"_method {i}": ([0, 1], [i, i]) for i in range(20)}, "x", "y")
    named = set()
    for axes in figure.axes:
        assert len({line.get_marker() for line in axes.lines}) == len(axes.lines) <= canvas.STYLES
        named |= {text.get_text() for text in axes.get_legend().texts}
    assert len(named) == 20


def test_no_csv_field_is_a_formula(folder):
    fields = set()
    for path in folder.glob("report/tables/*.csv"):
        with path.open(encoding="utf-8-sig", newline="") as file:
            fields.update(*csv.reader(file))
    assert f"'{NAME}" in fields
    assert [field for field in fields if re.match(r"[=+@]|-[^\d]", field)] == []


def test_a_whole_table_keeps_its_numbers_and_loses_its_formulas():
    table = pd.DataFrame({"@name": ["=1+1", "plain", None], "mcc": [-0.5, 1.0, None]})
    assert for_spreadsheet(table).to_csv(index=False).split() == [
        "'@name,mcc",
        "'=1+1,-0.5",
        "plain,1.0",
        ",",
    ]


def test_latex_compiles_with_booktabs_alone_and_prints_names_as_typed(folder, tmp_path):
    names = [
        "[a]",
        "*a",
        "(a) b",
        "a--b",
        *("".join(map(chr, range(i, i + 8))) for i in range(1, 0x480, 8)),
        "名",
    ]
    odd = exports.latex(Table("odd", "a\n\\undefined", ["(name)", "n"], [[name, 1] for name in names]))
    tables = "\n".join(rf"\input{{{path}}}" + "\n" for path in sorted(folder.glob("report/tables/*.tex")))
    preamble = r"\documentclass{article}\usepackage{booktabs}\pdfpagewidth=200cm\begin{document}"
    (tmp_path / "all.tex").write_text(f"{preamble}\n{tables}\n{odd}\n\\end{{document}}", encoding="utf-8")
    command = [program("pdflatex"), "-halt-on-error", "-interaction=nonstopmode", "all.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-1500:]
    printed = subprocess.run(
        [program("pdftotext"), "-raw", "all.pdf", "-"], cwd=tmp_path, capture_output=True
    )
    # The default font draws an underscore as a rule, which has no text.
    for expected in ("=1+1<b>x</b>ab&5%$\\x$", "[a]", "*a", "(a)b", "a--b", "[U+540D]"):
        assert expected in re.sub(r"[\s_]", "", printed.stdout.decode())


def test_long_names_keep_their_ends_in_figures():
    names = [f"resnet18(weights={'folder/' * 20}epoch{n}/model.safetensors)" for n in (10, 20)]
    (one, other), lines = wrapped(names)
    assert one != other
    assert one.startswith("resnet18(") and lines == 3 and max(map(len, one.split("\n"))) <= 32


def test_nearly_equal_costs_are_drawn_from_zero():
    figure = Figure()
    charts.lines(figure, {"a": ([12.0167], [0.6]), "b": ([12.0168], [0.7])}, "seconds", "g", joined=False)
    low, high = figure.axes[0].get_xlim()
    assert low <= 0 and high > 12.0168
