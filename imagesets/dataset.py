"""What a study file says about a data set, and about the frames to take from it."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from .layouts import LAYOUTS, Layout
from .options import Options, unknown


def _names(value: Any) -> Any:
    """One name or several. YAML reads a class called 1 or true as a number or a boolean."""
    listed = value if isinstance(value, list | tuple) else [] if value is None else [value]
    return [str(name) if isinstance(name, int | float) else name for name in listed]


Names = Annotated[tuple[str, ...], BeforeValidator(_names)]
Digit = Annotated[int, Field(ge=0, le=9)]


class _Files(Options):
    path: Path | None = None
    """A folder or a manifest."""
    layout: Layout | str | None = None
    """A known layout's name, `folders`, or a layout of your own. By default it is recognised."""
    positive: Names = ()
    """The class to detect, or several to merge."""
    negative: Names = ()
    """The other class, or several to merge. With both given, further classes are left out."""
    exclude: Names = ()
    """Shell patterns of files or folders to leave out, such as `*_mask.png`."""
    background: str | None = None
    """The class of the time in a recording that no row of the manifest covers."""
    max_per_class: int | None = Field(default=None, ge=1)
    """Take at most this many files of each class, drawn by `sample_seed`."""

    @model_validator(mode="before")
    @classmethod
    def _bare_path(cls, data: Any) -> Any:
        return {"path": data} if isinstance(data, str | Path) else data

    @field_validator("layout", mode="before")
    @classmethod
    def _known_layout(cls, layout: Any) -> Layout | str | None:
        if not isinstance(layout, str):
            return None if layout is None else Layout.model_validate(layout)
        if layout.lower() not in (*LAYOUTS, "folders"):
            raise ValueError(unknown("layout", layout, (*LAYOUTS, "folders")))
        return layout.lower()

    def _path_from(self, folder: Path) -> Path | None:
        return None if self.path is None else (folder / self.path.expanduser()).absolute()


class Source(_Files):
    """One of the sets that a data set is combined from. What it leaves unsaid comes from the data set."""

    part: Literal["train", "base", "pool", "validation", "test"] | None = None
    """Put the whole source into this part."""

    @model_validator(mode="after")
    def _has_path(self) -> Self:
        if self.path is None:
            raise ValueError("a source needs a path")
        return self


class Dataset(_Files):
    name: str = Field(default="", coerce_numbers_to_str=True)
    """By default the folder's or the manifest's name."""
    sources: tuple[Source, ...] = ()
    digits: tuple[Digit, Digit] | None = None
    """Two of scikit-learn's digits, in place of files. The second is positive."""
    sample_seed: int = Field(default=0, ge=0)
    group_similar: bool = True
    """Whether frames that look alike, or are numbered like a video's, fall into one group."""
    max_unreadable: float = Field(default=0.1, ge=0, le=1)
    """The share of unreadable files above which the data set is refused."""

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        if (self.path is not None) + bool(self.sources) + (self.digits is not None) != 1:
            raise ValueError("a data set needs exactly one of path, sources and digits")
        if self.digits and self.digits[0] == self.digits[1]:
            raise ValueError(f"digits must be two different digits, got {list(self.digits)}")
        if not self.name:
            # The model is frozen, and a validator may not return a copy.
            object.__setattr__(self, "name", self._default_name())
        return self

    def _default_name(self) -> str:
        if self.digits:
            return f"digits-{self.digits[0]}-{self.digits[1]}"
        paths = [part.path for part in (self, *self.sources) if part.path is not None]
        return "+".join(dict.fromkeys(map(_name_of, paths)))

    def relative_to(self, folder: Path) -> "Dataset":
        """The same data set with `~` expanded and relative paths taken from `folder`."""
        sources = tuple(one.model_copy(update={"path": one._path_from(folder)}) for one in self.sources)
        return self.model_copy(update={"path": self._path_from(folder), "sources": sources})

    def all_sources(self) -> list[Source]:
        """The sources, each complete in itself."""
        shared = {key: getattr(self, key) for key in _Files.model_fields}
        complete = []
        for source in self.sources:
            own = {key: value for key, value in source if value or value == ""}
            complete.append(Source(**{**shared, **own, "exclude": self.exclude + source.exclude}))
        return complete or [Source(**shared)]


def _name_of(path: Path) -> str:
    if path.suffix.lower() not in (".csv", ".tsv", ".txt"):
        return path.name or "data"
    return path.parent.name if path.stem.lower() == "manifest" and path.parent.name else path.stem


class Frames(Options):
    size: int = Field(default=224, ge=8, le=2048)
    """The side of the square that frames are resized to."""
    per_clip: int = Field(default=10, ge=1, le=1000)
    """Frames taken from each clip, evenly spaced."""
    clip_seconds: float = Field(default=10, ge=0.1)
    """A longer video is cut into equal clips of at most this length."""
    clips_per_video: int = Field(default=20, ge=1)
    """The most clips taken from one video, evenly spaced. Each labelled stretch gets at least one."""
    timeout: float = Field(default=120, gt=0, le=86400)
    """Seconds that a decoder may spend on an image, or on a clip beyond its running time."""
