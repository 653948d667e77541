"""A study folder's own MLflow database."""

import shutil
import sqlite3
import tempfile
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

from ..imagesets.atomic import atomic
from ..imagesets.cache import cache_folder
from .folder import Folder, sqlite_url


def local_database(folder: Folder) -> str:
    """The folder's own database, made if need be, with its artifact paths following the folder."""
    if not folder.database.exists():
        with atomic(folder.database) as partial:
            shutil.copyfile(_empty_database(), partial)
    root = (folder.path / "artifacts").as_uri()
    with closing(sqlite3.connect(folder.database, timeout=60)) as database, database:
        (before,) = database.execute(
            "SELECT artifact_location FROM experiments WHERE experiment_id = 0"
        ).fetchone()
        if (before := before.removesuffix("/0")) != root:
            for table, column in (("experiments", "artifact_location"), ("runs", "artifact_uri")):
                moved = f"? || substr({column}, length(?) + 1)"
                database.execute(
                    f"UPDATE {table} SET {column} = {moved} WHERE instr({column}, ?) = 1",
                    (root, before, before),
                )
    return sqlite_url(folder.database)


def _empty_database() -> Path:
    """MLflow's migrations take seconds and cannot be interrupted, so they run once, aside."""
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    path = cache_folder(None) / f"mlflow-{version('mlflow')}.db"
    if not path.exists():
        with atomic(path) as partial, tempfile.TemporaryDirectory() as artifacts:
            SqlAlchemyStore(sqlite_url(partial), artifacts).engine.dispose()
    return path
