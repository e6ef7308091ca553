"""Add a study, a sweep, a game by hand and a baseline to the files that later releases must open.

    python tests/formats/make_studies.py

Run it after a new format version. It leaves the folders that exist as they are.
"""

import shutil
from contextlib import closing
from pathlib import Path

from dtamer.runtime.activities.play import play
from dtamer.runtime.activities.teach import Sitting
from dtamer.runtime.encoders.encoder import Encoder
from dtamer.runtime.storage.runlog import format as runformat
from dtamer.runtime.study import participants, schema
from dtamer.runtime.study.enrolment import enrol
from dtamer.runtime.study.protocol import read_protocol
from dtamer.runtime.study.rehearsal import rehearse
from dtamer.runtime.tasks import catch, open_task
from dtamer.trainer.experiments import sweep
from dtamer.trainer.experiments.baseline import Baseline

HERE = Path(__file__).parent
TASK, ENCODER = "dtamer/Catch-v0", HERE / "encoder-v1.onnx"
STUDY = f"""\
version = {schema.FORMAT_VERSION}
task = "{TASK}"
encoder = "encoder.onnx"
games = 1
practice_minutes = 0.01
minutes = 0.05
actions = ["stay", "go left=left", "right"]
rate = 10
repeat = 2
between_games = 0.5

[conditions.late]
learner = "paper"

[conditions.early]
learner = "paper"
delay = "gamma"
"""
WITHIN = f"""\
task = "{TASK}"
encoder = "encoder.onnx"
design = "within"
consent = "May we **record** your presses?"
games = 1
practice_minutes = 0
minutes = 0.03

[conditions.plain]
learner = "paper"

[conditions.slow]
learner = "paper"
rate = 10
guidance = true
show_score = false

[questionnaires.effort]
when = "each"
questions.hard = {{ text = "How hard was it?", scale = [1, 7], ends = ["Easy", "Hard"] }}

[questionnaires.last]
questions.best = {{ text = "Which was better?", choices = ["The first", "The second"] }}
questions.why = {{ text = "Why?", optional = true }}
"""


def make_study(out: Path, text: str = STUDY, leaves_at: str = "Teach") -> None:
    out.mkdir()
    shutil.copyfile(ENCODER, out / "encoder.onnx")
    (path := out / "study.toml").write_text(text)
    protocol = read_protocol(path)
    participant = enrol(protocol, participants.results_folder(path, True), "Zoë")
    for title in rehearse(protocol, participant, Sitting(1, ["simulated"], True)):
        if title == leaves_at:
            break


def make_sweep(out: Path) -> None:
    with closing(open_task(TASK, 0)) as task:
        [trial] = sweep.plan(task, Encoder.open(ENCODER), ["paper"], [None], [], range(1), 0.05)
    trial(out / trial.name)


def make_play(out: Path) -> None:
    with closing(open_task(TASK, 0)) as task:
        play(out, task, 2, 0, rehearsal=True, headless=True)


def main() -> None:
    catch.FALL = 40  # a game of 30 steps keeps the logs small
    for name, make in {
        f"study-v{participants.FORMAT_VERSION}": make_study,
        f"within-v{participants.FORMAT_VERSION}": lambda out: make_study(out, WITHIN, ""),
        f"sweep-v{runformat.FORMAT_VERSION}": make_sweep,
        f"play-v{runformat.FORMAT_VERSION}": make_play,
        f"baseline-v{runformat.FORMAT_VERSION}": Baseline("dqn", TASK, 0, 0.003),
    }.items():
        if not (HERE / name).exists():
            make(HERE / name)
            for lock in list((HERE / name).rglob(runformat.LOCK)):
                lock.unlink()


if __name__ == "__main__":
    main()
