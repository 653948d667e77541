"""`skewgrid ui`: MLflow's own interface on one study, on loopback."""

import os
import sys
from pathlib import Path

from ..imagesets.options import InputError
from .database import local_database
from .folder import Folder
from .tracking import PRIVATE, served, server


def ui(path: str | Path, port: int = 5000) -> None:
    """Replaces this process with the server, so that ending the one ends the other."""
    folder = Folder(path)
    folder.manifest()
    store = server()
    if served():
        raise InputError(
            "MLFLOW_TRACKING_URI names a server, which has its own interface. Open that instead."
        )
    if not store and not folder.database.exists():
        raise InputError(f"{folder.path} has no mlflow.db. Set MLFLOW_TRACKING_URI as it was for the launch.")
    command = ["-P", "-m", "mlflow", "ui", "--no-serve-artifacts"]
    command += ["--default-artifact-root", (folder.path / "artifacts").as_uri()]
    # Without these two, MLflow starts 16 processes that take 2.5 GB.
    command += ["--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
    environment = dict(os.environ) | PRIVATE | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    # Not on the command line, where other users could read a database's password.
    environment["MLFLOW_BACKEND_STORE_URI"] = store or local_database(folder)
    print(f"MLflow: http://127.0.0.1:{port}", flush=True)
    os.execve(sys.executable, [sys.executable, *command], environment)
