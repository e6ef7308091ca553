"""A real `dtamer study --serve` on loopback, and people who speak to it as its pages do."""

import http.client
import itertools
import json
import re
import subprocess
import sys
import time
from contextlib import ExitStack, closing, suppress
from html import unescape
from pathlib import Path
from urllib.parse import urlencode, urlsplit

import psutil
import pytest
import websocket

PATIENCE_SECONDS = 60
# A busy test machine can silence a page for longer than the real limit.
PRELUDE = """
from dtamer.runtime.feedback.web import stream
from dtamer.runtime.study.served import limits, registry, session
vars(limits).update({!r})
stream.LOST_SECONDS, stream.GIVE_UP_SECONDS = vars(limits).get("LOST_SECONDS", 60), 60
registry.EXPIRY_SECONDS = session.RETRY_SECONDS = 0.05
import pathlib, webbrowser
webbrowser.open = pathlib.Path("opened").write_text
{}
from dtamer.cli.main import main
main()
"""


def until(condition):
    deadline = time.perf_counter() + PATIENCE_SECONDS
    while not (found := condition()):
        assert time.perf_counter() < deadline, "still waiting"
        time.sleep(0.01)
    return found


class Server:
    until = staticmethod(until)

    def __init__(self, stack):
        self.stack, self.port, self.limits = stack, 0, {"DEAF_SECONDS": 0}
        self.patch = ""  # code that the server runs first

    def start(self, study=None, flags=(), **limits):
        """With no `study`, it starts again as it was."""
        self.limits |= limits
        printed = self._launch(study, [*flags, "--serve", str(self.port)])
        self.url, self.researchers_url = re.findall(r"http://\S+", printed)
        self.port, self.token = urlsplit(self.url).port, self.researchers_url.partition("=")[2]
        return self

    def desk(self, id, study, *flags):
        """Start `study --participant`, and return the person who has its link."""
        self.url = self._launch(study, ["--participant", id, *flags], "For participant").split()[-1]
        self.port = urlsplit(self.url).port
        return self.person(token=self.url.partition("=")[2])

    def _launch(self, study, flags, last="researcher?"):
        if study is not None:
            Path("study.toml").write_text(study, "utf-8")
        prelude = PRELUDE.format(self.limits, self.patch)
        command = [sys.executable, "-c", prelude, "study", "study.toml"]
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "encoding": "utf-8"}
        self.process = subprocess.Popen([*command, *flags], **options)
        self.stack.enter_context(self.process)
        self.stack.callback(self.process.kill)
        printed = ""
        while last not in printed and (line := self.process.stdout.readline()):
            printed += line
        assert last in printed, printed
        return printed

    def stop(self, signal=None):
        """With no signal it must end by itself. Return all else that it printed."""
        if signal:
            self.process.send_signal(signal)
        said = self.process.communicate(timeout=PATIENCE_SECONDS)[0]
        assert self.process.returncode == 0 and "Traceback" not in said, said
        return said

    def workers(self):
        return psutil.Process(self.process.pid).children()

    def person(self, id=None, **query):
        return Person(self, query if id is None else {"participant": id} | query)

    def roster(self):
        """The researcher's table: each one's cells by their headings."""
        table = self.person(token=self.token).ask("researcher")[1].partition("<table>")[2]
        headings, *rows = (
            [unescape(re.sub("<.*?>", "", cell)).strip() for cell in re.split("<t[dh].*?>", row)]
            for row in table.split("<tr>")[1:]
        )
        return {row[2]: dict(zip(headings, row, strict=True)) for row in rows}

    def order(self, **form):
        return self.person(token=self.token).ask("researcher", form)

    def invite(self, id):
        return re.search(r"invitation=([\w-]+)", self.order(invite=id)[1])[1]


class Person:
    """One browser. With `tls` it goes through a proxy, at `host`."""

    def __init__(self, server, query):
        self.server, self.query, self.cookie, self.tls = server, query, "", None
        self.host, self.numbers, self.answers = f"127.0.0.1:{server.port}", itertools.count(1), {}
        self.received = ""  # all text

    @property
    def origin(self):
        return f"{'https' if self.tls else 'http'}://{self.host}"

    def ask(self, path="", form=None, **headers):
        connection = http.client.HTTPConnection(self.host, timeout=PATIENCE_SECONDS)
        if self.tls:
            connection = http.client.HTTPSConnection(self.host, context=self.tls)
        usual = {"Cookie": self.cookie, "Origin": self.origin}
        usual["Content-Type"] = "application/x-www-form-urlencoded"
        method, body = ("GET", None) if form is None else ("POST", urlencode(form))
        with closing(connection):
            connection.request(method, f"/{path}?{urlencode(self.query)}", body, usual | headers)
            response = connection.getresponse()
            self.set_cookie, text = response.getheader("Set-Cookie", ""), response.read().decode()
        self.cookie = self.set_cookie.partition(";")[0] or self.cookie
        self.received += text
        return response.status, text

    @property
    def title(self):
        return re.search("<title>(.*?)</title>", self.ask()[1])[1]

    def go_on(self, **answers):
        part = re.search('name="part" value="(.*?)"', self.ask()[1])[1]
        return self.ask("", {"part": part} | answers)

    def reach(self, title):
        while self.title != title:
            assert self.go_on()[0] == 204
        return self

    def connect(self, part="teaching", **options):
        address = f"ws{self.origin[4:]}/link?{urlencode(self.query | {'part': part})}"
        usual = {"cookie": self.cookie, "origin": self.origin, "sslopt": {"context": self.tls}}
        usual |= {"timeout": PATIENCE_SECONDS, "http_no_proxy": ["127.0.0.1", "localhost"]}
        self.socket = websocket.create_connection(address, **usual | options)
        self.server.stack.callback(self.socket.shutdown)
        self.state, self.pictures = {}, 0
        self.beat()
        return self

    def send(self, **fields):
        self.socket.send(json.dumps({"at": 1000 * time.perf_counter()} | fields))
        return fields

    def say(self, what, **more):
        return self.send(say=what, n=next(self.numbers), **more)

    def press(self, what="good"):
        return self.say(what, seen=self.state["t"], age=0)

    def beat(self):
        with suppress(ConnectionError):  # an ending may be waiting to be read
            self.send(say="beat", **{"from": 1})
        while "link" not in (changes := self._receive()):
            pass
        self.answers |= dict(changes["link"]["answers"])

    def watch(self, condition):
        """Until the condition holds of the state."""
        until(lambda: condition(self.state) or time.sleep(0.02) or self.beat())
        return self

    def play(self, seconds=0.1):
        start = self.watch(lambda state: "t" in state).state["t"]
        return self.watch(lambda state: state["t"] > start + seconds)

    def _receive(self):
        while isinstance(message := self.socket.recv(), bytes):
            self.pictures += 1
        if not message:
            raise ConnectionError("closed")
        self.received += message
        self.state |= (changes := json.loads(message))
        return changes


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with ExitStack() as stack:
        yield Server(stack)
