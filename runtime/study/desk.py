"""One participant at the researcher's own desk.

Their pages are a served study's, on loopback. The task runs in this process, with the window and
the sources that were named, and so may be a robot.
"""

import secrets
import threading
import time
import webbrowser
from contextlib import closing, suppress
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler

from dtamer.runtime.activities.defaults import Say
from dtamer.runtime.activities.teach import Sitting
from dtamer.runtime.agent.actor import Actor
from dtamer.runtime.control.clock import VirtualClock
from dtamer.runtime.control.events import Inbox
from dtamer.runtime.errors import InputError
from dtamer.runtime.feedback import open_sources
from dtamer.runtime.feedback.web.address import listen
from dtamer.runtime.feedback.web.server import running
from dtamer.runtime.feedback.web.stream import check_token
from dtamer.runtime.feedback.window import open_window
from dtamer.runtime.study.enrolment import find, hold, places_taken, read_id
from dtamer.runtime.study.parts import SAVED, perform
from dtamer.runtime.study.protocol import Protocol
from dtamer.runtime.study.served.middleware import application
from dtamer.runtime.study.served.pages import Pages
from dtamer.runtime.study.served.registry import Caller, Registry
from dtamer.runtime.study.served.server import POLL_SECONDS
from dtamer.runtime.study.served.session import Session
from dtamer.runtime.study.served.templates import notice
from dtamer.runtime.tasks import open_task

LINGER_SECONDS = 1.0  # for the last page, and its pictures
RUNNING = 200, "The task is running", "This page goes on by itself when this part is done."
STOPPED = 200, "The study has stopped", "What you have done is saved. Please tell the researcher."


class Desk(Pages):
    """Whoever has the link's token is the participant."""

    def __init__(self, registry: Registry, id: str) -> None:
        super().__init__(registry)
        self.id, self.token = id, secrets.token_urlsafe(16)
        self.declined = self.stopped = False

    def routes(self) -> list[web.RouteDef]:
        """With no live page, nothing in a browser can move a robot."""
        return [route for route in super().routes() if route.path != "/link"]

    @web.middleware
    async def guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        """While the task runs, the record is the main thread's alone."""
        if not request.match_info:  # else it is a picture
            check_token(request, self.token)
        if (session := self._registry.find(self.id)) and session.started:
            return notice(*RUNNING, follows="running")
        return notice(*STOPPED) if self.stopped and request.path == "/" else await handler(request)

    def _caller(self, request: web.Request) -> Caller:
        return self._registry.caller(self.id, self.token)

    def _claimed(self, request: web.Request, caller: Caller) -> Session | None:
        return None if caller.session else self._registry.find(self.id)

    def _namesake(self, id: str) -> str:
        return ""

    async def _join(self, request: web.Request, caller: Caller) -> None:
        if find(self._protocol, self._registry.results, self.id):
            raise web.HTTPConflict(text="This ID has begun at another desk. Tell the researcher.")
        await super()._join(request, caller)

    def _thank(self, session: Session) -> web.Response:
        return notice(200, "Thank you", self._protocol.debrief)

    async def _decline(self, request: web.Request) -> web.Response:
        self.declined = self._caller(request).session is None
        return await super()._decline(request)


def host(protocol: Protocol, results: Path, typed: str, sitting: Sitting, say: Say) -> None:
    if results.exists():
        hold(results).close()  # only to see that no server has them; several desks may
    if (known := find(protocol, results, typed)) is None:
        places_taken(protocol, results)  # only to see that there is room
    elif known.is_complete():
        say(f"Participant {known.id} has finished already.")
        return
    _check_sources(protocol, sitting)
    registry = Registry(protocol, results, [known] if known else [], say)
    desk = Desk(registry, read_id(typed))
    (app := application(registry, desk.routes())).middlewares.append(desk.guard)
    with listen("", "") as listener, running(app, listener):
        link = "http://{}:{}/?token={}".format(*listener.getsockname(), desk.token)
        say(f"For participant {desk.id}: {link}")
        if not sitting.headless:  # some browsers keep the caller until they close
            threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()
        with suppress(KeyboardInterrupt):
            _perform_parts(desk, registry, sitting)
    if (session := registry.find(desk.id)) is None:
        say("They have not taken part, or have withdrawn, and nothing of them is kept.")
    elif desk.declined:
        say(f"They did not agree to go on as {desk.id}, whose record is as it was.")
    elif session.part:
        say(SAVED)


def _perform_parts(desk: Desk, registry: Registry, sitting: Sitting) -> None:
    """Each that is started in the browser, until the last page is shown or a part is left."""
    while not (desk.declined or desk.stopped or desk.id in registry.ended):
        time.sleep(POLL_SECONDS)
        if (session := registry.find(desk.id)) and session.started and (part := session.part):
            desk.stopped = not perform(session.protocol, session.participant, part, sitting)
            session.started = ""
    time.sleep(LINGER_SECONDS)


def _check_sources(protocol: Protocol, sitting: Sitting) -> None:
    """Refuse now what would be refused only after consent, or after the games played by hand."""
    feedback, headless = sitting.feedback, sitting.headless
    if protocol.games and headless:
        raise InputError("playing by hand needs the window: drop --headless, or write games = 0")
    if protocol.games:
        with open_window(protocol.task, ", or use --serve"):
            pass
    with closing(open_task(protocol.task, 0, protocol.options)) as task:
        idle, inbox = Actor(task.spec.actions), Inbox(VirtualClock())
        with open_sources(feedback, inbox, task, idle, seed=0, until=0, headless=headless):
            pass
