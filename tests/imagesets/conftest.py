import os
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("SKEWGRID_CACHE", str(folder))
    return folder


@pytest.fixture(scope="session")
def fights_folder():
    folder = Path(os.environ.get("SKEWGRID_DATA", "")) / "surveillance-fights"
    if not folder.is_dir():
        pytest.skip("SKEWGRID_DATA does not name a folder with surveillance-fights")
    return folder
