"""Writes sections as one self-contained page, with each table and figure as files beside it."""

import base64
import itertools
import re
import tempfile
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import jinja2

from . import exports
from .canvas import save
from .document import Block, Chart, Section, Table, is_strong, shown, text_columns

GENERATOR = '<meta name="generator" content="skewgrid">'
ROWS_ON_PAGE = 200


def write_page(
    title: str, subtitle: str, sections: Sequence[Section], folder: Path, *, figures: bool = True
) -> Path:
    """Builds everything aside and then swaps it in, so that no reader meets half a report or a stale file."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".report-", dir=folder) as name:
        staging = Path(name)
        files = _Files(staging / "report")
        content = []
        for section in sections:
            blocks = [files.add(block) for block in section.blocks if _has_content(block, figures)]
            if blocks:
                # Neighbouring figures share a row.
                runs = [(kind, list(run)) for kind, run in itertools.groupby(blocks, lambda b: b["kind"])]
                content.append({"title": section.title, "id": _slug(section.title), "runs": runs})
        environment = jinja2.Environment(
            loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, trim_blocks=True
        )
        environment.filters["shown"] = shown
        environment.tests["strong"] = is_strong
        page = environment.get_template("page.html.jinja").render(
            title=title, subtitle=subtitle, sections=content, generator=GENERATOR, most_rows=ROWS_ON_PAGE
        )
        (staging / "report.html").write_text(page, encoding="utf-8")
        with suppress(FileNotFoundError):
            (folder / "report").rename(staging / "previous")
        (staging / "report").rename(folder / "report")
        return (staging / "report.html").replace(folder / "report.html")


def _has_content(block: Block, figures: bool) -> bool:
    if isinstance(block, Table):
        return bool(block.rows)
    return figures or not isinstance(block, Chart)


def _slug(name: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")[:90]


class _Files:
    def __init__(self, folder: Path) -> None:
        self._tables, self._figures = folder / "tables", folder / "figures"
        self._tables.mkdir(parents=True)
        self._figures.mkdir()
        self._taken: Counter[Path] = Counter()

    def add(self, block: Block) -> dict[str, Any]:
        """Writes the block's files, and returns what the template needs."""
        if isinstance(block, Table):
            stem = self._stem(self._tables, block.name)
            exports.write_csv(block, stem.with_suffix(".csv"))
            stem.with_suffix(".tex").write_text(exports.latex(block), encoding="utf-8")
            return {"kind": "table", "it": block, "file": stem.name, "words": text_columns(block)}
        if isinstance(block, Chart):
            stem = self._stem(self._figures, block.name)
            save(block.draw, stem)
            png = base64.b64encode(stem.with_suffix(".png").read_bytes()).decode()
            return {"kind": "chart", "it": block, "file": stem.name, "png": png}
        return {"kind": "text", "it": block}

    def _stem(self, folder: Path, name: str) -> Path:
        stem = folder / _slug(name)
        self._taken[stem] += 1
        return stem if self._taken[stem] == 1 else stem.with_name(f"{stem.name}_{self._taken[stem]}")
