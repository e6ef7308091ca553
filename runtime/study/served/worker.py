"""A participant's own process: one part of theirs, through the one loop.

The server sends a job, and then what its `Feed` is told. When it asks the process to end, or dies,
the run is saved. Each report that goes back may have a JPEG with it.
"""

from concurrent.futures import ThreadPoolExecutor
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
    server, sender = Parent(heard.put), ThreadPoolExecutor(1)

    def report(news: Message, picture: Jpeg | None) -> None:
        """On another thread, so that the loop waits for neither the JPEG nor the server."""
        sender.submit(lambda: server.send(news, picture() if picture else b""))

    if (packet := heard.get()) is None:
        return
    try:
        job = Job.from_packet(packet)
        source = partial(PageSource, job, heard, report)
        job.perform(Sitting(1, [SOURCE], headless=True, source=source))
    except (InputError, OSError) as error:
        report({"error": str(error)[:1000]}, None)


if __name__ == "__main__":
    main()
