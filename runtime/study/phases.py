"""Taking one participant through the phases. What is on disk says where to go on."""

import shutil
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from dtamer.runtime.activities.matching import new_agent
from dtamer.runtime.activities.play import play
from dtamer.runtime.activities.teach import Sitting, resume, teach
from dtamer.runtime.agent.actor import IdleActor
from dtamer.runtime.control.clock import VirtualClock
from dtamer.runtime.control.events import Inbox
from dtamer.runtime.errors import InputError
from dtamer.runtime.feedback import open_sources
from dtamer.runtime.storage.runlog import Run
from dtamer.runtime.storage.runlog.folder import fresh_name
from dtamer.runtime.study.participants import Participant
from dtamer.runtime.study.protocol import Protocol
from dtamer.runtime.tasks import open_task

PLAY, PRACTICE, TEACHING = "play", ".practice", "teaching"
DONE_SECONDS = 1e-3
SEEDS = 10_000  # of a study; a participant has ten

KEYS = "Press Up for good and Down for bad. Backspace takes back a press, and Space pauses."


def is_rehearsal(feedback: Sequence[str]) -> bool:
    return any(name.partition(":")[0] == "simulated" for name in feedback)


def check_feedback(protocol: Protocol, feedback: Sequence[str], headless: bool) -> None:
    """Refuse now what would be refused only after the games played by hand."""
    if headless and not Sitting(1, feedback, headless).virtual:
        raise InputError(
            "a participant needs the window: drop --headless, or use --feedback simulated"
        )
    with closing(open_task(protocol.task, 0, protocol.options)) as task:
        idle, inbox = IdleActor(task.spec.actions), Inbox(VirtualClock())
        with open_sources(feedback, inbox, task, idle, seed=0, until=0, headless=headless):
            pass


@dataclass(frozen=True)
class Visit:
    """`announce(title, text)` shows a page, and says whether the participant wants to go on."""

    protocol: Protocol
    participant: Participant
    feedback: Sequence[str]
    headless: bool
    announce: Callable[[str, str], bool]

    def conduct(self) -> bool:
        """Return whether the last phase was finished."""
        return self._welcome() and self._play() and self._practise() and self._teach()

    def finished(self) -> bool:
        return not self._minutes_left(TEACHING, self.protocol.minutes)

    def _welcome(self) -> bool:
        begun = self.participant.practised or any(map(Path.is_dir, self._folder.iterdir()))
        return begun or self.announce("Welcome", self.protocol.instructions)

    def _play(self) -> bool:
        if (games := self._games_left()) > 0:
            text = (
                f"First, play {games} {'game' if games == 1 else 'games'} yourself, as well as "
                "you can. The keys are shown beside the game."
            )
            if not self.announce("Play by hand", text):
                return False
            seed = self._seed(2 + games % 8)
            with closing(open_task(self.protocol.task, seed, self.protocol.options)) as task:
                out, random_keys = fresh_name(self._folder / PLAY), is_rehearsal(self.feedback)
                play(out, task, games, seed, random_keys, self.headless, study=self._labels())
        return self._games_left() <= 0

    def _practise(self) -> bool:
        """Practice is on disk only until it ends, so that it too can be resumed."""
        if not self.participant.practised:
            text = "This is not recorded. Try things out, and ask any questions that you have."
            if not self._sit(PRACTICE, self.protocol.practice_minutes, "Practise teaching", text):
                return False
            self.participant.practised = True
            self.participant.save()
        shutil.rmtree(self._folder / PRACTICE, ignore_errors=True)
        return True

    def _teach(self) -> bool:
        text = "This part is recorded. The computer starts it knowing nothing."
        if not self._sit(TEACHING, self.protocol.minutes, "Teach", text):
            return False
        self.announce("Thank you", "That was the last part.")
        return True

    def _sit(self, name: str, minutes: float, title: str, text: str) -> bool:
        if left := self._minutes_left(name, minutes):
            to_go = "Time to go: {}:{:02}".format(*divmod(round(60 * left), 60))
            if not self.announce(title, f"{text}\n\n{KEYS}\n\n{to_go}"):
                return False
            path, sitting = self._folder / name, self._sitting(left)
            if path.exists():
                with Run(path) as run:
                    resume(run, sitting)
            else:
                seed = self._seed(name == PRACTICE)
                condition = self.protocol.conditions[self.participant.condition]
                with self.protocol.open(seed) as (task, encoder):
                    agent = new_agent(task, encoder, seed, *condition)
                    teach(path, task, agent, sitting, study=self._labels())
        return not self._minutes_left(name, minutes)

    @property
    def _folder(self) -> Path:
        return self.participant.folder

    def _games_left(self) -> int:
        left = self.protocol.games
        for path in self._folder.glob(f"{PLAY}-*"):
            with Run(path) as run:
                left -= len(run.games())
        return left

    def _minutes_left(self, name: str, minutes: float) -> float:
        if not (self._folder / name).exists():
            return minutes
        with Run(self._folder / name) as run:
            return minutes - run.seconds / 60 if 60 * minutes - run.seconds > DONE_SECONDS else 0

    def _sitting(self, minutes: float) -> Sitting:
        return Sitting(minutes, self.feedback, self.headless, presses_only=True)

    def _seed(self, offset: int) -> int:
        return self.protocol.seed * SEEDS + 10 * self.participant.number + offset

    def _labels(self) -> dict[str, str]:
        return {
            "name": self._folder.parent.name.rpartition("-")[0],
            "participant": self.participant.id,
            "condition": self.participant.condition,
        }
