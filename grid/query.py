"""`skewgrid query`: one round of active learning on the user's own footage."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from joblib import cpu_count

from ..analysis.metrics import probabilities
from ..balancers.ros import RandomOverSampling
from ..imagesets.atomic import atomic
from ..imagesets.cache import cache_folder
from ..imagesets.classes import catalogue
from ..imagesets.dataset import Dataset
from ..imagesets.digits import as_folders
from ..imagesets.imageset import ImageSet, Pixels
from ..imagesets.keys import content_key, stream
from ..imagesets.load import open_catalogue, open_dataset, open_unlabelled
from ..imagesets.options import InputError, unknown
from ..imagesets.views import View
from ..imagesets.walk import find_media, is_video
from ..selectors.queries import QUERIES, Unlabelled
from ..trainers.clips import lead_frames
from ..trainers.fit import Task, fit
from ..trainers.model import Blueprint, Model
from ..trainers.options import Training
from ..trainers.rows import Rows
from ..trainers.workbench import Workbench
from .candidates import Candidates, Offer
from .destination import destination
from .machines import local_compute
from .plan import fetch_backbone
from .progress import Display
from .stages import VERSION, Balance, Embed
from .study import trainings
from .study_file import StudyFile, read_study

_NEED_NO_CLASSES = ("random", "k_center", "typiclust")
_EVERY_CLIP = 10**9


@dataclass(frozen=True)
class Queried:
    manifest: Path
    offers: list[Offer]
    """The most useful first."""
    text: str


def query(
    labelled: str | Path,
    footage: str | Path | Sequence[str | Path],
    out: str | Path | None = None,
    *,
    also: Sequence[str | Path] = (),
    positive: Sequence[str] = (),
    count: int = 20,
    rule: str = "badge",
    seed: int = 0,
    quiet: bool = False,
) -> Queried:
    """`labelled` is a data set, or a study file that gives the model too. `also` are earlier manifests."""
    if count < 1 or not 0 <= seed < 2**31:
        raise InputError(f"--count starts at 1 and --seed runs from 0 to 2³¹ − 1, got {count} and {seed}")
    if rule not in QUERIES:
        raise InputError(f"--rule: {unknown('query rule', rule, QUERIES)}")
    folder = destination(out, Path("runs") / "query")
    files = find_media(map(Path, [footage] if isinstance(footage, str | Path) else footage))
    file = _study(Path(labelled), files, QUERIES[rule].needs_votes)
    study, notes = file.study, []
    architecture, view = study.architectures[0], study.views[0]
    if QUERIES[rule].needs_votes and architecture.family != "forest":
        raise InputError(
            f"{rule} needs the votes of a forest such as hale_net, and {architecture.label} has none"
        )
    videos = [one for one in files if is_video(one.name)]
    if view.motion and not videos:
        raise InputError(f"the {view.name} view needs videos, and the footage has still images only")
    if view.motion and len(videos) < len(files):
        notes.append(
            f"{len(files) - len(videos)} images were left out, as the {view.name} view needs videos."
        )
        files = videos
    dataset = _with_rounds(as_folders(study.datasets[0], cache_folder(None)), also, positive)
    training = trainings(study.training | architecture.training)[0]
    blueprint = architecture.blueprint(partial(fetch_backbone, file), study.frames.size, training.dropout)

    with Display(quiet) as display:
        data = _open_labelled(dataset, file, view, display)
        frames = study.frames.model_copy(
            update={"size": data.pixels[view.label].open().shape[1], "clips_per_video": _EVERY_CLIP}
        )
        pool = open_unlabelled(files, frames, [view], progress=display.counter("decoding the footage"))
        if view.label not in pool.pixels:
            raise InputError(f"the {view.name} view needs videos of more than one frame")
        candidates = Candidates(pool, frames)
        taken = candidates.labelled_in(dataset)
        if taken.all():
            raise InputError(f"all {len(taken)} clips of the footage are labelled already")
        if not data.labels.any() and rule not in _NEED_NO_CLASSES:
            notes.append(f"The labels hold one class only, so k_center chose in place of {rule}.")
            rule = "k_center"
        display.say(f"Fitting {architecture.label} on {len(data.labels):,} labelled frames.")
        resources = study.resources
        if "threads" not in resources.model_fields_set:
            resources = resources.model_copy(update={"threads": cpu_count(only_physical_cores=True)})
        model = _fit(blueprint, training, data, view, seed, Workbench(local_compute(resources)))
        judged = _judge(model, view, data, pool, taken)
    order = QUERIES[rule]().choose(judged, min(count, len(judged)), stream(seed, "query"))
    offers = candidates.write(np.flatnonzero(~taken)[order].tolist(), folder)

    lines = [
        f"{len(offers)} of {len(judged):,} unlabelled clips, chosen by {rule} with {architecture.label} "
        f"on the {view.label} view. {taken.sum():,} more are labelled already.",
        *notes,
        *(f"Unreadable: {name}" for name in pool.findings["unreadable"]),
        f"Fill in `label` ({' or '.join(dict.fromkeys(data.class_names))}), and pass the manifest to the "
        "next round with --also.",
        f"\nManifest: {folder / 'manifest.csv'}\nContact sheet: {folder / 'contact-sheet.png'}",
    ]
    return Queried(folder / "manifest.csv", offers, "\n".join(lines))


def _study(labelled: Path, files: list[Path], forest: bool) -> StudyFile:
    """A bare data set gets a model with nothing to fine-tune, and the motion view where all is video."""
    if labelled.suffix.lower() in (".yaml", ".yml"):
        file = read_study(labelled)
        if len(file.study.datasets) > 1:
            raise InputError(f"{labelled} has several data sets. Give a study file with one.")
        return file
    names = [entry.name for entry in catalogue(Dataset(path=labelled), two_classes=False).entries]
    moving = all(map(is_video, names)) and all(is_video(one.name) for one in files)
    architecture: Any = {"hale_net": {"tuned": None}} if forest else "linear"
    return read_study(
        {"datasets": [labelled], "architectures": [architecture], "views": ["motion" if moving else "still"]}
    )


def _with_rounds(dataset: Dataset, also: Sequence[str | Path], positive: Sequence[str]) -> Dataset:
    named = {"positive": tuple(positive)} if positive else {}
    sources = [source.model_copy(update=named) for source in dataset.all_sources()]
    if also and not sources[0].positive and len(catalogue(dataset, two_classes=False).classes) > 1:
        # One round's labels may hold a single class, which does not say which one it is.
        named = {"positive": tuple(catalogue(dataset).classes[1].split("+"))}
    # Without a background, a round with one label would make the rest of its recordings the other class.
    own = {"layout": None, "background": "", "part": None, "max_per_class": None}
    sources += [sources[0].model_copy(update=named | own | {"path": Path(path).absolute()}) for path in also]
    return Dataset(
        **dataset.model_dump(include={"name", "sample_seed", "group_similar", "max_unreadable"}),
        sources=tuple(sources),
    )


def _open_labelled(dataset: Dataset, file: StudyFile, view: View, display: Display) -> ImageSet:
    frames, progress = file.study.frames, display.counter("decoding the labelled data")
    listed = catalogue(dataset, two_classes=False)
    if len(listed.classes) == 1:
        data = open_catalogue(listed, dataset, frames, [view], progress=progress)
    else:
        data = open_dataset(dataset, frames, [view], progress=progress)
    for warning in data.findings["warnings"]:
        display.say(warning)
    if view.label not in data.pixels:
        raise InputError(f"the {view.name} view needs videos, and {dataset.name} has still images")
    return data


def _frozen_features(blueprint: Blueprint, pixels: Pixels, bench: Workbench) -> list[np.ndarray]:
    """Kept in the cache, so that later rounds on the same footage do not compute them again."""
    found = []
    for backbone in blueprint.frozen:
        stage = Embed(pixels, backbone)
        path = cache_folder(None) / "features" / f"{content_key(VERSION, bench.compute, stage)}.npy"
        if not path.exists():
            with atomic(path) as temporary, temporary.open("wb") as file:
                np.save(file, stage.run(bench).value)
        found.append(np.load(path, mmap_mode="r"))
    return found


def _fit(
    blueprint: Blueprint, training: Training, data: ImageSet, view: View, seed: int, bench: Workbench
) -> Model:
    """On every label, oversampled. Nothing is held out, so nothing can stop the training early."""
    pixels, everything = data.pixels[view.label], np.arange(len(data.labels))
    clips = data.clips if blueprint.design and blueprint.design.hidden else None
    frames = everything if clips is None else lead_frames(everything, clips)
    rows = Rows.of(frames, data.labels[frames])
    balanced = Balance(pixels, RandomOverSampling(), rows, seed).apply() if rows.counts.all() else rows
    training = training.model_copy(update={"early_stopping": None, "plateau_patience": None})
    task = Task(blueprint, training, pixels, balanced, rows[:2], seed, clips, everything)
    return fit(task, bench, _frozen_features(blueprint, pixels, bench))[0]


def _judge(model: Model, view: View, data: ImageSet, pool: ImageSet, taken: np.ndarray) -> Unlabelled:
    """What the model makes of each clip that is not `taken`, beside the labelled clips' features."""

    def per_clip(images: ImageSet, frames: np.ndarray) -> Unlabelled:
        pixels = images.pixels[view.label]
        frozen = _frozen_features(model.blueprint, pixels, model.bench)
        scores = model.score(model.bench.source(pixels), frames, frozen, images.clips)
        features = np.concatenate([*(one[frames] for one in frozen), scores.features], 1, dtype="f4")
        clips, units = np.unique(images.clips[frames], return_inverse=True)
        none = np.zeros(len(clips), bool)
        return Unlabelled.by_unit(units, none, probabilities(scores.logits), features, scores.votes)

    free, known = (
        per_clip(pool, np.flatnonzero(~taken[pool.clips])),
        per_clip(data, np.arange(len(data.labels))),
    )
    return Unlabelled(free.probabilities, free.features, known.features, free.votes)
