"""The researcher's page: who is where, and what can be done about them."""

import secrets
from typing import Any
from urllib.parse import urlencode

from aiohttp import web

from dtamer.runtime.feedback.web.stream import check_token
from dtamer.runtime.study.served.middleware import read_form
from dtamer.runtime.study.served.registry import Registry
from dtamer.runtime.study.served.templates import page


class Researcher:
    def __init__(self, registry: Registry) -> None:
        self.token, self._registry = secrets.token_urlsafe(16), registry

    def routes(self) -> list[web.RouteDef]:
        return [web.get("/researcher", self._show), web.post("/researcher", self._act)]

    async def _show(self, request: web.Request, **more: Any) -> web.Response:
        check_token(request, self.token)
        registry, name = self._registry, self._registry.results.name.rpartition("-")[0]
        sessions = sorted(registry.sessions.values(), key=lambda x: x.participant.number or 10**6)
        rows = [(each, await each.tally()) for each in sessions]
        return page("researcher", name, registry=registry, rows=rows, **more)

    async def _act(self, request: web.Request) -> web.Response:
        """By ID, as a number goes to the next to arrive."""
        check_token(request, self.token)
        do, id = next(iter((await read_form(request)).items()), ("", ""))
        if session := self._registry.find(id):
            if do == "ask":
                return await self._show(request, leaving=id)
            if do == "invite":
                session.invitation = secrets.token_urlsafe(16)
                query = {session.protocol.parameter: id, "invitation": session.invitation}
                return await self._show(request, invited=id, link=f"./?{urlencode(query)}")
            if do == "withdraw":
                await self._registry.withdraw(session, chosen=False)
        raise web.HTTPSeeOther(f"researcher?token={self.token}")
