"""A table as CSV and as booktabs LaTeX. In both, a user's text stays text."""

import csv
import math
import unicodedata
from functools import cache
from pathlib import Path
from typing import TypeVar

from .document import Cell, P, Spread, Table, is_strong, shown, text_columns
from .escaping import as_text

T = TypeVar("T")
_ROWS_PER_TABULAR = 40
_LONG_TEXT = 45
_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon phi "
    "chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
)
_LATEX = {
    **{mark: "\\" + mark for mark in "&%$#_{}"},
    **{
        letter: f"$\\{name}$"
        for letter, name in zip("αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ", _GREEK.split(), strict=True)
    },
    # Braces stop \\[ and \\* at the start of a row, and the ligatures of -- and !`.
    **{mark: "{" + mark + "}" for mark in "[*`"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r'\texttt{"}',
    "±": r"$\pm$",
    "×": r"$\times$",
    "−": "$-$",
    "≤": r"$\le$",
    "≥": r"$\ge$",
    "²": "$^2$",
}


def write_csv(table: Table, path: Path) -> None:
    spreads = [any(isinstance(row[i], Spread) for row in table.rows) for i in range(len(table.header))]
    header = [
        part
        for name, spread in zip(table.header, spreads, strict=True)
        for part in ([f"{name} mean", f"{name} SD"] if spread else [name])
    ]
    # The byte-order mark is how Excel knows that the file is UTF-8.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(_field, header))
        for row in table.rows:
            fields: list[Cell] = []
            for cell, spread in zip(row, spreads, strict=True):
                fields += [cell.mean, cell.sd] if isinstance(cell, Spread) else [cell, None][: 1 + spread]
            writer.writerow(map(_field, fields))


def _field(cell: Cell) -> str:
    if isinstance(cell, P):
        cell = cell.value
    if isinstance(cell, float):
        return f"{cell:.12g}" if math.isfinite(cell) else ""
    return shown(as_text(cell))


def latex(table: Table) -> str:
    """Bare tabulars that need only booktabs; a long table is cut into several, so that pages can break."""
    columns = "".join(
        "r" if not words else "p{6cm}" if any(len(shown(row[i])) > _LONG_TEXT for row in table.rows) else "l"
        for i, words in enumerate(text_columns(table))
    )
    lines = [f"% {escape(table.caption)}"]
    for start in range(0, len(table.rows), _ROWS_PER_TABULAR):
        lines += [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", _line(list(table.header)), r"\midrule"]
        lines += [_line(list(row)) for row in table.rows[start : start + _ROWS_PER_TABULAR]]
        lines += [r"\bottomrule", r"\end{tabular}", ""]
    return "\n".join(lines)


def _line(cells: list[Cell]) -> str:
    texts = [
        rf"\textbf{{{escape(shown(cell))}}}" if is_strong(cell) else escape(shown(cell)) for cell in cells
    ]
    # booktabs' rules read a following "(" as an option.
    return ("{}" if texts[0].startswith("(") else "") + " & ".join(texts) + r" \\"


def escape(text: str) -> str:
    text = unicodedata.normalize("NFC", " ".join(text.split()))
    return "".join(map(_character, text)).replace("--", "-{}-").replace("--", "-{}-")


@cache
def _character(character: str) -> str:
    if character in _LATEX:
        return _LATEX[character]
    parts = unicodedata.normalize("NFD", character)
    accented = character < "\u0180" and len(parts) == 2 and parts[1] != "\N{COMBINING OGONEK}"
    if " " <= character <= "~" or accented or character in "ßæÆøØœŒłŁı–—‘’“”…":
        return character
    return f"{{[}}U+{ord(character):04X}]"  # pdfLaTeX's default fonts lack it, and would stop the run.
