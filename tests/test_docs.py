"""The manual's examples, links and generated pages."""

import json
import re
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
import yaml

from harness import run_here
from skewgrid.grid import reference
from skewgrid.grid.cells import expand
from skewgrid.grid.study_file import DEFAULT_STUDY, parse_study
from skewgrid.trainers.backbones import Wanted, fetch

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


EXAMPLES = [
    pytest.param(text, id=f"{page.stem}-{number}")
    for page in PAGES
    if page.stem != "extending"  # test_launch.py runs that one, with its plug-ins.
    for number, text in enumerate(blocks(page, "yaml"))
    if re.search("^datasets:", text, re.MULTILINE)
]


@pytest.mark.parametrize("text", EXAMPLES)
def test_example_studies_run(text, tmp_path, monkeypatch, request):
    """At 16 px and with one tiny backbone standing in for each, so that nothing is downloaded."""
    assert expand(parse_study(text, tmp_path / "study.yaml").study)
    study = yaml.safe_load(text)
    if "digits" not in study["datasets"][0]:
        clips = request.getfixturevalue("real_fights") / "manifest.csv"
        study["datasets"] = [{"path": str(clips), "positive": "fight", "max_per_class": 40}]
    stand_in = fetch(Wanted("test_resnet", pretrained=False), 16, tmp_path)
    monkeypatch.setattr("skewgrid.grid.plan.Plan.backbone", lambda self, wanted: stand_in)
    study |= {"datasets": study["datasets"][:1], "seeds": [0], "frames": {"size": 16, "per_clip": 2}}
    table, _ = run_here(tmp_path / "out", study | {"training": {"epochs": 1, "learning_rate": 3e-3}})
    assert "finished" in set(table.status) and "failed" not in set(table.status)


def test_the_python_example_runs_as_a_script(tmp_path):
    (code,) = blocks(ROOT / "docs" / "python-api.md", "python")
    (tmp_path / "example.py").write_text(code + "print(logits.shape[1], 'logits')\n")
    done = subprocess.run(
        [sys.executable, "example.py"], cwd=tmp_path, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    assert "2 cells, 0 done" in done.stdout and "True" in done.stdout and "2 logits" in done.stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists(), target


def test_the_generated_pages_are_current():
    assert (ROOT / "docs" / "options.md").read_text() == reference.options_page()
    saved, current = json.loads((ROOT / "docs" / "study.schema.json").read_text()), reference.schema()
    for name, model in (current["$defs"] | {"": current}).items():
        assert (
            saved["$defs"].get(name, saved).get("properties", {}).keys() == model.get("properties", {}).keys()
        )


def test_the_schema_takes_the_ready_studies_and_refuses_slips():
    checker = jsonschema.Draft202012Validator(reference.schema())
    texts = [path.read_text() for path in (DEFAULT_STUDY, *ROOT.glob("studies/**/*.yaml"))]
    for text in [*texts, *(example.values[0] for example in EXAMPLES)]:
        # Editors read 1e-4 as a number, and PyYAML does not.
        checker.validate(yaml.safe_load(re.sub(r"\b(\d)e-", r"\1.0e-", text)))
    for slip in ({"seed": [0]}, {"training": {"epochs": "two"}}, {"balancers": [{"smote": {"k": 3}}]}):
        assert not checker.is_valid({"datasets": ["data"]} | slip)
