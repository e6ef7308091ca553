"""The researcher's page: who is where, and what can be done about them."""

import secrets
from typing import Any
from urllib.parse import urlencode

from aiohttp import web

from dtamer.runtime.feedback.web.stream import check_token
from dtamer.runtime.study.participants import TEACHING
from dtamer.runtime.study.served.middleware import read_form
from dtamer.runtime.study.served.pages import completion_code, id_parameter
from dtamer.runtime.study.served.registry import Registry
from dtamer.runtime.study.served.session import Session
from dtamer.runtime.study.served.templates import render


class Researcher:
    def __init__(self, registry: Registry) -> None:
        self.token, self._registry = secrets.token_urlsafe(16), registry

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/researcher", self._show),
            web.get("/roster", self._list),
            web.post("/roster", self._act),
        ]

    async def _show(self, request: web.Request) -> web.Response:
        check_token(request, self.token)
        name = self._registry.results.name.rpartition("-")[0]
        return render("researcher.html", title=name)

    async def _list(self, request: web.Request) -> web.Response:
        check_token(request, self.token)
        registry = self._registry
        rows = list(map(self._row, registry.sessions.values()))
        rows.sort(key=lambda row: (not row["number"], row["number"]))
        taken = min(len(registry.line), capacity := registry.protocol.max_participants)
        return web.json_response({"participants": rows, "taken": taken, "capacity": capacity})

    async def _act(self, request: web.Request) -> web.Response:
        """By ID, as a number goes to the next to arrive."""
        check_token(request, self.token)
        form = await read_form(request)
        if (session := self._registry.find(form.get("id", ""))) is None:
            raise web.HTTPNotFound(text="There is no such participant any more.")
        match form.get("do"):
            case "withdraw":
                await self._registry.withdraw(session, chosen=False)
                return web.json_response({})
            case "invite":
                session.invitation = secrets.token_urlsafe(16)
                query = {id_parameter(session.protocol): session.participant.id}
                link = f"./?{urlencode(query | {'invitation': session.invitation})}"
                return web.json_response({"link": link})
        raise web.HTTPBadRequest(text="The researcher can withdraw or invite.")

    def _row(self, session: Session) -> dict[str, Any]:
        participant, part = session.participant, session.part
        process, stream = session.process, session.stream
        live, tallies = process and process.tally, session.tallies
        if live and part:  # a practice's presses are shown while it lasts
            tallies = tallies | {part.order: live} if part.kind == TEACHING else {0: live}
        latest = tallies[max(tallies)] if tallies else None
        return {
            "number": participant.number or "",
            "id": participant.id,
            "conditions": participant.conditions,
            "part": part and " ".join(filter(None, [part.title, part.questionnaire])),
            "status": self._status(session),
            "time_left": process.state.get("time_left", "") if process else "",
            "good": sum(tally.good for tally in tallies.values()),
            "bad": sum(tally.bad for tally in tallies.values()),
            "latency": latest and latest.median,
            "worst_latency": latest and latest.worst,
            "round_trip": stream.round_trip if stream and session.present else None,
            "code": "" if part else completion_code(session),
            "error": session.error,
        }

    def _status(self, session: Session) -> str:
        if session.part is None:
            return "finished"
        if self._registry.place(session):
            return "waiting"
        if not session.present:
            return "away"
        return "paused" if session.process and session.process.state.get("paused") else "here"
