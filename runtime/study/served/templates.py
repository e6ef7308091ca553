"""The pages as responses. Each holds its own script and styles, so that it is one request."""

import base64
import hashlib
import re
from typing import Any

import jinja2
from aiohttp import web
from markupsafe import Markup

from dtamer.runtime.feedback.web.content import teaching_page
from dtamer.runtime.study import markdown
from dtamer.runtime.study.enrolment import MAX_ID
from dtamer.runtime.study.questions import MAX_ANSWER
from dtamer.runtime.study.schema import DEBRIEF
from dtamer.runtime.study.served import limits

CONTENT_SECURITY = (
    "default-src 'none'; script-src 'sha256-{}'; style-src 'unsafe-inline'; base-uri 'none'; "
    "img-src 'self' data: https:; connect-src 'self' ws: wss:; form-action 'self'; "
    "frame-ancestors 'none'"
)

_templates = jinja2.Environment(
    loader=jinja2.PackageLoader(__name__, "."), autoescape=True, trim_blocks=True, auto_reload=False
)
_templates.globals.update(limits=limits, MAX_ID=MAX_ID, MAX_ANSWER=MAX_ANSWER, DEBRIEF=DEBRIEF)
_templates.filters["markdown"] = lambda *text: Markup(markdown.html(*text))


def page(content: str, title: str, text: str = "", **values: Any) -> web.Response:
    return notice(200, title, text, content=content, **values)


def notice(status: int, title: str, text: str, **values: Any) -> web.Response:
    """The title and the text, which is Markdown, and then the template that `content` names."""
    html = _templates.get_template("base.html").render(values, title=title, text=text)
    return _respond(html, status)


def live_page(**part: str) -> web.Response:
    """The phone page, with a participant's script and styles."""
    script = _templates.get_template("live.js").render(part=part)
    return _respond(teaching_page(script, _templates.get_template("live.css").render()), 200)


def _respond(html: str, status: int) -> web.Response:
    """No script runs but the page's own, which is its first."""
    script = re.findall("<script>(.*?)</script>", html, re.DOTALL)[0]
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    headers = {"Content-Security-Policy": CONTENT_SECURITY.format(digest)}
    return web.Response(text=html, status=status, content_type="text/html", headers=headers)
