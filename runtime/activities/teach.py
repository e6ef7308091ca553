"""One sitting: a task, an agent, the feedback sources and a run's log, joined by the loop."""

import traceback
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from dtamer.runtime.activities.defaults import AS_IT_WAS, Choices, Say, check_encoder, new_agent
from dtamer.runtime.activities.games import UNWATCHED
from dtamer.runtime.activities.rebuild import last_agent, move_on, sitting_seed
from dtamer.runtime.activities.taught import describe_taught, open_taught
from dtamer.runtime.activities.trust import check_named, note
from dtamer.runtime.activities.welcome import wait_to_begin
from dtamer.runtime.agent.core import Agent
from dtamer.runtime.control.clock import RealClock, VirtualClock
from dtamer.runtime.control.ending import Ending
from dtamer.runtime.control.events import Inbox, Kind, Rules, Watcher
from dtamer.runtime.control.loop import Loop
from dtamer.runtime.control.meter import Meter
from dtamer.runtime.control.progress import Progress
from dtamer.runtime.display.introduction import introduction
from dtamer.runtime.display.status import Status
from dtamer.runtime.display.statusline import Minutes, StatusLine, tell
from dtamer.runtime.encoders.encoder import VECTOR
from dtamer.runtime.errors import InputError, quote
from dtamer.runtime.feedback import Source, open_sources
from dtamer.runtime.feedback.simulated import Simulated
from dtamer.runtime.feedback.window import Window
from dtamer.runtime.specs import WAYS
from dtamer.runtime.storage.describe import signs
from dtamer.runtime.storage.runlog import Recorder, Run
from dtamer.runtime.storage.runlog.folder import refuse_existing
from dtamer.runtime.storage.runlog.format import MAX_MINUTES, EventRow, describe_task
from dtamer.runtime.storage.runlog.recorder import RunFull, how_to_go_on
from dtamer.runtime.tasks import BORROWED
from dtamer.runtime.tasks.interface import Task
from dtamer.runtime.tasks.options import Options
from dtamer.runtime.tasks.sdl import window_is_invisible

DEFAULT_MINUTES = 15.0
SHOWING_SECONDS = 30.0  # at most, of its best at the end; a script needs the command to end
KEEPS_FRAMES = (
    "The run keeps the camera's frames, which may show people, at up to 77 kB a step. "
    "dtamer drop-frames {} deletes them, and a run begun with --no-frames keeps none."
)


@dataclass(frozen=True)
class Sitting:
    minutes: float = DEFAULT_MINUTES
    feedback: Sequence[str] = ("keyboard",)
    headless: bool = False
    rules: Rules | None = None  # a study's
    source: Source | None = None  # in place of those that `feedback` names
    unattended: bool = False  # whether a robot may move with no one to release or stop it

    def __post_init__(self) -> None:
        if not 0 < self.minutes <= MAX_MINUTES:
            raise InputError(
                f"cannot teach for {self.minutes:g} minutes: give over 0 and up to {MAX_MINUTES}"
            )

    @property
    def simulated(self) -> bool:
        return any(name.partition(":")[0] == "simulated" for name in self.feedback)

    @property
    def virtual(self) -> bool:
        """Whether nobody is there to be waited for."""
        return self.headless and {name.split(":")[0] for name in self.feedback} == {"simulated"}


class Past(NamedTuple):
    """A run before this sitting."""

    progress: Progress
    seconds: float = 0.0
    scores: Sequence[float] = ()
    presses: Sequence[float] = ()


def has_camera(task: Task, agent: Agent) -> bool:
    """Whether what the agent observes may show people: a robot's view, or other photographs."""
    if agent.encoder is None:
        return False
    return task.spec.robot or agent.encoder.info.get("made", {}).get("drawn") is False


def teach(
    out: Path,
    task: Task,
    agent: Agent,
    sitting: Sitting,
    watchers: Sequence[Watcher] = (),
    frames: bool = True,
    opening: str = "",
    choose_way: bool = False,
    shown: Path | None = None,
    **settings: Any,
) -> Meter:
    """Teach an agent into a new run. `settings` are logged with the usual ones.

    `opening` is printed once the sources are open. With `choose_way`, the person at the window may
    have an untaught agent replaced by one for the other way of teaching. The run takes in `shown`,
    a copy of its demonstrations.
    """
    refuse_existing(out)
    check_encoder(agent.encoder, task)
    settings |= describe_task(task)
    if frames and agent.encoder:
        settings["frames"] = {"crop": agent.encoder.crop}
    create = partial(Recorder.create, out, settings, shown=shown)
    ways = WAYS if choose_way and not agent.has_acted else ()
    past = Past(Progress(paced=not task.spec.robot))
    return _sit(task, agent, sitting, agent.settings["seed"], opening, create, past, watchers, ways)


def announce(task: Task, agent: Agent, sitting: Sitting, out: Path, choice: bool) -> str:
    """A participant is not told the learner, which would give the condition away."""
    pupil = "" if sitting.rules else f" to learner {agent.learner_name}"
    plan = f"for {sitting.minutes:.4g} min ({', '.join(sitting.feedback)}) into {out}"
    goal = f"\nThe goal: {task.spec.goal}" * bool(task.spec.goal)
    return f"{introduction(task, choice)}\nTeaching {task.name}{pupil} {plan}.{goal}"


def next_sitting(run: Run) -> Sitting:
    """The rest of the run's last sitting, or one of the usual length if that was finished."""
    try:
        last = run.sittings()[-1]
        left = (last["until"] - run.seconds) / 60
        minutes = left if left > 1e-6 else DEFAULT_MINUTES
        return Sitting(minutes, [str(name) for name in last["feedback"]], bool(last["headless"]))
    except (LookupError, TypeError):  # it crashed as it began
        return Sitting()


def resume(
    run: Run,
    sitting: Sitting,
    env: str | None = None,
    options: Options | None = None,
    choices: Choices = AS_IT_WAS,
    say: Say | None = None,
) -> Meter:
    """Go on with a run's agent, clock and last rate, in a new game. This closes `run`.

    But for the rate, what the user has named again must be the run's own.
    """
    options = Options(rate=options.rate, env_args=options.env_args) if options else Options()
    # A study gives its rules itself, and has had any change of learner accepted.
    unaccepted = "study" in run.settings and sitting.rules is None
    if "study" in run.settings:  # it keeps its rules, whichever command goes on with it
        if options.rate or choices.learner:
            raise InputError(
                f"{run.path} is a participant's, whose pace and learner are fixed: "
                "leave out --rate, --learner and --teach-by"
            )
        logged = run.settings["study"]
        rules = Rules(**{key: bool(logged[key]) for key in Rules._fields if key in logged})
        sitting = replace(sitting, rules=rules)
    if run.settings["task_settings"].get(BORROWED):
        raise InputError(
            f"{run.path} was taught a task that a program had made: go on with "
            "teach(env, start_from=RUN), or with dtamer train --from RUN --env ID"
        )

    def rebuild() -> Agent:
        agent = last_agent(run, Agent)
        if agent.retired and unaccepted:
            raise InputError(
                f"{run.path} is a participant's, and its learner has been retired: "
                "go on with it by dtamer study, which says how"
            )
        saved = Options.read(describe_taught(agent)["options"]).env_args
        check_named(None if env else run.settings["task"], saved, options.env_args)
        move_on(agent, choices, say or (lambda line: None))
        return agent

    recorder = Recorder.reopen(run, rebuild)
    try:
        agent = recorder.agent
        assert agent is not None
        if run.seconds / 60 + sitting.minutes > MAX_MINUTES + 1e-6:
            raise InputError(
                f"{run.path} has {run.seconds / 60:.1f} minutes, and a run holds {MAX_MINUTES}: "
                "give fewer --minutes, or start another"
            )
        seed = sitting_seed(run, len(run.sittings()))
        progress = Progress(paced=not run.settings["task_settings"].get("robot"))
        deque(signs(run, progress), 0)
        presses = [press.value for press in run.presses() if not press.undone]
        past = Past(progress, run.seconds, [game.score for game in run.games()], presses)
        run.close()  # SQLite folds its -wal file into the log only if the writer closes last

        def go_on(agent: Agent) -> Recorder:
            if task.spec.pace.rate != agent.rate:
                agent.rate = task.spec.pace.rate
                recorder.add(EventRow(run.seconds, Kind.RATE, "dtamer", agent.rate))
            return recorder

        with open_taught(agent, env or run.settings["task"], seed, options) as task:
            read = f"Read {run.path}, {run.seconds / 60:.1f} minutes in.\n"
            opening = read + announce(task, agent, sitting, run.path, choice=False) if say else ""
            return _sit(task, agent, sitting, seed, opening, go_on, past)
    finally:
        recorder.release()


def _sit(
    task: Task,
    agent: Agent,
    sitting: Sitting,
    seed: int,
    opening: str,
    open_log: Callable[[Agent], Recorder],
    past: Past,
    watchers: Sequence[Watcher] = (),
    ways: Sequence[str] = (),
) -> Meter:
    """Nothing is written until all that might refuse is open, and the person is ready."""
    start, robot, headless = past.seconds, task.spec.robot, sitting.headless
    virtual, until = sitting.virtual and not robot, start + 60 * sitting.minutes
    inbox = Inbox(clock := VirtualClock(start) if virtual else RealClock(start), sitting.rules)
    how: dict[str, Any] = {"seed": seed, "until": until, "headless": headless}
    how |= {"source": sitting.source, "unattended": sitting.unattended}
    with (
        Ending(inbox, robot) as ending,
        open_sources(sitting.feedback, inbox, task, agent, **how) as sources,
    ):
        for status in (each for each in sources if isinstance(each, Status)):
            status.recall(past.progress, past.scores, past.presses)
        if opening and not (sitting.rules or any(isinstance(each, StatusLine) for each in sources)):
            sources.append(Minutes(past.progress, start))
        watched = not (sitting.unattended or window_is_invisible())
        window = next((each for each in sources if watched and isinstance(each, Window)), None)
        if window and "keyboard" in sitting.feedback:
            window.status.first_page, window.status.ways = True, ways
            window.poll()
            tell(f"{opening}\nPress Enter in the window to begin.".lstrip())
            opening, chosen = "", wait_to_begin(inbox, sources)
            if ways and ways[chosen] != agent.teach_by:
                encoder, delay = agent.encoder or VECTOR, agent.settings["delay"]
                agent = new_agent(task, encoder, seed, None, delay, ways[chosen])
                tell(f"Teaching by {ways[chosen]}, to learner {agent.settings['learner']}.")
            window.status.begin(agent)
        if virtual:
            note(task.name, UNWATCHED)
        recorder, meter = open_log(agent), Meter(clock)
        meters = [past.progress] if virtual else [meter, past.progress]
        for source in sources:
            source.on_logging(recorder.path, recorder.receipt)
        try:
            recorder.start(start, until=until, feedback=list(sitting.feedback), headless=headless)
            tell(opening)
            if recorder.frames and has_camera(task, agent):
                tell(KEEPS_FRAMES.format(quote(recorder.path)))
            Loop(agent, task, inbox, [recorder, *meters, ending, *sources, *watchers]).run(until)
        except BaseException as error:
            _end_badly(recorder, clock.now(), error)
        recorder.stop(min(clock.now(), until), ending.reason)
        recorder.close(save=True)
        for source in sources:
            source.on_saved(recorder.path)
        if window and ending.reason == "finished" and not (robot or sitting.rules):
            people = [each for each in sources if not isinstance(each, Simulated | Minutes)]
            agent.learning, ends = False, clock.now() + min(SHOWING_SECONDS, until - start)
            agent.new_episode()
            window.status.show_result(ends, task.spec.pace.rate)
            Loop(agent, task, inbox, [ending, *people]).run(ends)
    return meter


def _end_badly(recorder: Recorder, t: float, error: BaseException) -> NoReturn:
    cause = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
    if isinstance(error, KeyboardInterrupt):
        cause = "the loop hung and was interrupted"
    if recorder.is_new and not recorder.position.steps:
        recorder.discard()
        raise InputError(f"{cause}; nothing was taught, and no run was written") from error
    recorder.stop(t, "error", traceback="".join(traceback.format_exception(error))[-20_000:])
    recorder.close(save=False)
    advice = (
        f": dtamer inspect shows the traceback; {how_to_go_on(recorder.path, recorder.settings)}"
    )
    saved = f"{cause}; {recorder.path} is saved with every step and press"
    raise InputError(saved + advice * (not isinstance(error, RunFull))) from error
