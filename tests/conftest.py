import os
from pathlib import Path

import pytest

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
for name in ("MLFLOW_TRACKING_URI", "RAY_ADDRESS"):
    os.environ.pop(name, None)


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    os.environ["SKEWGRID_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def real_fights():
    folder = Path(os.environ.get("SKEWGRID_DATA", "")) / "surveillance-fights"
    if not folder.is_dir():
        pytest.skip("SKEWGRID_DATA does not name a folder with surveillance-fights")
    return folder
