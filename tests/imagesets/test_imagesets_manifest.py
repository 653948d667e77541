import math

import pytest
from made_footage import touch

from skewgrid.imagesets.classes import catalogue
from skewgrid.imagesets.dataset import Dataset
from skewgrid.imagesets.entries import Span
from skewgrid.imagesets.options import InputError

PLAIN = "path,label,group\nclips/a é.mp4,fight,one\nclips/b.mp4,calm,two\n"


def read(folder, text, encoding="utf-8", **options):
    touch(folder, "clips/a é.mp4", "clips/b.mp4")
    (folder / "list.csv").write_bytes(text.encode(encoding))
    return catalogue(Dataset(path=folder / "list.csv", **{"positive": "fight", **options}))


@pytest.mark.parametrize(
    "text",
    [
        PLAIN.replace(",", ";"),
        PLAIN.replace(",", "\t"),
        PLAIN.replace(",", " , "),
        PLAIN.replace("\n", "\r\n\r\n"),
        PLAIN.replace("\n", "\r"),
        PLAIN.replace("\n", ",,\n") + ",,,,\n",
        PLAIN.replace("/", "\\"),
        PLAIN.replace("clips", "./clips"),
        PLAIN.replace("é", "e\u0301"),
        PLAIN.upper(),
        "\ufeff" + PLAIN,
        "sep=,\nOur clips\n\n" + PLAIN,
        '"","Group","Label","Path"\n0,"one","fight","clips/a é.mp4"\n1,"two","calm","clips/b.mp4"',
    ],
)
def test_ways_of_saving_give_the_same_entries(tmp_path, text):
    found = [(one.location, one.label.lower(), one.group) for one in read(tmp_path, text).entries]
    assert found == [
        (f"{tmp_path}/clips/a é.mp4", "fight", "one"),
        (f"{tmp_path}/clips/b.mp4", "calm", "two"),
    ]


def test_incidents_alone_make_the_rest_background(tmp_path):
    found = read(tmp_path, "path;label;start;end\nclips/b.mp4;fight;1,5;0:01:15\nclips/b.mp4;fight;100;\n")
    (entry,) = found.entries
    assert found.classes == ("background", "fight")
    assert (entry.label, entry.spans) == (
        "background",
        (Span("fight", 1.5, 75), Span("fight", 100, math.inf)),
    )


def test_a_row_without_a_label_is_left_out_and_named(tmp_path):
    found = read(tmp_path, PLAIN + "clips/c.mp4,,\n")
    assert len(found.entries) == 2
    assert "line 4" in found.warnings[0]


def test_a_folder_is_read_by_its_manifest_unless_told_otherwise(tmp_path):
    touch(tmp_path, "0/a.png", "1/b.png", "1/c.png")
    (tmp_path / "manifest.csv").write_text("path,label\n0/a.png,1.0\n1/b.png,0\n")
    found = catalogue(Dataset(path=tmp_path))
    assert [found.classes.index(one.label) for one in found.entries] == [1, 0]
    assert "1/c.png" in found.warnings[0]
    assert len(catalogue(Dataset(path=tmp_path, layout="folders")).entries) == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "needs a header"),
        ("file,class\nb.mp4,fight", "needs a header"),
        ("path,label,label\n", "occurs twice"),
        ("path,label,grup\nb.mp4,fight,1", 'Did you mean "group"'),
        ("path,label\n", "no row"),
        ("path,label\n,fight", "line 2: the path is empty"),
        ("path,label\na,b.mp4,fight", "line 2: more cells"),
        ('path,label\n"b.mp4,fight\nc.mp4,calm', "unexpected end"),
        ("path,label,split\nb.mp4,fight,tset", 'line 2: .* Did you mean "test"'),
        ("path,label,start,end\nb.mp4,fight,5,5", "end must be after start"),
        ("path,label,start,end\nb.mp4,fight,-1,5", "written in seconds"),
        ("path;label;start;end\nb.mp4;fight;1,200;", "thousands or decimals"),
        ("path,label,start,end\nb.png,fight,1,5", "are for videos"),
        ("path,label,start,end\nb.mp4,fight,1,5\nb.mp4,calm,4,9", "line 3: .* overlaps"),
        ("path,label,split,start\nb.mp4,fight,test,1\nb.mp4,fight,train,4", "the same split"),
    ],
)
def test_mistakes_are_named_with_their_line(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


def test_another_encoding_is_named(tmp_path):
    with pytest.raises(InputError, match="not UTF-8"):
        read(tmp_path, PLAIN, "cp1252")
