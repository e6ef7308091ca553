"""Serve Catch to more and more scripted clients, until steps come late. The machine should be idle.

    python benchmarks/serving.py

The clients run here too, and speak as the page does. They arrive one a second, take every picture,
and press once a second. A step is on time within 25 ms of when it was due; a dropped one is not.
"All in" is while all of them teach, and "arriving" is before that, while processes are starting.
"""

import argparse
import asyncio
import json
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from itertools import count
from pathlib import Path
from typing import Any

import aiohttp
import numpy as np
import psutil

from dtamer.runtime.storage.runlog import Run
from dtamer.runtime.study.participants import read_participants

SERVE = [sys.executable, "-c", "from dtamer.cli.main import main; main()"]
SERVE += ["study", "study.toml", "--serve", "0"]
STUDY = 'task = "dtamer/Catch-v0"\ngames = 0\npractice_minutes = 0\nmax_participants = {}\n'
LIVE = {"part": "teaching", "ahead": ""}
ON_TIME_SECONDS, ENOUGH = 0.025, 0.99
ARRIVAL_SECONDS, PRESS_SECONDS, PATIENCE_SECONDS = 1.0, 1.0, 120.0
COLUMNS = [
    *("At once", "On time, all in", "On time, arriving", "99th percentile (ms)"),
    *("Pictures a second", "Press latency, 99th (ms)", "Own memory each (MB)"),
    *("Resident each (MB)", "Server (MB)", "Down each (kB/s)", "Up each (kB/s)", "Cores used"),
]


class Client:
    def __init__(self, url: str, number: int) -> None:
        self.url, self.number, self.id = url, number, f"P{number}"
        self.t = 0.0  # the run's clock, as last heard
        self.pictures = self.down = self.up = 0

    def counters(self) -> list[float]:
        return [self.t, self.pictures, self.down, self.up]

    async def take_part(self) -> None:
        await asyncio.sleep(self.number * ARRIVAL_SECONDS)
        # Each stands for an address of its own, as a proxy would report it.
        headers = {"Origin": self.url.rstrip("/"), "X-Forwarded-For": f"192.0.2.{self.number}"}
        jar, query = aiohttp.CookieJar(unsafe=True), {"participant": self.id}
        async with aiohttp.ClientSession(
            self.url, headers=headers, cookie_jar=jar, raise_for_status=True
        ) as browser:
            await browser.get("/", params=query)
            for part in ("consent", "welcome", "teaching"):
                await browser.post("/", params=query, data={"part": part})
            async with browser.ws_connect("/link", params=query | LIVE) as link:
                await self._teach(link)

    async def _teach(self, link: Any) -> None:
        rng, numbers, unanswered = random.Random(self.number), count(1), {0}
        press_at, seen_at = 0.0, time.perf_counter()

        async def say(**fields: Any) -> None:
            text = json.dumps(fields | {"at": 1000 * time.perf_counter()})
            self.up += len(text)
            await link.send_str(text)

        async def beat(after: float) -> None:
            await asyncio.sleep(after)
            await say(say="beat", **{"from": max(unanswered)})

        async with asyncio.TaskGroup() as beats:
            beats.create_task(beat(0))
            async for message in link:
                self.down += len(message.data)
                if isinstance(message.data, bytes):
                    self.pictures += 1
                    continue
                if "t" in (state := json.loads(message.data)):
                    self.t, seen_at = state["t"], time.perf_counter()
                if "link" in state:
                    beats.create_task(beat(state["link"]["beat_ms"] / 1000))
                if self.t > press_at:
                    press_at, age = (
                        self.t + rng.uniform(0, 2 * PRESS_SECONDS),
                        time.perf_counter() - seen_at,
                    )
                    unanswered = {number := next(numbers)}
                    await say(
                        say=rng.choice(["good", "bad"]), n=number, seen=self.t, age=1000 * age
                    )


async def load(url: str, server: psutil.Process, clients: int, seconds: float) -> dict[str, Any]:
    everyone = [Client(url, number) for number in range(clients)]
    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(client.take_part()) for client in everyone]
        async with asyncio.timeout(clients * ARRIVAL_SECONDS + PATIENCE_SECONDS):
            while min(client.t for client in everyone) < 1:
                await asyncio.sleep(0.1)
        processes = [server, *server.children()]

        def read() -> tuple[np.ndarray, float]:
            used = sum(sum(process.cpu_times()[:2]) for process in processes)
            return np.array([client.counters() for client in everyone]), used

        first, used_before = read()
        await asyncio.sleep(seconds)
        last, used = read()
        memory = [process.memory_full_info() for process in processes]
        for task in tasks:
            task.cancel()
    return {
        "spans": {c.id: (a[0], b[0]) for c, a, b in zip(everyone, first, last, strict=True)},
        "rates": (last - first).mean(0)[1:] / seconds,
        "memory": [*np.mean([(each.uss, each.rss) for each in memory[1:]], 0), memory[0].rss],
        "cores": (used - used_before) / seconds,
    }


def lateness(run: Run, start: float, end: float) -> np.ndarray:
    """From each moment at which a step was due, until the next step. Catch's are on one grid."""
    times, period = np.array([row.t for _, row in run.steps()]), 1 / run.settings["rate"]
    due = period * np.arange(np.ceil(start / period), np.floor(min(end, times[-1]) / period))
    return times[np.searchsorted(times, due - 1e-6)] - due


def measure(clients: int, seconds: float) -> tuple[float, list[str]]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "study.toml").write_text(STUDY.format(clients))
        with subprocess.Popen(SERVE, cwd=folder, stdout=subprocess.PIPE, text=True) as server:
            try:
                url = re.findall(r"http://\S+", server.stdout.readline())[0]
                found = asyncio.run(load(url, psutil.Process(server.pid), clients, seconds))
            finally:
                server.terminate()
                server.communicate()
        steady, arriving, latencies = [], [], []
        for person in read_participants(Path(folder, "study-results")):
            start, end = found["spans"][person.id]
            with Run(person.runs()[0].path) as run:
                steady += [*lateness(run, start, end)]
                arriving += [*lateness(run, 0, start)]
                latencies += [press.latency for press in run.presses() if press.t > start]
    shares = [np.mean(np.less_equal(late, ON_TIME_SECONDS)) for late in (steady, arriving)]
    pictures, down, up = found["rates"]
    return shares[0], [
        str(clients),
        *(f"{share:.2%}" for share in shares),
        f"{1000 * np.quantile(steady, 0.99):.1f}",
        f"{pictures:.1f}",
        f"{1000 * np.quantile(latencies, 0.99):.0f}",
        *(f"{size / 1e6:.0f}" for size in found["memory"]),
        *(f"{rate / 1e3:.1f}" for rate in (down, up)),
        f"{found['cores']:.2f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--clients", type=int, nargs="+", default=range(8, 97, 8))
    parser.add_argument("--seconds", type=float, default=60, help="with all of them in")
    args = parser.parse_args()
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    print(f"| {' | '.join(COLUMNS)} |\n|{'---|' * len(COLUMNS)}")
    most = 0
    for clients in args.clients:
        share, row = measure(clients, args.seconds)
        print(f"| {' | '.join(row)} |", flush=True)
        if share < ENOUGH:
            break
        most = clients
    print(f"\nOf those tried, the most with {ENOUGH:.0%} on time is {most}. Cores: {cores}.")


if __name__ == "__main__":
    main()
