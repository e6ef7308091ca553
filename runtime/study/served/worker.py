"""A participant's own process: one part of theirs, through the one loop.

Lines of JSON come on its standard input: the job, and then what source.py describes. When that
closes, as it does if the server dies, the run is saved. Each report that goes back is a line of
JSON, and then as many `bytes` of JPEG as it says.
"""

import json
import os
import sys
import threading
from contextlib import suppress
from functools import partial
from queue import SimpleQueue
from typing import IO, Any

from dtamer.runtime.activities.teach import Sitting
from dtamer.runtime.errors import InputError
from dtamer.runtime.feedback.web.content import jpeg
from dtamer.runtime.feedback.web.remote import SOURCE
from dtamer.runtime.specs import Frame
from dtamer.runtime.study.job import Job
from dtamer.runtime.study.served.source import PageSource, Report

Reports = SimpleQueue[tuple[Report, Frame | None] | None]


def main() -> None:
    down, up = _take_streams()
    heard: SimpleQueue[dict[str, Any] | None] = SimpleQueue()
    reports: Reports = SimpleQueue()
    if not (first := down.readline()).endswith(b"\n"):
        return
    threading.Thread(target=_read, args=[down, heard], daemon=True).start()
    (writer := threading.Thread(target=_write, args=[up, reports], daemon=True)).start()
    try:
        job = Job.from_json(json.loads(first))
        source = partial(PageSource, job, heard, lambda *report: reports.put(report))
        job.perform(Sitting(1, [SOURCE], headless=True, source=source))
    except (InputError, OSError) as error:
        reports.put(({"error": str(error)[:1000]}, None))
    finally:
        reports.put(None)
        writer.join(1)


def _take_streams() -> tuple[IO[bytes], IO[bytes]]:
    """A task or learner that prints, or asks, must not come between us and the server."""
    down, up = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(sys.stderr.fileno(), 1)
    return down, up


def _read(pipe: IO[bytes], heard: SimpleQueue[dict[str, Any] | None]) -> None:
    with suppress(OSError, ValueError):  # a server that dies may leave half a line
        for line in pipe:
            heard.put(json.loads(line))
    heard.put(None)


def _write(pipe: IO[bytes], reports: Reports) -> None:
    with suppress(OSError), pipe:
        while (item := reports.get()) is not None:
            report, picture = item
            data = b"" if picture is None else jpeg(picture)
            pipe.write(json.dumps(report | {"bytes": len(data)}).encode() + b"\n" + data)
            pipe.flush()


if __name__ == "__main__":
    main()
