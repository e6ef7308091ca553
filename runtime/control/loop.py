"""The one control loop, for teaching, evaluating, deploying and recording."""

import math
from collections.abc import Sequence
from dataclasses import replace

from dtamer.runtime.agent.actor import Actor
from dtamer.runtime.control.events import Event, Inbox, Kind, Step, Watcher
from dtamer.runtime.tasks.interface import Task

STEP_SECONDS = 0.05
POLL_SECONDS = 0.01  # SDL stamps a key when it is polled, so this is the error of a press's time


class Loop:
    def __init__(self, agent: Actor, task: Task, inbox: Inbox, watchers: Sequence[Watcher]) -> None:
        self._agent, self._task, self._inbox, self._watchers = agent, task, inbox, watchers
        self._clock = inbox.clock
        self._nap = POLL_SECONDS if any(watcher.restless for watcher in watchers) else STEP_SECONDS
        self._paused = self._stopped = self._quit = False
        self._guide: int | None = None
        self._score = 0.0

    def run(self, until: float = math.inf, games: float = math.inf) -> None:
        """Step until the clock reads `until`, that many games have ended, or someone quits."""
        self._task.reset()
        tick = math.ceil(self._clock.now() / STEP_SECONDS - 1e-6)
        self._clock.set_paused(False)
        try:
            while games > 0:
                self._wait(tick * STEP_SECONDS)
                if self._quit or self._clock.now() >= until - 1e-6:
                    break
                step = self._step()
                games -= step.done
                # After a stall, drop the missed steps instead of sending a burst of actions.
                tick = round(max(step.t + STEP_SECONDS, self._clock.now()) / STEP_SECONDS)
        finally:
            self._task.stop()
            self._clock.set_paused(True)

    def _step(self) -> Step:
        agent, t, frame = self._agent, self._clock.now(), self._task.observe()
        chosen = agent.act(frame, t)
        wanted = chosen if self._guide is None else self._guide
        applied, reward, done, stale = self._task.apply(wanted)
        guided = applied == self._guide and not stale
        if guided or applied != chosen:
            agent.override(applied, guided)
        self._score += reward
        step = Step(
            t,
            frame,
            agent.features,
            agent.choice,
            applied,
            guided,
            reward,
            self._score,
            done,
            stale,
        )
        if done:
            agent.new_episode()
        for watcher in self._watchers:
            watcher.on_step(step)
        if done:
            self._task.reset()
            self._score = 0.0
        return step

    def _wait(self, due: float) -> None:
        while True:
            files = [watcher.wakes_on for watcher in self._watchers if watcher.wakes_on is not None]
            self._clock.nap(due, self._nap, files)
            for watcher in self._watchers:
                watcher.poll()
            for event in self._inbox.drain():
                self._hear(event)
                if event.kind == Kind.LOST and event.value:
                    self._hear(replace(event, kind=Kind.STOP))
            held = self._paused or self._stopped
            if self._quit or (not held and self._clock.now() >= due):
                return

    def _hear(self, event: Event) -> None:
        handled = self._handle(event)
        for watcher in self._watchers:
            watcher.on_event(handled)

    def _handle(self, event: Event) -> Event:
        match event.kind:
            case Kind.PRESS:
                ignored = self._agent.ignored_presses
                self._agent.feedback(event.value, event.t)
                if self._agent.ignored_presses > ignored or not self._agent.learning:
                    return replace(event, kind=Kind.IGNORED)
            case Kind.UNDO:
                return replace(event, value=float(self._agent.undo()))
            case Kind.PAUSE:
                self._hold(not self._paused, self._stopped)
                return replace(event, value=float(self._paused))
            case Kind.STOP:
                self._hold(self._paused, bool(event.value))
                return replace(event, value=float(self._stopped))
            case Kind.LOST if event.value:
                self._hold(self._paused, True)
                self._guide = None  # whoever held it can no longer let go
            case Kind.EXPLORE:
                self._agent.explore = not self._agent.explore
                return replace(event, value=float(self._agent.explore))
            case Kind.GUIDE:
                held = 0 <= event.value < len(self._task.actions)
                self._guide = int(event.value) if held else None
            case Kind.QUIT:
                self._quit = True
        return event

    def _hold(self, paused: bool, stopped: bool) -> None:
        if paused or stopped:
            self._task.stop()
        self._paused, self._stopped = paused, stopped
        self._clock.set_paused(paused or stopped)
