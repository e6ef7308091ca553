"""The one control loop, for teaching, evaluating, deploying, recording and playing."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import replace

from dtamer.runtime.agent.actor import Actor
from dtamer.runtime.control.events import Event, Inbox, Kind, Step, Watcher
from dtamer.runtime.control.schedule import Schedule
from dtamer.runtime.specs import Action, same_action
from dtamer.runtime.tasks.interface import HOLD_RATE, Outcome, Task, View

NAP_SECONDS = 1 / HOLD_RATE
POLL_SECONDS = 0.01  # SDL stamps a key when it is polled, so this is the error of a press's time
SLACK = 1e-6  # seconds


class Loop:
    """With `by_hand`, the guide is the player, and a task with no idle action waits for them.

    A robot that is not being taught waits while its agent is lost or takes no action, unless
    someone guides it.
    """

    def __init__(
        self,
        agent: Actor,
        task: Task,
        inbox: Inbox,
        watchers: Sequence[Watcher],
        by_hand: bool = False,
    ) -> None:
        self._agent, self._task, self._inbox, self._watchers = agent, task, inbox, watchers
        self._spec, self._clock, self._by_hand = task.spec, inbox.clock, by_hand
        self._nap = POLL_SECONDS if any(watcher.restless for watcher in watchers) else NAP_SECONDS
        self._viewers = [watcher for watcher in watchers if watcher.shows]
        self._film: deque[tuple[View, float, bool]] = deque()  # what `on_view` is yet to get
        self._schedule = Schedule(self._spec.pace.rate, self._clock.now())
        rate = self._schedule.rate  # a robot's never changes; its holds divide each period evenly
        self._hold_seconds = 1 / rate / math.ceil(HOLD_RATE / rate - SLACK)
        self._next_hold = math.inf
        self._paused = self._stopped = self._waiting = self._quit = False
        self._guide: Action | None = None  # held now
        self._tap: Action | None = None  # held at some time since the last decision
        self._guide_changed = False  # since the last decision
        self._score, self._teaching = 0.0, bool(agent.learning)

    def run(self, until: float = math.inf, games: float = math.inf) -> None:
        """Step until the clock reads `until`, that many games have ended, or someone quits."""
        self._new_game(self._clock.now())
        self._clock.set_paused(False)
        try:
            while games > 0:
                self._wait(until)
                if self._quit or self._clock.now() >= until - SLACK:
                    break
                step = self._step()
                games -= step.done
                self._plan(step, more=games > 0)
            self._project(math.inf)
        finally:
            self._task.stop()
            self._clock.set_paused(True)
        if self._teaching and not self._agent.learning:  # or it would be saved so
            self._hear(Event(Kind.BEST, min(self._clock.now(), until), "dtamer"))

    def _step(self) -> Step:
        agent, task, actions = self._agent, self._task, self._spec.actions
        self._project(math.inf)
        t, observation = self._clock.now(), task.observe()
        guide = self._tap if self._guide is None else self._guide
        self._tap, self._guide_changed = None, False
        # With no idle action to take the credit, standing still is not a step of the agent's.
        skipped = actions.idle is None and task.stale
        chosen = actions.rest if skipped else agent.act(observation, t)
        wanted = chosen if guide is None else guide
        deployed, unsure = self._spec.robot and not agent.learning, agent.lost or chosen is None
        self._waiting = deployed and unsure and guide is None and not task.stale
        applied, reward, done, stale, views, _ = self._apply(wanted)
        if applied is None and stale and not skipped:  # it went stale while the agent chose
            applied = wanted
        guided = guide is not None and not stale and (actions.continuous or applied == guide)
        if applied is not None and (guided or not same_action(applied, chosen)):
            agent.override(applied, guided)
        self._score += reward
        choice = agent.choice._replace(action=wanted) if self._by_hand else agent.choice
        step = Step(
            t,
            observation,
            agent.features,
            agent.sensors,
            choice,
            applied,
            guided,
            reward,
            self._score,
            done,
            stale,
            self._schedule.period,
            agent.lost,
            self._waiting and agent.lost,
        )
        if done:
            agent.new_episode()
        for index, view in enumerate(views):
            self._film.append((view, t + index / (len(views) * self._schedule.rate), False))
        self._project(t)
        for watcher in self._watchers:
            watcher.on_step(step)
        return step

    def _apply(self, action: Action) -> Outcome:
        if not self._waiting:
            return self._task.apply(action, bool(self._viewers))
        self._task.stop()
        return Outcome(self._spec.actions.idle, views=[self._task.show()] if self._viewers else [])

    def _plan(self, step: Step, more: bool) -> None:
        """The clock runs on between games, so that late presses fall on the right game."""
        schedule, pause = self._schedule, self._spec.pace.between_games
        if step.done and more:
            # The end of one game and the start of the next share the wait.
            last = self._film[-1][1] if self._film else step.t
            self._new_game((last + step.t + 1 / schedule.rate + pause) / 2)
        schedule.advance(step.t, self._clock.now())
        if step.done and pause:
            schedule.restart(schedule.due + pause)
        self._next_hold = step.t + self._hold_seconds if self._spec.robot else math.inf

    def _new_game(self, shown_at: float) -> None:
        self._task.reset()
        self._score = 0.0
        if self._viewers:
            self._film.append((self._task.show().copy(), shown_at, True))

    def _wait(self, until: float) -> None:
        """Until the next decision, hear the sources, show the film and keep a robot going."""
        while True:
            due = until if self._awaits_player() else min(self._schedule.due, until)
            hold = self._next_hold if self._next_hold < due - POLL_SECONDS else math.inf
            wake = min(due, hold, self._film[0][1] if self._film else math.inf)
            files = [watcher.wakes_on for watcher in self._watchers if watcher.wakes_on is not None]
            self._clock.nap(wake, self._nap, files)
            self._project(self._clock.now())
            self._listen()
            now = self._clock.now()
            if self._quit:
                return
            if self._paused or self._stopped:
                continue
            if now >= until or (now >= self._schedule.due and not self._awaits_player()):
                return
            if now >= hold and not self._hold():
                self._schedule.restart(now)
                return

    def _awaits_player(self) -> bool:
        waiting = self._by_hand and self._spec.actions.idle is None
        return waiting and self._guide is None and self._tap is None

    def _hold(self) -> bool:
        """Keep a robot going. False if it, or whoever guides it, needs a decision now."""
        now = self._clock.now()
        self._next_hold = max(self._next_hold + self._hold_seconds, now + self._hold_seconds / 2)
        if self._guide_changed or not (self._waiting or self._task.hold()):
            return False
        if self._viewers:
            self._film.append((self._task.show(), now, False))
        return True

    def _project(self, now: float) -> None:
        while self._film and self._film[0][1] <= now:
            shown = self._film.popleft()
            for viewer in self._viewers:
                viewer.on_view(*shown)

    def _listen(self) -> None:
        for watcher in self._watchers:
            watcher.poll()
        for event in self._inbox.drain():
            if event.kind == Kind.RATE and self._spec.robot:
                continue  # the world does not slow down for it
            if event.kind != Kind.BEST or self._teaching:
                self._hear(event)
            if event.kind == Kind.LOST and event.value:
                self._hear(replace(event, kind=Kind.STOP))

    def _hear(self, event: Event) -> None:
        handled = self._handle(event)
        for watcher in self._watchers:
            watcher.on_event(handled)

    def _handle(self, event: Event) -> Event:
        match event.kind:
            case Kind.PRESS:
                if self._inbox.rules is not None:
                    latency = round(max(self._clock.now() - event.t, 0.0), 4)
                    event = replace(event, detail={**(event.detail or {}), "latency": latency})
                ignored = self._agent.ignored_presses
                self._agent.feedback(event.value, event.t)
                if self._agent.ignored_presses > ignored or not self._agent.learning:
                    return replace(event, kind=Kind.IGNORED)
                if (expected := self._agent.expected) is not None:
                    return replace(event, detail={**(event.detail or {}), "expected": expected})
            case Kind.UNDO:
                return replace(event, value=float(self._agent.undo()))
            case Kind.PAUSE:
                self._halt(not self._paused, self._stopped)
                return replace(event, value=float(self._paused))
            case Kind.STOP:
                self._halt(self._paused, bool(event.value))
                return replace(event, value=float(self._stopped))
            case Kind.LOST if event.value:
                self._halt(self._paused, True)
                self._guide = None  # whoever held it can no longer let go
            case Kind.EXPLORE:
                self._agent.explore = not self._agent.explore
                return replace(event, value=float(self._agent.explore))
            case Kind.BEST:
                self._agent.learning = not self._agent.learning
                return replace(event, value=float(not self._agent.learning))
            case Kind.GUIDE:
                self._steer(event)
            case Kind.RATE:
                self._schedule.shift(event.value > 0, self._clock.now())
                self._agent.rate = self._schedule.rate
                return replace(event, value=self._schedule.rate)
            case Kind.QUIT:
                self._quit = True
        return event

    def _steer(self, event: Event) -> None:
        """A game takes even a tap between two decisions. A robot follows the key at once."""
        actions, self._guide_changed = self._spec.actions, True
        if not 0 <= event.value < len(actions.guides):
            self._guide = None
            return
        self._guide = actions.guide([int(event.value)]) if event.point is None else event.point
        self._tap = None if self._spec.robot else self._guide

    def _halt(self, paused: bool, stopped: bool) -> None:
        if paused or stopped:
            self._task.stop()
        self._paused, self._stopped, self._tap = paused, stopped, None
        self._clock.set_paused(paused or stopped)
