"""Waiting on the window's first page, before there is a run or a running clock."""

from collections.abc import Sequence

from dtamer.runtime.control.events import Event, Inbox, Kind, Watcher
from dtamer.runtime.control.loop import POLL_SECONDS
from dtamer.runtime.errors import NotBegun


def wait_to_begin(inbox: Inbox, sources: Sequence[Watcher]) -> int:
    """Return the index of the way of teaching that was chosen.

    Of what came before Enter, the loop will hear only the stops and the losses. So nothing that
    was pressed early can release a robot.
    """
    kept: list[Event] = []
    while True:
        inbox.clock.nap(0.0, POLL_SECONDS)
        for source in sources:
            source.poll()
        for event in (events := iter(inbox.drain())):
            if event.kind == Kind.QUIT:
                raise NotBegun("Teaching was not begun, so nothing was written.")
            if event.kind == Kind.BEGIN:
                inbox.put_back([*kept, *events])
                return int(event.value)
            if event.kind == Kind.LOST or (event.kind == Kind.STOP and event.value):
                kept.append(event)
