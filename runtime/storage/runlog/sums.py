"""The checksum of a sitting's rows, which its `stop` event holds. SQLite keeps none of its own."""

import json
import sqlite3
import zlib

from dtamer.runtime.storage.runlog.format import STOP, Position

KEY = "checksum"


def seal(log: sqlite3.Connection, start: Position, stop: Position) -> None:
    """Sum the rows after `start` into the stop event, which is the last row at `stop`."""
    (text,) = log.execute("SELECT detail FROM events WHERE event = ?", [stop.events]).fetchone()
    detail = json.loads(text) | {KEY: {"after": start, "crc32": _crc(log, start, stop)}}
    log.execute("UPDATE events SET detail = ? WHERE event = ?", [json.dumps(detail), stop.events])


def check(log: sqlite3.Connection) -> None:
    query = "SELECT after_step, event, detail FROM events WHERE kind = ?"
    for step, event, text in log.execute(query, [STOP]).fetchall():
        sealed = json.loads(text).get(KEY)
        if sealed and sealed["crc32"] != _crc(
            log, Position(*sealed["after"]), Position(step, event)
        ):
            raise ValueError(f"the checksum of the sitting that ends at step {step} does not match")


def _crc(log: sqlite3.Connection, start: Position, stop: Position) -> int:
    crc = 0
    for query, after, last in [
        ("SELECT * FROM steps WHERE step > ? AND step <= ?", start.steps, stop.steps),
        ("SELECT * FROM events WHERE event > ? AND event < ?", start.events, stop.events),
    ]:
        for row in log.execute(query, [after, last]):
            for value in row:
                crc = zlib.crc32(value if type(value) is bytes else ascii(value).encode(), crc)
    return crc
