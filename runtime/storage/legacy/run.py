"""Logs of version 1, which kept no frames, and of version 2, which kept no predictions."""

import json
import sqlite3
import uuid
from typing import Any

from dtamer.runtime.specs import USUAL_RATE
from dtamer.runtime.storage.legacy.agent import upgrade_learner
from dtamer.runtime.storage.legacy.encoder import teach_by_of

SPARE_EVENTS = 10_000  # a full run of version 1 gained a stop at each try to resume it
COLUMNS = "step, t, features, chosen, applied, guided, exploring, reward, score, done"


def upgrade(settings: dict[str, Any]) -> dict[str, Any]:
    """A run's settings. Their row never changes, so a log of any version may have older ones."""
    missing = {"rate": USUAL_RATE, "idle": 0, "sensor_names": [], "task_settings": {}}
    missing |= {"options": {}, "teach_by": teach_by_of(settings["task"])}
    missing["id"] = uuid.uuid5(uuid.NAMESPACE_OID, json.dumps(settings, sort_keys=True)).hex
    if not str(name := settings.get("from", ".npz")).endswith(".npz"):
        missing["parent"] = {"path": name}
    if agent := settings["agent"]:
        settings = settings | {"agent": agent | upgrade_learner(agent["learner"], agent)}
    return settings | {key: value for key, value in missing.items() if key not in settings}


def upgrade_tables(log: sqlite3.Connection, version: int) -> None:
    """For this connection alone: the file stays as it is."""
    if version < 3:
        log.execute("PRAGMA temp_store = MEMORY")
        log.execute(f"CREATE TEMP VIEW steps AS SELECT {COLUMNS}, x'' AS predicted FROM main.steps")


def migrate(log: sqlite3.Connection) -> None:
    """Before rows are added. An empty prediction adds nothing to a sitting's checksum."""
    if log.execute("PRAGMA user_version").fetchone()[0] < 3:
        log.executescript(
            "BEGIN; ALTER TABLE steps ADD predicted BLOB NOT NULL DEFAULT x'';"
            "PRAGMA user_version = 3; COMMIT"
        )
