"""A participant's own process: one part of theirs, through the one loop.

The server sends a job, and then what its `Feed` is told. When it asks the process to
end, or dies, the run is saved. Each report that goes back may have a JPEG with it.
"""

import threading
from functools import partial
from queue import SimpleQueue

from dtamer.runtime.activities.teach import Sitting
from dtamer.runtime.child import Message, Packet, Parent
from dtamer.runtime.errors import InputError
from dtamer.runtime.feedback.web.link import Jpeg
from dtamer.runtime.feedback.web.remote import SOURCE
from dtamer.runtime.study.job import Job
from dtamer.runtime.study.served.source import PageSource


def main() -> None:
    heard: SimpleQueue[Packet | None] = SimpleQueue()
    reports: SimpleQueue[tuple[Message, Jpeg | None] | None] = SimpleQueue()

    def send_reports() -> None:
        """On a thread of its own, so that the loop waits for neither the JPEG nor the server."""
        for report, picture in iter(reports.get, None):
            server.send(report, picture() if picture else b"")

    server = Parent(heard.put)
    if (packet := heard.get()) is None:
        return
    (sender := threading.Thread(target=send_reports, daemon=True)).start()
    try:
        job = Job.from_packet(packet)
        source = partial(PageSource, job, heard, lambda *report: reports.put(report))
        job.perform(Sitting(1, [SOURCE], headless=True, source=source))
    except (InputError, OSError) as error:
        reports.put(({"error": str(error)[:1000]}, None))
    finally:
        reports.put(None)
        sender.join(1)


if __name__ == "__main__":
    main()
