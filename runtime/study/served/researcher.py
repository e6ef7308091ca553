"""The researcher's page: who is where, and what can be done about them."""

import secrets
from time import monotonic
from typing import Any
from urllib.parse import urlencode

from aiohttp import web

from dtamer.runtime.study.participants import TEACHING
from dtamer.runtime.study.served.gate import read_form, render
from dtamer.runtime.study.served.guest import Guest
from dtamer.runtime.study.served.lobby import Lobby
from dtamer.runtime.study.served.pages import completion_code, id_parameter

PRESENT_SECONDS = 6.0  # a page calls every two


class Researcher:
    def __init__(self, lobby: Lobby) -> None:
        self.token, self._lobby = secrets.token_urlsafe(16), lobby

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/researcher", self._show),
            web.get("/roster", self._list),
            web.post("/roster", self._act),
        ]

    async def _show(self, request: web.Request) -> web.Response:
        self._check_token(request)
        name = self._lobby.results.name.rpartition("-")[0]
        return render("researcher.html", title=name)

    async def _list(self, request: web.Request) -> web.Response:
        self._check_token(request)
        lobby = self._lobby
        rows = sorted(map(self._row, lobby.guests.values()), key=lambda row: row["number"])
        seats = {"taken": len(lobby.seats), "seats": lobby.protocol.max_participants}
        return web.json_response({"participants": rows, **seats})

    async def _act(self, request: web.Request) -> web.Response:
        """By ID, as a number goes to the next to arrive."""
        self._check_token(request)
        form = await read_form(request)
        if (guest := self._lobby.find(form.get("id", ""))) is None:
            raise web.HTTPNotFound(text="There is no such participant any more.")
        match form.get("do"):
            case "withdraw":
                await self._lobby.withdraw(guest)
                return web.json_response({})
            case "invite":
                guest.invitation = secrets.token_urlsafe(16)
                query = {id_parameter(guest.protocol): guest.participant.id}
                link = f"./?{urlencode(query | {'invitation': guest.invitation})}"
                return web.json_response({"link": link})
        raise web.HTTPBadRequest(text="The researcher can withdraw or invite.")

    def _check_token(self, request: web.Request) -> None:
        given = request.query.get("token", "").encode(errors="replace")
        if not secrets.compare_digest(given, self.token.encode()):
            raise web.HTTPForbidden(text="Open the researcher's link that dtamer last printed.")

    def _row(self, guest: Guest) -> dict[str, Any]:
        participant, part, process, stream = (
            guest.participant,
            guest.part,
            guest.process,
            guest.stream,
        )
        live, tallies = process and process.tally, guest.tallies
        if live and part:  # a practice's presses are shown while it lasts
            tallies = tallies | {part.order: live} if part.kind == TEACHING else {0: live}
        latest = tallies[max(tallies)] if tallies else None
        heard = stream is not None and monotonic() - stream.heard_at < PRESENT_SECONDS
        return {
            "number": participant.number,
            "id": participant.id,
            "conditions": participant.conditions,
            "part": part and " ".join(filter(None, [part.title, part.questionnaire])),
            "status": self._status(guest),
            "time_left": process.state.get("time_left", "") if process else "",
            "good": sum(tally.good for tally in tallies.values()),
            "bad": sum(tally.bad for tally in tallies.values()),
            "latency": latest and latest.median,
            "worst_latency": latest and latest.worst,
            "round_trip": stream.round_trip if stream and heard else None,
            "code": "" if part else completion_code(guest),
            "error": guest.error,
        }

    def _status(self, guest: Guest) -> str:
        seen_at = max(guest.seen_at, guest.stream.heard_at if guest.stream else guest.seen_at)
        if guest.part is None:
            return "finished"
        if guest in self._lobby.seats.waiting:
            return "waiting"
        if monotonic() - seen_at > PRESENT_SECONDS:
            return "away"
        return "paused" if guest.process and guest.process.state.get("paused") else "here"
