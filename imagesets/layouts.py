"""Where a tree of files keeps its labels, groups and official split."""

import re
from collections.abc import Sequence
from typing import Literal, Self

from pydantic import Field, model_validator

from .options import Options


class Layout(Options):
    pattern: str
    """A regular expression, searched in each file's relative path in any letter case. The named group
    `label` gives the class; `group` and `split` are optional. Files that do not match are left out."""
    group: str | None = None
    """A template over the named groups, such as `{label}-{scene}`, in place of the group `group`."""
    rename: dict[str, str] = Field(default_factory=dict)
    """Class names as matched, to class names as reported."""
    exclude: tuple[str, ...] = ()
    positive: tuple[str, ...] = ()
    negative: tuple[str, ...] = ()
    test_list: str | None = None
    """The name of a text file, anywhere in the tree, that names one test file a line."""
    annotations: Literal["frame_flags", "frame_ranges"] | None = None
    """`frame_flags`: `<stem>.csv` holds a 0 or a 1 for each frame. `frame_ranges`: a text file with
    "annotation" in its name has lines of video, class and pairs of frame numbers."""
    background: str = "normal"
    """The class of the frames that `annotations` do not mark."""

    @model_validator(mode="after")
    def _usable(self) -> Self:
        try:
            named = re.compile(self.pattern).groupindex
        except re.error as error:
            raise ValueError(f"the pattern is not a regular expression: {error}") from error
        if "label" not in named:
            raise ValueError("the pattern needs a group named label, such as (?P<label>[^/]+)")
        try:
            (self.group or "").format_map(named)
        except (KeyError, IndexError, ValueError) as error:
            raise ValueError(f"group may only use the pattern's named groups, got {self.group!r}") from error
        return self


_FOLDER = r"(?:^|/)"
_SUFFIX = r"\.\w+$"
_CRIMES = (
    *("Abuse", "Arrest", "Arson", "Assault", "Burglary", "Explosion", "Fighting", "RoadAccidents"),
    *("Robbery", "Shooting", "Shoplifting", "Stealing", "Vandalism"),
)

LAYOUTS: dict[str, Layout] = {
    "airtlab": Layout(
        pattern=rf"{_FOLDER}(?P<label>(?:non-)?violent)/cam\d/(?P<scene>[^/]+){_SUFFIX}",
        group="{label}/{scene}",
        positive=("violent",),
    ),
    "rwf2000": Layout(
        pattern=rf"{_FOLDER}(?P<split>train|val)/(?:(?:train|val)_)?(?P<label>(?:non)?fight)/"
        rf"(?P<group>[^/]+?)(?:_\d+)?{_SUFFIX}",
        positive=("Fight",),
    ),
    "rlvs": Layout(pattern=rf"{_FOLDER}(?P<label>(?:non)?violence)/[^/]+$", positive=("Violence",)),
    "ubi_fights": Layout(
        pattern=rf"{_FOLDER}(?P<label>fight|normal)/(?P<group>[^/]+){_SUFFIX}",
        positive=("fight",),
        test_list="test_videos.csv",
        annotations="frame_flags",
    ),
    "ucf_crime": Layout(
        pattern=rf"(?:{_FOLDER}(?P<split>train|test)/[^/]+)?{_FOLDER}"
        rf"(?P<group>(?P<label>{'|'.join(_CRIMES)}|Normal)(?:_Videos_?)?\d+)_x264(?:_\d+)?{_SUFFIX}",
        negative=("Normal",),
        test_list="Anomaly_Test.txt",
        annotations="frame_ranges",
        background="Normal",
    ),
    "scvd": Layout(
        pattern=rf"{_FOLDER}(?P<split>train|test)/(?P<label>normal|violence|weaponized)/[^/]+$",
        exclude=("SCVD_converted_sec_split",),
        negative=("Normal",),
    ),
    "hockey": Layout(
        pattern=rf"{_FOLDER}(?P<label>fi|no)\d[^/]*$",
        rename={"fi": "fight", "no": "no fight"},
        positive=("fight",),
    ),
    "movies": Layout(pattern=rf"{_FOLDER}(?P<label>(?:no)?fights)/[^/]+$", positive=("fights",)),
    "violent_flows": Layout(
        pattern=rf"{_FOLDER}(?P<label>(?:non)?violence)/(?:[^/]*__(?=[\w-]{{11}}\.))?(?P<group>[^/]+){_SUFFIX}",
        positive=("Violence",),
    ),
}

# Narrower than the patterns, so that a user's own class folders are not taken for a known set.
_TELLTALES = {
    "airtlab": rf"{_FOLDER}(?:non-)?violent/cam[12]/\d+\.mp4$",
    "rwf2000": rf"{_FOLDER}(?:train|val)/(?:(?:Train|Val)_)?(?:Non)?Fight/[^/]{{8,}}_\d+\.avi$",
    "rlvs": rf"{_FOLDER}(?:Violence/V|NonViolence/NV)_\d+\.(?:mp4|avi)$",
    "ubi_fights": rf"{_FOLDER}(?:fight/F|normal/N)(?:_\d+){{5}}\.mp4$",
    "ucf_crime": rf"{_FOLDER}(?:{'|'.join(_CRIMES)}|Normal_Videos_?)\d+_x264(?:\.mp4|_\d+\.png)$",
    "scvd": rf"{_FOLDER}SCVD_converted(?:_sec_split)?/(?:Train|Test)/",
    "hockey": rf"{_FOLDER}(?:fi|no)\d+_xvid\.avi$",
    "movies": rf"{_FOLDER}Peliculas/(?:fights|noFights)/",
    "violent_flows": rf"{_FOLDER}[1-5]/(?:Non)?Violence/[^/]*__[^/]*\.avi$",
}


def recognise(names: Sequence[str]) -> str | None:
    """The known layout whose telltale names most of these files bear."""
    sample = names[:: max(1, len(names) // 200)]
    for layout, telltale in _TELLTALES.items():
        if sum(re.search(telltale, name) is not None for name in sample) > len(sample) / 2:
            return layout
    return None
