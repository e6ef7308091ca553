"""The one rule that chooses the task, the encoder and the learner. docs/teaching.md tells it."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, Self

from dtamer.runtime.activities.folders import ENCODERS, RUNS, identity, short_name
from dtamer.runtime.activities.new_encoder import Host, how_to_make, new_encoder
from dtamer.runtime.activities.trust import check_named, open_named
from dtamer.runtime.agent.actor import RandomActor
from dtamer.runtime.agent.core import Agent
from dtamer.runtime.encoders.encoder import VECTOR, Encoder, packaged_encoders
from dtamer.runtime.encoders.fit import fits
from dtamer.runtime.errors import InputError, without_secrets
from dtamer.runtime.learners import FOR_WAY
from dtamer.runtime.learners.plugin import import_learner
from dtamer.runtime.specs import ActionSpec, Frame, check_way
from dtamer.runtime.storage.files import newest_first
from dtamer.runtime.storage.legacy import RETIRED
from dtamer.runtime.storage.legacy.encoder import upgrade
from dtamer.runtime.storage.runlog import Run
from dtamer.runtime.storage.runlog.folder import fresh_name
from dtamer.runtime.tasks import BORROWED, DEFAULT_TASK
from dtamer.runtime.tasks.factory import is_factory
from dtamer.runtime.tasks.interface import Task
from dtamer.runtime.tasks.options import Options

SAMPLE_STEPS = 60  # of random play, on whose frames an encoder's fit is tested

Say = Callable[[str], object]


class Choices(NamedTuple):
    """What the user has asked of an agent. What is None is as in its run, or else the default."""

    learner: str | None = None
    settings: Mapping[str, Any] = {}
    delay: str | None = None
    seed: int | None = None
    encoder: str | os.PathLike[str] | Encoder | None = None
    actions: ActionSpec | None = None

    @classmethod
    def read(cls, teach_by: str | None = None, learner: str | None = None, **given: Any) -> Self:
        """As the user typed them, which lets their own learner be imported."""
        import_learner(str(learner))
        return cls(learner if teach_by is None else choose_learner(learner, teach_by), **given)


AS_IT_WAS = Choices()


def choose_learner(learner: str | None, teach_by: str | None, usual: str | None = None) -> str:
    """The one named, or else the one for the way of teaching. `usual` is the task's own way."""
    if learner in RETIRED:
        raise InputError(
            f"there is no learner {learner!r} any more: leave it out, and give --teach-by actions "
            "or outcomes (teach_by, in Python or a study's file)"
        )
    if check_way(teach_by) is None:
        return FOR_WAY[usual or "actions"] if learner is None else learner
    if learner not in (None, taken := FOR_WAY[str(teach_by)]):
        raise InputError(
            f"teaching by {teach_by} takes the learner {taken}, not {learner}: "
            "leave out one of the two"
        )
    return taken


def open_encoder(source: str | os.PathLike[str] | Encoder) -> Encoder | None:
    """A packaged name or a file; None for "vector"."""
    if not isinstance(source, str | os.PathLike | Encoder):
        raise InputError(f'the encoder is {source!r:.40}: give a name, an .onnx file or "{VECTOR}"')
    return None if source == VECTOR else _read(source)


def new_agent(
    task: Task,
    encoder: Encoder | str,
    seed: int,
    learner: str | None = None,
    delay: str | None = None,
    teach_by: str | None = None,
    settings: Mapping[str, Any] | None = None,
) -> Agent:
    spec, opened = task.spec, open_encoder(encoder)
    learner = choose_learner(learner, teach_by, spec.teach_by)
    agent = Agent(opened, spec.actions, seed, learner, delay, spec.pace.rate, settings=settings)
    agent.expect(len(spec.observation.sensors))
    return agent


@contextmanager
def open_to_teach(
    env: object,
    named: str | os.PathLike[str] | Encoder | None,
    seed: int,
    options: Options,
    say: Say = print,
    check: Callable[[Task], object] = lambda task: None,
    host: Host | None = None,
) -> Iterator[tuple[Task, Encoder | str]]:
    """The task and its encoder, as `new_agent` takes them. What is None gets its default.

    `env` is a task's name, or an environment or robot that has been made. `check` may refuse the
    task before a minute is spent on pretraining.
    """
    encoder = None if named is None else open_encoder(named)
    if named is not None and (encoder is None) != (options.observe == "state"):
        if options.observe is not None:
            raise InputError(
                f"encoder {encoder.name if encoder else VECTOR} cannot observe "
                f"{options.observe}: leave out --encoder or --observe"
            )
        options = replace(options, observe="state")
    if env is None:
        env, options = _default_task(encoder, options)
    with ExitStack() as stack:
        task = stack.enter_context(open_named(env, seed, options))
        check(task)
        if encoder is None and task.spec.observation.image:
            wants_picture = bool(options.observe or options.crop or not task.has_vector)
            encoder, played = _default_encoder(task, seed, wants_picture, say, host or Host())
            if played and not (task.spec.robot or BORROWED in task.settings):
                stack.close()  # as a game may keep something, such as its level, across a reset
                task = stack.enter_context(open_named(env, seed, options))
        if encoder is None:
            task.select("state")
        else:
            task.select(options.observe or "image", picture_of(encoder))
        check_encoder(encoder, task)
        yield task, encoder or VECTOR


def check_resumes(
    run: Run, env: str | None, options: Options, choices: Choices, files: Mapping[str, Any]
) -> None:
    """The command that began a run may be typed again, but may ask for nothing new."""
    kept = run.settings | run.settings["options"] | run.described_agent()
    kept |= {"env": identity(kept["task"]), "out": run.path, "no_frames": not kept.get("frames")}
    given = without_secrets(replace(options, rate=None).given())
    given |= {"env": identity(env), "out": files["out"], "from": files["start_from"]}
    given |= {"delay": choices.delay, "seed": choices.seed, "encoder": choices.encoder}
    given["demos"] = [each.resolve().name for each in files["demos"]] or None
    given["no_frames"] = not files["frames"] or None
    if "env_args" in given:
        given["env_args"] = kept.get("env_args", {}) | given["env_args"]
    refuse_changes("a resumed run", kept, given)
    if not run.end.events:
        run.check_not_empty()


def refuse_changes(whose: str, kept: Mapping[str, Any], given: Mapping[str, Any]) -> None:
    """What has been taught keeps what was chosen for it. `given` is by the flags' names."""
    for name, value in given.items():
        if name == "encoder" and value is not None:
            value = Path(value).name
        if value is not None and value != kept.get(name):
            flag = {"env_args": "env-arg", "learner": "learner or --teach-by"}.get(name, name)
            raise InputError(
                f"{whose} keeps its own --{flag.replace('_', '-')}: leave that out "
                "(dtamer replay tries another learner, setting, encoder, delay or seed)"
            )


def check_encoder(encoder: Encoder | None, task: Task) -> None:
    """Refuse one that was named, and cannot serve."""
    crop = task.options.crop
    if encoder is None:
        if crop:
            raise InputError("a state vector has no picture to crop: leave out --crop")
        return
    if not may_be_named(encoder, task.name):
        cause = f"for {encoder.info['task']}, not {task.name}"
    elif crop not in (None, encoder.crop):
        cause = "with another crop, and knows no other"
    else:
        return
    raise InputError(" ".join([f"encoder {encoder.name} was made {cause}:", *how_to_make(task)]))


def may_be_named(encoder: Encoder, task: str) -> bool:
    """A user's file has no lasting name: it is moved, copied and renamed, on the same camera."""
    made_for = encoder.info["task"]
    return made_for in (None, task) or (is_factory(made_for) and is_factory(task))


def default_run(task: str) -> Path:
    """A name that is free, such as runs/bowling-3 for ALE/Bowling-v5."""
    return fresh_name(RUNS / short_name(task))


def stored_task(task: str, saved: Any, typed: Options, **dropped: Any) -> tuple[str, Options]:
    """A task that a file names, to be opened as it was then, but for what it observed."""
    options = replace(Options.read(saved), observe=None, picture=None, **dropped)
    check_named(task, options.env_args, typed.env_args)
    return task, typed.over(options)


def _default_task(encoder: Encoder | None, options: Options) -> tuple[str, Options]:
    """The task of this encoder, or else of the one last exported."""
    openable = (each for each in _exported() if not each.info.get("made", {}).get(BORROWED))
    encoder = encoder or next(openable, None)
    if encoder is None or not encoder.info["task"]:
        return DEFAULT_TASK, options
    return stored_task(encoder.info["task"], encoder.info["options"], options, crop=None)


def _default_encoder(
    task: Task, seed: int, wants_picture: bool, say: Say, host: Host
) -> tuple[Encoder | None, bool]:
    """The encoder, and whether the task may have been played to find it."""
    exported = list(_exported())
    known = [*exported, *map(_read, packaged_encoders())]
    candidates = [each for each in known if _is_made_for(each, task)]
    if wants_picture and task.spec.robot:
        candidates += [each for each in exported if not each.info["task"]]
    candidates = [each for each in candidates if task.options.crop in (None, each.crop)]
    for encoder in candidates:
        # A packaged one's task does not change, unless a program has wrapped it.
        if encoder not in exported and BORROWED not in task.settings:
            return encoder, encoder is not candidates[0]
        if fits(encoder, _sample_frames(task, picture_of(encoder), seed, host.allows_play(task))):
            return encoder, True
        say(
            f"Encoder {encoder.name} does not fit the frames of {task.name}, and is passed over. "
            "To take it all the same, name it with --encoder."
        )
    if wants_picture:
        return _read(new_encoder(task, seed, say, host)), True
    return None, bool(candidates)


def _is_made_for(encoder: Encoder, task: Task) -> bool:
    own, given = encoder.info["options"], without_secrets(task.options.given())
    same_arguments = own.get("env_args", {}) == given.get("env_args", {})
    return same_arguments and identity(encoder.info["task"]) == identity(task.name)


def _sample_frames(task: Task, picture: str | None, seed: int, play: bool) -> list[Frame]:
    """Without `play`, just the first. A game is left with its next start the first of `seed`."""
    task.select("image", picture)
    task.reset()
    frames: list[Any] = [task.observe()]
    player = RandomActor(task.spec.actions, seed, task.spec.pace.rate)
    for _ in range(SAMPLE_STEPS * play):
        frames[-1] = frames[-1].copy()  # a task may draw the next in the same array
        if task.apply(player.act(frames[-1], 0.0)).done:
            task.reset()
        frames.append(task.observe())
    task.reseed(seed)
    return frames


def _exported() -> Iterator[Encoder]:
    """The newest first. A file that is no encoder, such as a policy, is passed over."""
    for path in newest_first(ENCODERS, ".onnx"):
        with suppress(InputError):
            yield _read(path)


def _read(source: str | os.PathLike[str] | Encoder) -> Encoder:
    return upgrade(source if isinstance(source, Encoder) else Encoder.open(source))


def picture_of(encoder: Encoder) -> str | None:
    """Whether it was made on the task's observations or on its rendering."""
    return encoder.info["options"].get("picture") if encoder.info["task"] else None
