"""The command line. Each command imports its function when it runs, so that `--help` is instant."""

import argparse
import gc
import io
import json
import sqlite3
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, NoReturn


def _run(**options: Any) -> int:
    from .run import run

    outcome = run(**options)
    print(outcome.text)
    return 0 if outcome.ok else 1


def _plan(**options: Any) -> None:
    from .preview import plan

    print(plan(**options).text)


def _inspect(as_json: bool, exclude: list[str], sheet: Path | None, **options: Any) -> None:
    from ..imagesets.inspect import inspect_path
    from .progress import Display

    with Display(quiet=as_json) as display:
        sheet = sheet or (
            None if as_json else Path("runs") / f"{options['path'].absolute().stem}-contact-sheet.png"
        )
        found = inspect_path(
            **options, sheet=sheet, exclude=tuple(exclude), progress=display.counter("decoding")
        )
    print(json.dumps(found.as_json(), indent=2) if as_json else found.text)


def _report(where: list[tuple[str, str]], **options: Any) -> None:
    from .reporting import report

    print(report(**options, where=dict(where)))


def _ui(**options: Any) -> None:
    from .ui import ui

    ui(**options)


def _compare(as_json: bool, out: Path | None, where: list[tuple[str, str]], **options: Any) -> None:
    from ..analysis.compare import compare_table

    comparison = compare_table(**options, where=dict(where))
    page = comparison.write(out) if out else None
    text = comparison.text + (f"\n\nReport: {page}" if page else "")
    print(json.dumps(comparison.as_json(), indent=2) if as_json else text)


def _export(where: list[tuple[str, str]], **options: Any) -> None:
    from .export import export

    print(export(**options, where=dict(where)).text)


def _predict(**options: Any) -> None:
    from .predict import predict

    print(predict(**options).text)


def _query(**options: Any) -> None:
    from .query import query

    print(query(**options).text)


def assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"write it as COLUMN=VALUE, got {text}")
    return name.strip(), value.strip()


def _model_commands(command: Any) -> None:
    # An option that is not given is not passed on, so that its default is the function's.
    export, predict, query = (
        partial(command(function, text), default=argparse.SUPPRESS)
        for function, text in (
            (_export, "save a study's best model, or a named cell's, as an MLflow model"),
            (_predict, "score images and videos with an exported model"),
            (_query, "list the clips of unlabelled footage that are most useful to label next"),
        )
    )
    export("path", type=Path, metavar="DIR", help="a study folder")
    export("--cell", metavar="KEY", help="a key from results.csv, or its beginning")
    export(
        "--where",
        type=assignment,
        action="append",
        default=[],
        metavar="AXIS=VALUE",
        help="choose among such cells only",
    )
    export("--metric", help="the validation metric to choose by (default: g_mean)")
    export("--threshold", type=float, help="the model's threshold (default: the best on validation)")

    predict("model", type=Path, metavar="MODEL", help="a folder that export wrote")
    predict("paths", nargs="+", type=Path, metavar="PATH", help="images, videos or folders")
    predict("--labels", type=Path, metavar="DATA", help="a manifest or class folders to check against")
    predict("--rate", help="frames to score for each second of video, or all (default: 5)")
    predict("--threshold", type=float, help="in place of the model's")
    for name, text in (
        ("smooth", "the width of the moving mean behind events (default: 1)"),
        ("gap", "join events at most this far apart (default: 1)"),
        ("shortest", "drop shorter events (default: 0)"),
    ):
        predict(f"--{name}", type=float, metavar="SECONDS", help=text)
    predict("--no-timelines", dest="timelines", action="store_false", help="draw no picture for each video")
    predict("--device", choices=["auto", "cpu", "cuda"])
    predict("--threads", type=int, help="CPU threads for the model (default: the cores less two, at least 1)")

    query(
        "labelled", type=Path, metavar="LABELLED", help="a data set, or a study file for its data and model"
    )
    query("footage", nargs="+", type=Path, metavar="FOOTAGE", help="unlabelled images, videos or folders")
    query("--also", type=Path, action="append", metavar="MANIFEST", help="an earlier round, filled in")
    query("--count", type=int, help="how many clips to offer (default: 20)")
    query("--rule", help="a query rule, such as margin, hale or k_center (default: badge)")
    query("--seed", type=int)
    for add in (predict, query):
        add("--positive", action="append", metavar="CLASS", help="a label that marks what to detect")
    for add, default in ((export, "DIR/models/KEY"), (predict, "runs/predictions"), (query, "runs/query")):
        add("--out", type=Path, metavar="FOLDER", help=f"a new or empty folder (default: {default})")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("skewgrid", description="Studies of image classifiers for rare events.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(function: Any, text: str) -> Any:
        one = commands.add_parser(function.__name__.lstrip("_"), help=text, description=text)
        one.set_defaults(function=function)
        return one.add_argument

    run = command(_run, "run what is missing from a study, then report")
    plan = command(_plan, "check a study; show its cells, what is done and shared, and the time to expect")
    for add in (run, plan):
        add("study", nargs="?", type=Path, metavar="STUDY", help="a study file (default: the embedded demo)")
        add("--out", type=Path, metavar="DIR", help="the study folder (default: runs/NAME)")
    run(
        "--address",
        metavar="RAY",
        help="a Ray cluster to join, such as auto (default: RAY_ADDRESS, else none)",
    )
    run("--blind", action="store_true", help="show validation scores only, for exploring")

    inspect = command(_inspect, "show what a data set holds")
    inspect("path", type=Path, metavar="PATH", help="a folder or a manifest")
    inspect("--layout", metavar="NAME", help="a known layout (default: recognised)")
    inspect("--positive", metavar="CLASS", help="show the two classes that a study would see")
    inspect("--exclude", action="append", default=[], metavar="PATTERN", help="leave out matching files")
    inspect(
        "--sheet", type=Path, metavar="PNG", help="where to write the contact sheet (default: under runs/)"
    )

    report = command(_report, "rebuild a study's report, also while it runs")
    ui = command(_ui, "open MLflow's UI on a study")
    for add in (report, ui):
        add("path", type=Path, metavar="DIR", help="a study folder")
    report("--metric", help="a column of results.csv (default: g_mean)")
    report("--compare", metavar="AXIS", help="the axis whose entries are tested against each other")
    report("--no-pictures", dest="pictures", action="store_const", const=False, help="leave out all footage")
    ui("--port", type=int, default=5000)

    compare = command(_compare, "Friedman, Holm and Shaffer tests on any table of scores")
    compare("path", type=Path, metavar="TABLE", help="CSV or Excel, wide or long")
    compare("--lower-is-better", action="store_true")
    compare("--out", type=Path, metavar="DIR", help="also write a report, with its tables and figures")
    compare("--sheet", metavar="NAME", help="the sheet of an Excel file")
    for name, role in (("block", "data sets"), ("method", "methods"), ("value", "scores")):
        compare(f"--{name}", metavar="COLUMN", help=f"the column of a long table that holds the {role}")
    for add, alpha in ((report, None), (compare, 0.05)):
        add(
            "--where",
            type=assignment,
            action="append",
            default=[],
            metavar="COLUMN=VALUE",
            help="keep such rows",
        )
        add("--control", metavar="METHOD", help="the method that the others are held against")
        add("--alpha", type=float, default=alpha, help="the family-wise error rate (default: 0.05)")
    for add in (inspect, compare):
        add("--json", dest="as_json", action="store_true", help="print JSON")
    _model_commands(command)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    """0 for success, 1 where a cell or the launch failed, 2 for unusable input, 130 after Ctrl-C."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    options = vars(_parser().parse_args(arguments))
    from ..analysis.errors import AnalysisError
    from ..imagesets.options import InputError
    from .errors import LaunchFailed

    try:
        return options.pop("function")(**options) or 0
    except (InputError, AnalysisError) as error:
        print(error, file=sys.stderr)
        return 2
    except (LaunchFailed, OSError, sqlite3.Error) as error:
        print(error, file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Interrupted. What has finished is kept; the same command goes on from there.", file=sys.stderr)
        return 130


def program(arguments: Sequence[str] | None = None) -> NoReturn:
    """`main`, in a process of its own. Collecting among the libraries' objects took a third of a start."""
    gc.set_threshold(100_000)
    status = main(arguments)
    gc.freeze()
    sys.exit(status)


if __name__ == "__main__":
    program()
