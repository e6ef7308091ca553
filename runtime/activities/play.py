"""A person plays the task by hand, and the games are logged as a run with no agent."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dtamer.runtime.agent.actor import IdleActor, RandomActor
from dtamer.runtime.control.clock import RealClock, VirtualClock
from dtamer.runtime.control.ending import Ending
from dtamer.runtime.control.events import Event, Inbox, Kind, Watcher
from dtamer.runtime.control.loop import Loop
from dtamer.runtime.encoders.preprocess import Frame
from dtamer.runtime.errors import InputError
from dtamer.runtime.storage.runlog import Recorder
from dtamer.runtime.storage.runlog.folder import refuse_existing
from dtamer.runtime.tasks import is_robot
from dtamer.runtime.tasks.interface import Task
from dtamer.runtime.tasks.sdl import quieten_sdl


class Hands(IdleActor, Watcher):
    """Takes the action whose key is held, or was tapped between this step and the last."""

    _held = _tapped = 0

    def on_event(self, event: Event) -> None:
        if event.kind == Kind.GUIDE:
            self._held = max(int(event.value), 0)
            self._tapped = self._held or self._tapped

    def act(self, frame: Frame, t: float) -> int:
        self.choice, self._tapped = self.choice._replace(action=self._held or self._tapped), 0
        return self.choice.action


def play(
    out: Path,
    task: Task,
    games: int,
    seed: int,
    rehearsal: bool = False,
    headless: bool = False,
    **settings: Any,
) -> None:
    """In a `rehearsal`, random keys stand in for the person. Only that can be `headless`."""
    refuse_existing(out)
    if is_robot(task):
        raise InputError(f"{task.name} is a robot, which has no games to play: choose a game")
    inbox, hands = Inbox(VirtualClock() if headless else RealClock()), Hands(task.actions)
    actor = RandomActor(task.actions, seed) if rehearsal else hands
    settings |= {"task": task.name, "task_settings": task.settings, "actions": task.actions}
    with Ending(inbox) as ending, _window(inbox, task, games, headless) as window:
        recorder = Recorder.create(out, settings | {"seed": seed}, None)
        reason = "error"
        try:
            recorder.start(0.0, feedback=["simulated:random" if rehearsal else "keyboard"])
            Loop(actor, task, inbox, [recorder, ending, hands, *window]).run(games=games)
            reason = ending.reason
        finally:
            recorder.stop(inbox.clock.now(), reason)
            recorder.close(save=False)


@contextmanager
def _window(inbox: Inbox, task: Task, games: int, headless: bool) -> Iterator[list[Watcher]]:
    if headless:
        yield []
        return
    quieten_sdl()
    from dtamer.runtime.display.window import open_display
    from dtamer.runtime.display.window.playing import PlayWindow
    from dtamer.runtime.feedback.playkeys import PlayKeys

    with open_display(task.name, "") as screen:
        yield [PlayKeys(inbox, task.actions), PlayWindow(screen, inbox.clock, task, games)]
