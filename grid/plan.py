"""A study checked against its data: everything that can be refused is refused here, before Ray starts."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ..analysis.metrics import metrics
from ..balancers.base import Balancer, ByNeighbours
from ..balancers.registry import Auto
from ..imagesets.cache import cache_folder
from ..imagesets.imageset import ImageSet, Parts
from ..imagesets.keys import content_key
from ..imagesets.load import open_dataset
from ..imagesets.options import InputError, unknown
from ..imagesets.pinning import saved_splits
from ..imagesets.splits import Split, thin
from ..selectors.base import Selector
from ..trainers.architectures import ARCHITECTURES
from ..trainers.backbones import Backbone, Wanted, fetch
from ..trainers.device import Compute
from ..trainers.model import Blueprint
from .axes import axes_of, training_axes
from .cells import Cell, expand
from .folder import Folder
from .stages import VERSION
from .study_file import StudyFile

Decoding = Callable[[str], Callable[[int, int], None]]
"""Gives the progress callback for decoding the data set of this name."""


def fetch_backbone(file: StudyFile, wanted: Wanted) -> Backbone:
    weights = wanted.weights and str(file.path.parent / Path(wanted.weights).expanduser())
    located = replace(wanted, weights=weights)
    return fetch(located, file.study.frames.size, cache_folder(None), tuple(ARCHITECTURES))


class Plan:
    compute: Compute
    """Set by the caller once the study has passed its checks, since on a cluster it means asking a worker."""

    def __init__(self, file: StudyFile, folder: Folder, decoding: Decoding | None = None) -> None:
        self.file, self.study, self._folder = file, file.study, folder
        self._backbones: dict[Wanted, Backbone] = {}
        self._splits: dict[tuple[str, Split, int], dict[tuple[int, int], Parts]] = {}
        self._copies: dict[tuple, np.ndarray] = {}
        self.data: dict[str, ImageSet] = {}
        with self._at(""):
            self.cells = expand(self.study)
            self._check_report()
        for index, dataset in enumerate(self.study.datasets):
            for source in () if dataset.digits else dataset.all_sources():
                if source.path and not source.path.exists():
                    raise InputError(f"{file.path.name}: datasets[{index}]: {source.path} does not exist")
        for index, architecture in enumerate(self.study.architectures):
            with self._at(f"architectures[{index}]: "):
                architecture.blueprint(self.backbone, self.study.frames.size, 0.0)
        with self._at("balancers: "):
            for balancer in (*self.study.balancers, self.study.confidence.base_balancer):
                self._embeddings(balancer)
        for index, dataset in enumerate(self.study.datasets):
            with self._at(f"datasets[{index}]: "):
                progress = decoding(dataset.name) if decoding else None
                self.data[dataset.name] = open_dataset(
                    dataset, self.study.frames, self.study.views, progress=progress
                )
                for options in self.study.split:
                    self._split(dataset.name, options, 0)

    @contextmanager
    def _at(self, place: str) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise InputError(f"{self.file.path.name}: {place}{error}") from error

    def _check_report(self) -> None:
        """Now, so that a slip of the pen does not surface hours later."""
        options, axes = self.study.report, list(self.axes(self.cells[0]))
        names = [*metrics(np.arange(2), np.arange(2)), "g_mean_at_prior", "g_mean_tuned"]
        known = [
            f"{part}{unit}{name}" for part in ("", "validation_") for unit in ("", "clip_") for name in names
        ]
        if options.metric and options.metric not in known and not options.metric.endswith("_seconds"):
            raise InputError(f"report.metric: {unknown('metric', options.metric, known)}")
        if options.compare and options.compare not in axes:
            raise InputError(f"report.compare: {unknown('axis', options.compare, axes)}")

        if options.control:
            names = {str(value) for cell in self.cells for value in self.axes(cell).values()}
            if options.control not in names:
                raise InputError(f"report.control: {unknown('method', options.control, names)}")

    def backbone(self, wanted: Wanted) -> Backbone:
        if wanted not in self._backbones:
            self._backbones[wanted] = fetch_backbone(self.file, wanted)
        return self._backbones[wanted]

    def blueprint(self, cell: Cell) -> Blueprint:
        return cell.architecture.blueprint(self.backbone, self.study.frames.size, cell.training.dropout)

    def _embeddings(self, balancer: Balancer | Auto) -> list[Backbone]:
        links = [
            link
            for one in (balancer.candidates if isinstance(balancer, Auto) else [balancer])
            for link in one.links
        ]
        return [
            self.backbone(link.wanted) for link in links if isinstance(link, ByNeighbours) and link.wanted
        ]

    def _split(
        self, name: str, options: Split, repeat: int, write: bool = False
    ) -> dict[tuple[int, int], Parts]:
        if write or (name, options, repeat) not in self._splits:
            safe = f"{re.sub(r'[^A-Za-z0-9_-]', '_', name)[:60]}-{content_key(name)[:6]}"
            where = self._folder.path / "splits" / safe
            self._splits[name, options, repeat] = saved_splits(
                self.data[name], options, self.study.seeds, where, repeat, write
            )
        return self._splits[name, options, repeat]

    def save_splits(self) -> None:
        for name in self.data:
            for options in self.study.split:
                self._split(name, options, 0, write=True)

    def split(self, cell: Cell, dataset: str | None = None) -> Parts:
        """The cell's parts before thinning, or another data set's under the same seed and fold."""
        return self._split(dataset or cell.dataset, cell.split, 0 if dataset else cell.repeat)[
            cell.seed, cell.fold
        ]

    def thinned(self, cell: Cell) -> Parts:
        options = cell.split
        if cell.architecture.family == "clip" and options.thin == "frames":
            options = options.model_copy(update={"thin": "clips"})
        return thin(self.data[cell.dataset], self.split(cell), cell.percent, options, cell.stream_seed)

    def tested_on(self, cell: Cell) -> list[str]:
        if not self.study.cross_test:
            return [cell.dataset]
        return [name for name, data in self.data.items() if cell.view.label in data.pixels]

    def seen_in_training(self, cell: Cell) -> np.ndarray:
        """A mask over the other data set's frames with a copy in this cell's train or validation part."""
        from ..imagesets.copies import copies_between

        key = (cell.dataset, cell.test_dataset, cell.split, cell.seed, cell.fold)
        if key not in self._copies:
            parts = self.split(cell)
            seen = np.concatenate([parts.train, parts.validation])
            self._copies[key] = copies_between(self.data[cell.dataset], seen, self.data[cell.test_dataset])
        return self._copies[key]

    @cached_property
    def _labels(self) -> dict[int, str]:
        methods = {
            id(m): m
            for c in self.cells
            for m in (c.view, c.architecture, c.balancer, c.selector, c.query)
            if m
        }
        return {identity: method.label for identity, method in methods.items()}

    @cached_property
    def _varied(self) -> list[str]:
        return training_axes(self.study)

    def axes(self, cell: Cell) -> dict[str, Any]:
        return axes_of(cell, self.study, self._varied, self._labels)

    @cached_property
    def _part_keys(self) -> dict[Any, str]:
        return {}

    def key(self, cell: Cell, *, of_search: bool = False) -> str:
        """Covers all that the cell's result depends on. A search's own key leaves out its budget."""
        study, known = self.study, self._part_keys

        def part(identity: Any, describe: Callable[[], Any]) -> str:
            # Cells share their parts, and describing each anew would take most of the time of `plan`.
            if identity not in known:
                known[identity] = content_key(describe())
            return known[identity]

        def place() -> list:
            sets = [(self.data[name], self.split(cell, name)) for name in self.tested_on(cell)]
            own = self.data[cell.dataset].pixels.get(cell.view.label)
            described = [(data.key, parts.train, parts.validation, parts.test) for data, parts in sets]
            return [
                VERSION,
                self.compute,
                study.frames,
                own,
                cell.split.model_copy(update={"pin": False}),
                described,
            ]

        def model() -> list:
            return [cell.architecture.name, cell.architecture.version, self.blueprint(cell), cell.training]

        parts: list[Any] = [
            self.axes(cell),
            part((cell.dataset, id(cell.view), id(cell.split), cell.seed, cell.fold), place),
            part((id(cell.architecture), id(cell.training)), model),
            part(id(cell.balancer), lambda: [cell.balancer, self._embeddings(cell.balancer)]),
            part(id(cell.selector), lambda: cell.selector),
        ]
        if isinstance(cell.selector, Selector):
            base = study.confidence.base_balancer
            parts.append(part("base", lambda: [base, self._embeddings(base), study.confidence.base_share]))
        if cell.query and study.active:
            parts += [cell.query, study.active.unit, [b for b in study.active.budgets if b <= cell.budget]]
        if cell.searched and study.search:
            parts.append(study.search.model_copy(update={"trials": 0}) if of_search else study.search)
        return content_key(*parts)
