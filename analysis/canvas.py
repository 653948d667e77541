"""The look that all figures share: one journal column wide, readable without colour vision."""

import string
import textwrap
import warnings
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator
from PIL import Image

COLUMN_INCHES = 3.5
ROW_INCHES = 0.14
DPI = 300
BLUE, ORANGE, GREY = "#0072B2", "#D55E00", "#8c8c8c"
# Okabe and Ito's palette without its yellow. Marker and dash repeat what colour says.
_COLOURS = ["#000000", BLUE, ORANGE, "#009E73", "#CC79A7", "#E69F00", "#56B4E9"]
_MARKERS = "osD^vPX"
_DASHES = ["--", "-", "-", "-.", "-", ":", "-."]
STYLES = len(_COLOURS)
_USUAL = string.printable + "±×−…σατ"
_NAME_WIDTH, _LEGEND_WIDTH = 32, 48

_SETTINGS = {
    "font.size": 7,
    "axes.titlesize": 7,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e6e6e6",
    "grid.linewidth": 0.5,
    "lines.linewidth": 1.1,
    "lines.markersize": 3.5,
    "legend.frameon": False,
    "legend.columnspacing": 1.0,
    "legend.labelspacing": 0.3,
    "pdf.fonttype": 42,  # Journals refuse Type 3 fonts.
    "text.parse_math": False,  # A name with two dollar signs is not a formula.
}


@cache
def _lean_font() -> tuple[str, TemporaryDirectory]:
    """The usual letters of DejaVu Sans. Each PDF parses its font anew, which was half of a report's time."""
    from fontTools import subset

    folder, options = TemporaryDirectory(), subset.Options(legacy_kern=True, glyph_names=True)
    options.drop_tables += ["FFTM", "MATH"]
    cutter, path = subset.Subsetter(options), f"{folder.name}/lean.ttf"
    cutter.populate(text=_USUAL)
    with subset.load_font(f"{matplotlib.get_data_path()}/fonts/ttf/DejaVuSans.ttf", options) as font:
        cutter.subset(font)
        font.save(path)
    return path, folder


def save(draw: Callable[[Figure], None], stem: Path, pdf: bool = True) -> None:
    with matplotlib.style.context(["default", _SETTINGS]), warnings.catch_warnings():
        # A name in a script that the font lacks shows as boxes; the tables still spell it.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure = Figure(figsize=(COLUMN_INCHES, 2.4), dpi=DPI, layout="constrained")
        canvas = FigureCanvasAgg(figure)
        draw(figure)
        # savefig would lay the figure out again for each format, which is most of its cost.
        canvas.draw()
        figure.set_layout_engine(None)
        picture = Image.frombytes("RGBA", canvas.get_width_height(), bytes(canvas.buffer_rgba()))
        picture.convert("RGB").save(stem.with_suffix(".png"), dpi=(DPI, DPI), compress_level=3)
        if pdf:
            for text in figure.findobj(Text):
                if set(text.get_text()).issubset(_USUAL):
                    text.get_fontproperties().set_file(_lean_font()[0])
            figure.savefig(stem.with_suffix(".pdf"), metadata={"CreationDate": None})


def style(index: int, **changes: Any) -> dict[str, Any]:
    index %= STYLES
    return {"color": _COLOURS[index], "marker": _MARKERS[index], "linestyle": _DASHES[index]} | changes


def wrapped(names: Sequence[str], width: int = _NAME_WIDTH) -> tuple[list[str], int]:
    """The names on up to three lines each, and the most lines. Long names differ mostly at their ends."""
    lines = [textwrap.wrap(name, width) for name in names]
    lines = [
        parts if len(parts) <= 3 else [parts[0], f"…{name[1 - 2 * width : -width]}", name[-width:]]
        for name, parts in zip(names, lines, strict=True)
    ]
    return ["\n".join(parts) for parts in lines], max(map(len, lines))


def legend_columns(names: Sequence[str], characters: int) -> int:
    return max(1, min(4, characters // (max(map(len, names)) + 7)))


def legend(axes: Axes, handles: Sequence[Any], names: Sequence[str]) -> None:
    """Above the plot, where it hides no data."""
    names, _ = wrapped(names, _LEGEND_WIDTH)
    columns = legend_columns(names, 56)
    axes.legend(
        handles, names, loc="lower left", bbox_to_anchor=(0, 1), ncols=columns, borderaxespad=0.2, borderpad=0
    )


def name_rows(figure: Figure, axes: Axes, names: Sequence[str], margin: float = 0.7) -> None:
    """One labelled row per name, the first on top."""
    names, lines = wrapped(names)
    figure.set_figheight(margin + ROW_INCHES * (len(names) + 1) * lines)
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)


def logarithmic_x(axes: Axes) -> None:
    # The default labels of a logarithmic axis are formulas, which are switched off.
    axes.set_xscale("log")
    low, high = axes.get_xlim()
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,)))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axes.xaxis.set_minor_locator(NullLocator())
