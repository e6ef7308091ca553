"""What a participant's browser asks for. Every address is relative, and carries their ID.

An ID says who is meant. Only the cookie of the browser that gave consent makes one that person.
"""

import asyncio
import json
import re
import secrets
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode

from aiohttp import web

from dtamer.runtime.errors import InputError
from dtamer.runtime.feedback.web.content import assemble, teaching_page
from dtamer.runtime.feedback.web.server import MAX_MESSAGE_BYTES, check_origin
from dtamer.runtime.study.enrolment import MAX_ID, read_id
from dtamer.runtime.study.participants import PLAY
from dtamer.runtime.study.parts import CONSENT, LIVE, QUESTIONS, Part, introduce, left_of
from dtamer.runtime.study.protocol import DEBRIEF, Protocol
from dtamer.runtime.study.questions import MAX_ANSWER, Value
from dtamer.runtime.study.served import limits
from dtamer.runtime.study.served.gate import limiter, page, read_form, render
from dtamer.runtime.study.served.guest import Guest
from dtamer.runtime.study.served.lobby import Lobby, fingerprint, new_code
from dtamer.runtime.study.served.stream import NEXT, Stream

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
BROKEN = (
    500,
    "Something went wrong on our side",
    "What you have done so far is saved. Reload this page, and if that fails, tell the researcher.",
)
NO_COOKIE = "This study needs one cookie, to know you again. Allow it, and reload the page."
CROWDED = "Too many people are joining just now. Please try again in a few minutes."


class Caller(NamedTuple):
    id: str  # empty if the link lacks one
    browser: str  # empty if it has no cookie yet
    guest: Guest | None  # if this browser is theirs


class Pages:
    def __init__(self, lobby: Lobby) -> None:
        self._lobby, self._protocol = lobby, lobby.protocol
        self._may_join = limiter(limits.NEWCOMERS_AN_HOUR, limits.NEWCOMERS_AN_HOUR / 3600)
        self._live = teaching_page(*(assemble(__package__, f"live.{end}") for end in ("js", "css")))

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
        id, browser, guest = self._caller(request)
        if guest:
            response = await self._show_part(guest)
        elif browser and browser in self._lobby.withdrawn:
            response = notice(*WITHDRAWN)
        elif not id and self._protocol.id_parameter:
            response = render("id.html", name=self._protocol.id_parameter, limit=MAX_ID)
        elif self._invited(request, id):
            response = _part_page("Welcome back", "You can go on here, from where you were.")
        elif self._lobby.find(id):
            response = notice(*TAKEN)
        elif self._lobby.is_full:
            response = notice(*FULL)
        else:
            response = _part_page("Consent", self._protocol.consent, part=CONSENT)
        if not _secret(request):
            secure = request.headers.get("X-Forwarded-Proto") == "https"
            options: dict[str, Any] = {"max_age": COOKIE_SECONDS, "samesite": "Lax"}
            response.set_cookie(
                COOKIE, secrets.token_hex(16), httponly=True, secure=secure, **options
            )
        return response

    async def _show_part(self, guest: Guest) -> web.Response:
        await guest.catch_up()
        self._lobby.note(guest)
        place, part, participant = self._lobby.claim(guest), guest.part, guest.participant
        if part is None:
            return self._thank(guest)
        if place:
            return render("waiting.html", part=WAITING, place=place, enrolled=True)
        if guest.started == part.name:
            shelf = f"dtamer {participant.browser!s:.16} {participant.began} {part.name}"
            about = {"name": part.name, "title": part.title, "shelf": shelf}
            return page(self._live.replace("/* the part */ null", json.dumps(about)))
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

    def _thank(self, guest: Guest) -> web.Response:
        protocol, participant = self._protocol, guest.participant
        return render(
            "thanks.html",
            text=protocol.debrief,
            code=completion_code(guest),
            redirect=protocol.redirect.replace("{id}", quote(participant.id, safe="")),
            at_once=protocol.debrief == DEBRIEF,  # else there is something to read first
            enrolled=True,
        )

    async def _go_on(self, request: web.Request) -> web.Response:
        """Whatever comes of it, the page then reloads. So a form that is sent twice counts once."""
        form, lobby = await read_form(request), self._lobby
        id, browser, guest = self._caller(request)
        if not browser:
            raise web.HTTPForbidden(text=NO_COOKIE)
        if guest:
            await self._take(guest, form)
        elif invited := self._invited(request, id):
            await invited.move(fingerprint(_secret(request), invited.participant.id), new_code())
        elif form.get("part") == CONSENT and not (
            browser in lobby.withdrawn or lobby.find(id) or lobby.is_full
        ):
            if lobby.is_crowded or not self._may_join(request):
                raise web.HTTPTooManyRequests(text=CROWDED)
            await lobby.admit(id, browser)
        return web.Response(status=204)

    async def _take(self, guest: Guest, form: dict[str, str]) -> None:
        if (part := guest.part) is None or part.name != form.get("part"):
            return
        self._lobby.note(guest, moved=True)
        if part.kind in LIVE:
            guest.started = part.name
        else:
            await guest.finish(part, self._answers(part, form))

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
        if (guest := self._caller(request).guest) is None:
            return web.json_response({"part": None})
        self._lobby.note(guest)
        if request.path == "/turn" and (place := self._lobby.claim(guest)):
            return web.json_response({"part": WAITING, "place": place})
        return web.json_response({"part": guest.part and guest.part.name})

    async def _stream(self, request: web.Request) -> web.WebSocketResponse:
        check_origin(request)
        if guest := self._caller(request).guest:
            await guest.catch_up()
        stream = await Stream.accept(request, MAX_MESSAGE_BYTES)
        guest = self._caller(request).guest  # who may have been withdrawn meanwhile
        part = guest and guest.part
        if self._lobby.closing:
            stream.end()
        elif not (guest and part and part.kind in LIVE and part.name == request.query.get("part")):
            stream.end(NEXT)
        elif self._lobby.claim(guest):
            stream.end(WAITING)
        else:
            guest.watch(stream, part)
        return await stream.converse()

    async def _decline(self, request: web.Request) -> web.Response:
        if self._caller(request).guest:  # they have agreed since, in another tab
            return await self._offer_withdrawal(request)
        return notice(*DECLINED)

    async def _offer_withdrawal(self, request: web.Request) -> web.Response:
        if self._caller(request).guest is None:
            raise web.HTTPFound(f"./?{urlencode([*request.query.items()])}")
        return render("withdraw.html")

    async def _withdraw(self, request: web.Request) -> web.Response:
        await read_form(request)
        if guest := self._caller(request).guest:
            await self._lobby.withdraw(guest)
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
        known = self._lobby.find(id)
        browser = secret and fingerprint(secret, known.participant.id if known else id)
        theirs = (
            known and browser and secrets.compare_digest(browser, str(known.participant.browser))
        )
        return Caller(id, browser, known if theirs else None)

    def _invited(self, request: web.Request, id: str) -> Guest | None:
        guest, given = self._lobby.find(id), request.query.get("invitation", "")
        if guest and guest.invitation and given.isascii():
            return guest if secrets.compare_digest(given, guest.invitation) else None
        return None


def id_parameter(protocol: Protocol) -> str:
    return protocol.id_parameter or USUAL_PARAMETER


def completion_code(guest: Guest) -> str:
    """With neither a code nor a redirect in the file, each participant has a code of their own."""
    own = "" if guest.protocol.redirect else guest.participant.code
    return guest.protocol.completion_code or own or ""


def notice(status: int, title: str, text: str) -> web.Response:
    return render("base.html", status, title=title, text=text)


def _part_page(title: str, text: str, **values: Any) -> web.Response:
    return render("part.html", title=title, text=text, **values)


def _secret(request: web.Request) -> str:
    secret = request.cookies.get(COOKIE, "")
    return secret if re.fullmatch("[0-9a-f]{32}", secret) else ""
