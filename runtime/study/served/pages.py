"""What a participant's browser asks for. Every address is relative, and carries their ID."""

import asyncio
from itertools import count
from typing import Any
from urllib.parse import quote, urlencode

from aiohttp import web

from dtamer.runtime.errors import InputError
from dtamer.runtime.feedback.web.stream import Stream, has_token
from dtamer.runtime.study.enrolment import MAX_ID, read_id
from dtamer.runtime.study.parts import Part, introduce
from dtamer.runtime.study.questions import MAX_ANSWER, Value
from dtamer.runtime.study.served import limits
from dtamer.runtime.study.served.middleware import give_secret, limiter, read_form, secret_of
from dtamer.runtime.study.served.registry import Caller, Registry
from dtamer.runtime.study.served.session import NEXT, Session
from dtamer.runtime.study.served.templates import live_page, notice, page

PROLIFIC = "STUDY_ID", "SESSION_ID"  # which it adds to a link, and a record keeps
CONSENT, WAITING, BACK, END = "consent", "waiting", "back", "end"  # pages that are no part

# Each notice's status, title and text.
DECLINED = 200, "You have not taken part", "Nothing has been recorded. You can close this page."
WITHDRAWN = 200, "You have withdrawn", "All that was recorded of you here has been deleted."
REMOVED = 200, "The researcher has taken you out of the study", WITHDRAWN[2]
FULL = 503, "This study is full", "It takes no more participants. Nothing has been recorded."
TAKEN = (
    403,
    "This ID has begun in another browser",
    "Open your link in the browser in which you began, or ask the researcher for a new link.",
)
CLOSED = (
    403,
    "This ID has finished the study",
    "If it is yours, ask the researcher for your code, or to delete what was recorded.",
)
NO_COOKIE = "This study needs one cookie, to know you again. Allow it, and reload the page."
CROWDED = "Too many people are joining just now. Please try again in a few minutes."


class Pages:
    def __init__(self, registry: Registry) -> None:
        self._registry, self._protocol = registry, registry.protocol
        self._may_join = limiter(limits.NEWCOMERS_AN_HOUR, limits.NEWCOMERS_AN_HOUR / 3600)

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/", self._show),
            web.post("/", self._go_on),
            web.get("/here", self._answer_call),
            web.get("/turn", self._answer_call),
            web.get("/link", self._stream),
            web.get("/declined", self._decline),
            web.get("/withdraw", self._offer_withdrawal),
            web.post("/withdraw", self._withdraw),
            web.get("/{name:.+}", self._send_file),
        ]

    async def _show(self, request: web.Request) -> web.Response:
        caller, registry, secret = self._caller(request), self._registry, secret_of(request)
        # A link that is opened anew, or with another ID, may be the next person's at this browser.
        doubt = _is_opened_anew(request) or not caller.session
        for each in list(registry.sessions.values()):
            if registry.caller(each.participant.id, secret).session:
                each.doubted |= doubt
                if each is not caller.session and not each.part:
                    await each.move(None)
        if not (caller.session or self._protocol.consent or registry.find(caller.id)):
            await self._join(request, caller)  # at a desk that asks for no consent
        elif caller.session:
            await registry.seat(caller.session)
        response = await self._page(request, self._caller(request))
        if not secret:
            give_secret(request, response)
        return response

    async def _page(self, request: web.Request, caller: Caller) -> web.Response:
        registry, protocol = self._registry, self._protocol
        if claimed := self._claimed(request, caller):
            who, other = claimed.participant, self._namesake(caller.id)
            return page("back", "Welcome back", consent=protocol.consent, who=who, other=other)
        if caller.session:
            return await self._show_part(caller.session)
        if caller.browser and caller.browser in registry.withdrawn:
            registry.ended.add(caller.id)
            return self._dismiss(WITHDRAWN if registry.withdrawn[caller.browser] else REMOVED)
        if not caller.id and protocol.id_parameter:
            name, link = protocol.id_parameter, _link(request)
            return page("id", "Your ID", name=name, link=link, again=name in request.query)
        if other_session := registry.find(caller.id):
            return notice(*(TAKEN if other_session.part else CLOSED), anew=True)
        if registry.is_full:
            return self._dismiss(FULL)
        return page("part", "Consent", protocol.consent, part=CONSENT)

    async def _show_part(self, session: Session) -> web.Response:
        await session.catch_up()
        place, part, participant = self._registry.claim(session), session.part, session.participant
        if part is None:
            self._registry.ended.add(participant.id)
            return self._thank(session)
        if place or not session.dealt:
            return page("waiting", "Please wait", place=place or 1, **self._own(session, WAITING))
        if session.started == part.name:
            storage = f"dtamer {participant.browser!s:.16} {participant.began} {part.name}"
            return live_page(name=part.name, title=part.title, storage=storage)
        text, condition, own = part.text, participant.condition(part.order), self._own(session)
        if part.is_live:
            text = await asyncio.to_thread(introduce, self._protocol, participant, part)
        guidance = part.order and self._protocol.conditions[condition].guidance
        values = {"part": part.name, "live": part.is_live, "questions": part.questions}
        return page("part", part.title, text, **values, guidance=guidance, **own)

    def _own(self, session: Session, follows: str = "") -> dict[str, Any]:
        """For a page that calls until it is no longer the one that it `follows`."""
        whose = self._protocol.parameter, session.participant.id
        return {"follows": follows or _where(session), "whose": whose}

    def _thank(self, session: Session) -> web.Response:
        text, id = self._protocol.debrief, quote(session.participant.id, safe="")
        values = {"code": session.code, "redirect": self._protocol.redirect.replace("{id}", id)}
        return page("thanks", "Thank you", text, **values, **self._own(session))

    def _dismiss(self, message: tuple[int, str, str]) -> web.Response:
        """Prolific holds a place for them until they give it up there."""
        named = f"{self._protocol.id_parameter} {self._protocol.redirect}"
        return notice(*message, prolific="prolific" in named.lower())

    async def _go_on(self, request: web.Request) -> web.Response:
        """Whatever comes of it, the page then reloads. So a form that is sent twice counts once."""
        form, caller = await read_form(request), self._caller(request)
        if not caller.browser:
            raise web.HTTPForbidden(text=NO_COOKIE)
        if form.get("part") == BACK and (claimed := self._claimed(request, caller)):
            await claimed.move(caller.browser)
            claimed.note()
        elif caller.session:
            if (part := caller.session.part) and part.name == form.get("part"):
                await caller.session.go_on(part, _answers(part, form))
        elif form.get("part") == CONSENT:
            await self._join(request, caller)
        return web.Response(status=204)

    async def _join(self, request: web.Request, caller: Caller) -> None:
        registry = self._registry
        if caller.browser in registry.withdrawn or registry.find(caller.id) or registry.is_full:
            return
        waiting = len(registry.line) - self._protocol.max_participants
        if waiting >= limits.MAX_WAITING or not self._may_join(request):
            raise web.HTTPTooManyRequests(text=CROWDED)
        await registry.admit(caller.id, caller.browser, _link(request))

    async def _answer_call(self, request: web.Request) -> web.Response:
        """An open page says that it is there, and hears whether it is still the right one."""
        if (session := self._caller(request).session) is None:
            return web.json_response({"part": None})
        session.note()
        if request.path == "/turn" and (place := self._registry.claim(session)):
            return web.json_response({"part": WAITING, "place": place})
        return web.json_response({"part": _where(session)})

    async def _stream(self, request: web.Request) -> web.WebSocketResponse:
        if session := self._caller(request).session:
            await session.catch_up()
        stream = Stream(request)
        session = self._caller(request).session  # who may have been withdrawn meanwhile
        part = session and session.part
        if self._registry.closing:
            stream.end()
        elif not (session and part and part.is_live and part.name == request.query.get("part")):
            stream.end(NEXT)
        elif self._registry.claim(session):
            stream.end(WAITING)
        else:
            session.watch(stream, part)
        return await stream.converse()

    async def _decline(self, request: web.Request) -> web.Response:
        if (caller := self._caller(request)).session and not self._claimed(request, caller):
            return await self._offer_withdrawal(request)  # they have agreed since, in another tab
        return self._dismiss(DECLINED)

    async def _offer_withdrawal(self, request: web.Request) -> web.Response:
        if (session := self._caller(request).session) is None:
            raise web.HTTPFound(f"./?{urlencode([*request.query.items()])}")
        return page("withdraw", "Withdraw from the study?", follows=_where(session))

    async def _withdraw(self, request: web.Request) -> web.Response:
        await read_form(request)
        if session := self._caller(request).session:
            await self._registry.withdraw(session, chosen=True)
        return web.Response(status=204)

    async def _send_file(self, request: web.Request) -> web.FileResponse:
        if (path := self._protocol.files.get(request.match_info["name"])) is None:
            raise web.HTTPNotFound()
        return web.FileResponse(path, headers={"Content-Security-Policy": "script-src 'none'"})

    def _caller(self, request: web.Request) -> Caller:
        secret, typed = secret_of(request), request.query.get(self._protocol.parameter, "")
        if not (typed or self._protocol.id_parameter) and secret:
            typed = self._registry.guest_id(secret)
        try:
            id = read_id("" if "{{" in typed else typed)  # Prolific's placeholder, left as it was
        except InputError:
            if typed and not self._protocol.id_parameter:
                raise web.HTTPBadRequest(text="The ID in this link cannot be used.") from None
            return Caller("", "", None)
        return self._registry.caller(id, secret)

    def _claimed(self, request: web.Request, caller: Caller) -> Session | None:
        """The record in which they may go on, once they say that it is theirs and agree.

        It is that of the researcher's new link, or one that was left in this browser. A link of
        their own outlasts a silence, and shows their code again, but the next person may open it.
        """
        if session := caller.session:
            own = request.query.get(self._protocol.parameter) and "page" not in request.query
            is_theirs = (own or session.present) and not session.doubted
            return None if is_theirs or (own and not session.part) else session
        known = self._registry.find(caller.id)
        invited = known and has_token(request, "invitation", known.invitation)
        return known if invited else None

    def _namesake(self, id: str) -> str:
        """The link for one whose ID is on a record that is not theirs."""
        ids = (f"{id:.{MAX_ID - 6}} ({number})" for number in count(2))
        free = next(each for each in ids if not self._registry.find(each))
        return f"./?{urlencode({self._protocol.parameter: free})}"


def _is_opened_anew(request: web.Request) -> bool:
    """As from a link or the history, and not by one of our pages. Over HTTP, less is said."""
    is_bare = "Upgrade-Insecure-Requests" in request.headers and "Referer" not in request.headers
    return request.headers.get("Sec-Fetch-Site", "none" * is_bare) not in ("", "same-origin")


def _where(session: Session) -> str:
    return session.part.name if session.part else END


def _answers(part: Part, form: dict[str, str]) -> dict[str, Value]:
    answers = {}
    for number, (name, question) in enumerate(part.questions.items(), 1):
        try:
            answers[name] = question.read(form.get(f"q{number}", ""))
        except ValueError:
            length = f", in up to {MAX_ANSWER} letters" * (not question.options)
            raise web.HTTPBadRequest(text=f"Please answer question {number}{length}.") from None
    return answers


def _link(request: web.Request) -> dict[str, str]:
    return {key: request.query[key][:MAX_ID] for key in PROLIFIC if key in request.query}
