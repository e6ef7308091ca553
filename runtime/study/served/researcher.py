"""The researcher's page: who is where, and what can be done about them."""

import secrets
from statistics import median_high
from typing import Any
from urllib.parse import urlencode

from aiohttp import web

from dtamer.runtime.feedback.web.stream import check_token
from dtamer.runtime.study.served.middleware import read_form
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
        return render("researcher.html", title=self._registry.results.name.rpartition("-")[0])

    async def _list(self, request: web.Request) -> web.Response:
        check_token(request, self.token)
        registry = self._registry
        rows = [await self._row(each) for each in list(registry.sessions.values())]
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
                query = {session.protocol.parameter: session.participant.id}
                link = f"./?{urlencode(query | {'invitation': session.invitation})}"
                return web.json_response({"link": link})
        raise web.HTTPBadRequest(text="The researcher can withdraw or invite.")

    async def _row(self, session: Session) -> dict[str, Any]:
        presses = await session.presses()
        latencies = [press.latency for press in presses if press.latency is not None]
        participant, part = session.participant, session.part
        process, stream = session.process, session.stream
        return {
            "number": participant.number or "",
            "id": participant.id,
            "conditions": participant.conditions,
            "part": part and " ".join(filter(None, [part.title, part.questionnaire])),
            "status": self._status(session),
            "time_left": process.state.get("time_left", "") if process else "",
            "good": sum(press.value > 0 for press in presses if not press.undone),
            "bad": sum(press.value < 0 for press in presses if not press.undone),
            "latency": median_high(latencies) if latencies else None,
            "worst_latency": max(latencies, default=None),
            "round_trip": stream.round_trip if stream and session.present else None,
            "code": "" if part else session.code,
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
