"""What a participant's browser asks for. Every address is relative, and carries their ID.

An ID says who is meant. Only the cookie of the browser that gave consent makes one that person.
"""

import asyncio
import re
import secrets
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode

from aiohttp import web

from dtamer.runtime.errors import InputError
from dtamer.runtime.feedback.web.stream import Stream, check_origin
from dtamer.runtime.study.enrolment import MAX_ID, read_id
from dtamer.runtime.study.participants import PLAY
from dtamer.runtime.study.parts import CONSENT, LIVE, QUESTIONS, Part, introduce, left_of
from dtamer.runtime.study.protocol import Protocol
from dtamer.runtime.study.questions import MAX_ANSWER, Value
from dtamer.runtime.study.schema import DEBRIEF
from dtamer.runtime.study.served import limits
from dtamer.runtime.study.served.middleware import limiter, read_form
from dtamer.runtime.study.served.process import NEXT
from dtamer.runtime.study.served.registry import Registry, fingerprint, new_code
from dtamer.runtime.study.served.session import Session
from dtamer.runtime.study.served.templates import live_page, notice, render

COOKIE, COOKIE_SECONDS = "dtamer", 180 * 86400
USUAL_PARAMETER = "participant"
WAITING = "waiting"

# Each notice's status, title and text.
DECLINED = 200, "You have not taken part", "Nothing has been recorded. You can close this page."
WITHDRAWN = 200, "You have withdrawn", "All that was recorded of you here has been deleted."
FULL = 503, "This study is full", "It takes no more participants. Nothing has been recorded."
TAKEN = (
    403,
    "This ID has begun in another browser",
    "Open your link in the browser in which you began, or ask the researcher for a new link.",
)
NO_COOKIE = "This study needs one cookie, to know you again. Allow it, and reload the page."
CROWDED = "Too many people are joining just now. Please try again in a few minutes."


class Caller(NamedTuple):
    id: str  # empty if the link lacks one
    browser: str  # empty if it has no cookie yet
    session: Session | None  # if this browser is theirs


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
        ]

    async def _show(self, request: web.Request) -> web.Response:
        id, browser, session = self._caller(request)
        if session:
            response = await self._show_part(session)
        elif browser and browser in self._registry.withdrawn:
            response = notice(*WITHDRAWN)
        elif not id and self._protocol.id_parameter:
            response = render("id.html", name=self._protocol.id_parameter, limit=MAX_ID)
        elif self._invited(request, id):
            response = _part_page("Welcome back", "You can go on here, from where you were.")
        elif self._registry.find(id):
            response = notice(*TAKEN)
        elif self._registry.is_full:
            response = notice(*FULL)
        else:
            response = _part_page("Consent", self._protocol.consent, part=CONSENT)
        if not _secret(request):
            secure = request.headers.get("X-Forwarded-Proto") == "https"
            secret = secrets.token_hex(16)
            response.set_cookie(
                COOKIE, secret, max_age=COOKIE_SECONDS, secure=secure, httponly=True, samesite="Lax"
            )
        return response

    async def _show_part(self, session: Session) -> web.Response:
        await session.catch_up()
        self._registry.note(session)
        place, part, participant = self._registry.claim(session), session.part, session.participant
        if part is None:
            return self._thank(session)
        if place:
            return render("waiting.html", part=WAITING, place=place, enrolled=True)
        if session.started == part.name:
            storage = f"dtamer {participant.browser!s:.16} {participant.began} {part.name}"
            return live_page(name=part.name, title=part.title, storage=storage)
        values: dict[str, Any] = {"part": part.name, "enrolled": True}
        text = part.text
        if part.kind in LIVE:
            text = introduce(
                part, await asyncio.to_thread(left_of, self._protocol, participant, part)
            )
            values["controls"] = "play" if part.kind == PLAY else "teach"
            if part.order:
                rules = self._protocol.conditions[participant.condition(part.order)].rules
                values["guidance"] = rules.guidance
        elif part.kind == QUESTIONS:
            questions = self._protocol.questionnaires[part.questionnaire].questions
            values |= {"questions": list(questions.values()), "limit": MAX_ANSWER}
        return _part_page(part.title, text, **values)

    def _thank(self, session: Session) -> web.Response:
        protocol, participant = self._protocol, session.participant
        return render(
            "thanks.html",
            text=protocol.debrief,
            code=completion_code(session),
            redirect=protocol.redirect.replace("{id}", quote(participant.id, safe="")),
            at_once=protocol.debrief == DEBRIEF,  # else there is something to read first
            enrolled=True,
        )

    async def _go_on(self, request: web.Request) -> web.Response:
        """Whatever comes of it, the page then reloads. So a form that is sent twice counts once."""
        form, registry = await read_form(request), self._registry
        id, browser, session = self._caller(request)
        if not browser:
            raise web.HTTPForbidden(text=NO_COOKIE)
        if session:
            await self._take(session, form)
        elif invited := self._invited(request, id):
            await invited.move(fingerprint(_secret(request), invited.participant.id), new_code())
        elif form.get("part") == CONSENT and not (
            browser in registry.withdrawn or registry.find(id) or registry.is_full
        ):
            if registry.is_crowded or not self._may_join(request):
                raise web.HTTPTooManyRequests(text=CROWDED)
            await registry.admit(id, browser)
        return web.Response(status=204)

    async def _take(self, session: Session, form: dict[str, str]) -> None:
        if (part := session.part) is None or part.name != form.get("part"):
            return
        self._registry.note(session, moved=True)
        if part.kind in LIVE:
            session.started = part.name
        else:
            await session.finish(part, self._answers(part, form))

    def _answers(self, part: Part, form: dict[str, str]) -> dict[str, Value]:
        if part.kind != QUESTIONS:
            return {}
        answers, questions = {}, self._protocol.questionnaires[part.questionnaire].questions
        for number, (name, question) in enumerate(questions.items(), 1):
            try:
                answers[name] = question.read(form.get(f"q{number}", ""))
            except ValueError:
                length = f", in up to {MAX_ANSWER} letters" * (not question.options)
                raise web.HTTPBadRequest(text=f"Please answer question {number}{length}.") from None
        return answers

    async def _answer_call(self, request: web.Request) -> web.Response:
        """An open page says that it is there, and hears whether it is still the right one."""
        if (session := self._caller(request).session) is None:
            return web.json_response({"part": None})
        self._registry.note(session)
        if request.path == "/turn" and (place := self._registry.claim(session)):
            return web.json_response({"part": WAITING, "place": place})
        return web.json_response({"part": session.part and session.part.name})

    async def _stream(self, request: web.Request) -> web.WebSocketResponse:
        check_origin(request)
        if session := self._caller(request).session:
            await session.catch_up()
        stream = Stream(request)
        session = self._caller(request).session  # who may have been withdrawn meanwhile
        part = session and session.part
        if self._registry.closing:
            stream.end()
        elif not (
            session and part and part.kind in LIVE and part.name == request.query.get("part")
        ):
            stream.end(NEXT)
        elif self._registry.claim(session):
            stream.end(WAITING)
        else:
            session.watch(stream, part)
        return await stream.converse()

    async def _decline(self, request: web.Request) -> web.Response:
        if self._caller(request).session:  # they have agreed since, in another tab
            return await self._offer_withdrawal(request)
        return notice(*DECLINED)

    async def _offer_withdrawal(self, request: web.Request) -> web.Response:
        if self._caller(request).session is None:
            raise web.HTTPFound(f"./?{urlencode([*request.query.items()])}")
        return render("withdraw.html")

    async def _withdraw(self, request: web.Request) -> web.Response:
        await read_form(request)
        if session := self._caller(request).session:
            await self._registry.withdraw(session)
        return web.Response(status=204)

    def _caller(self, request: web.Request) -> Caller:
        secret, typed = _secret(request), request.query.get(id_parameter(self._protocol), "")
        if not (typed or self._protocol.id_parameter) and secret:
            typed = f"guest-{fingerprint(secret, ''):.10}"
        try:
            id = read_id("" if "{{" in typed else typed)  # Prolific's placeholder, left as it was
        except InputError:
            if typed and not self._protocol.id_parameter:
                raise web.HTTPBadRequest(text="The ID in this link cannot be used.") from None
            return Caller("", "", None)
        known = self._registry.find(id)
        browser = secret and fingerprint(secret, known.participant.id if known else id)
        theirs = (
            known and browser and secrets.compare_digest(browser, str(known.participant.browser))
        )
        return Caller(id, browser, known if theirs else None)

    def _invited(self, request: web.Request, id: str) -> Session | None:
        session, given = self._registry.find(id), request.query.get("invitation", "")
        if session and session.invitation and given.isascii():
            return session if secrets.compare_digest(given, session.invitation) else None
        return None


def id_parameter(protocol: Protocol) -> str:
    return protocol.id_parameter or USUAL_PARAMETER


def completion_code(session: Session) -> str:
    """With neither a code nor a redirect in the file, each participant has a code of their own."""
    own = "" if session.protocol.redirect else session.participant.code
    return session.protocol.completion_code or own or ""


def _part_page(title: str, text: str, **values: Any) -> web.Response:
    return render("part.html", title=title, text=text, **values)


def _secret(request: web.Request) -> str:
    secret = request.cookies.get(COOKIE, "")
    return secret if re.fullmatch("[0-9a-f]{32}", secret) else ""
