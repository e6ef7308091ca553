"""A part in which the task runs, with all that is needed to run it, in any process."""

from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from dtamer.runtime.activities.defaults import new_agent, open_to_teach
from dtamer.runtime.activities.games import note_game
from dtamer.runtime.activities.play import play
from dtamer.runtime.activities.teach import Sitting, has_camera, resume, teach
from dtamer.runtime.child import Packet
from dtamer.runtime.control.events import Rules
from dtamer.runtime.encoders.encoder import Encoder
from dtamer.runtime.learners.plugin import import_learner
from dtamer.runtime.storage.runlog import Run
from dtamer.runtime.storage.runlog.folder import fresh_name
from dtamer.runtime.tasks import open_task
from dtamer.runtime.tasks.options import Options

DONE_SECONDS = 1e-3


@dataclass(frozen=True)
class Job:
    """The whole part. Its runs say how much of it is left."""

    out: Path  # each sitting of games by hand is a run of its own, with a number after this
    task: str
    options: Options
    seed: int
    labels: dict[str, Any]  # the run's `study` setting
    games: int = 0  # to play by hand
    minutes: float = 0.0  # or else, to teach
    keep_frames: bool = False  # even a camera's
    encoder: Encoder | str = ""
    learner: str = ""
    delay: str | None = None
    settings: dict[str, Any] | None = None  # of the learner

    def left(self) -> float:
        """The games still to be played, or the minutes to be taught."""
        if self.games:
            return max(self.games - len(self._scores()), 0)
        return minutes_left(self.out, self.minutes)

    def perform(self, sitting: Sitting) -> None:
        """`sitting` says where the person is. Its minutes and rules are this job's."""
        if sitting.virtual or sitting.source:  # a rehearsal at full speed, or a served study
            note_game(self.task)
        if left := self.left():
            (self._play if self.games else self._teach)(left, sitting)

    def as_packet(self) -> Packet:
        """The encoder goes whole, as its file may be changed while a study is served."""
        message = vars(self) | {"out": str(self.out), "options": self.options.given()}
        if isinstance(self.encoder, Encoder):
            return Packet(message | {"encoder": self.encoder.name}, self.encoder.data)
        return Packet(message)

    @classmethod
    def from_packet(cls, packet: Packet) -> Self:
        sent, data = packet
        rebuilt = {"out": Path(sent["out"]), "options": Options.read(sent["options"])}
        encoder = Encoder(data, sent["encoder"]) if data else sent["encoder"]
        return cls(**{**sent, **rebuilt, "encoder": encoder})

    def _play(self, left: float, sitting: Sitting) -> None:
        games, seed = int(left), self.seed + int(left) % 8
        how = sitting.simulated, sitting.virtual, sitting.source, self._scores()
        with closing(open_task(self.task, seed, self.options)) as task:
            play(fresh_name(self.out), task, games, seed, *how, study=self.labels)

    def _teach(self, left: float, sitting: Sitting) -> None:
        import_learner(self.learner)
        rules = Rules(*(self.labels[key] for key in Rules._fields))
        sitting = replace(sitting, minutes=left, rules=rules)
        if self.out.exists():
            with Run(self.out) as run:
                resume(run, sitting, self.task, Options(env_args=self.options.env_args))
            return
        with open_to_teach(self.task, self.encoder, self.seed, self.options) as (task, encoder):
            choices = self.seed, self.learner, self.delay
            agent = new_agent(task, encoder, *choices, settings=self.settings)
            frames = self.keep_frames or not has_camera(task, agent)
            teach(self.out, task, agent, sitting, frames=frames, study=self.labels)

    def _scores(self) -> list[float]:
        scores = []
        for path in numbered_runs(self.out):
            with Run(path) as run:
                scores += [game.score for game in run.games()]
        return scores


def numbered_runs(stem: Path) -> list[Path]:
    """STEM-1, STEM-2 and so on."""
    paths = (p for p in stem.parent.glob(f"{stem.name}-*/") if p.name.partition("-")[2].isdecimal())
    return sorted(paths, key=lambda path: (len(path.name), path))


def minutes_left(path: Path, minutes: float) -> float:
    if not path.exists():
        return minutes
    with Run(path) as run:
        return minutes - run.seconds / 60 if 60 * minutes - run.seconds > DONE_SECONDS else 0
