"""The public Agent, with the storage that the one in agent/ may not import, and `teach`."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, cast

from dtamer.runtime.activities import defaults
from dtamer.runtime.activities.rebuild import last_agent
from dtamer.runtime.agent import core
from dtamer.runtime.agent.exported import Exported
from dtamer.runtime.encoders.encoder import Encoder
from dtamer.runtime.errors import InputError
from dtamer.runtime.formats.kinds import FileKind, kind_of
from dtamer.runtime.specs import USUAL_RATE, ActionSpec, Axes
from dtamer.runtime.storage.agentfile import load_agent, save_snapshot
from dtamer.runtime.storage.runlog import Run
from dtamer.runtime.tasks.options import Options

if TYPE_CHECKING:
    import gymnasium

LEFT_OUT: Any = object()


class _InGymnasium:
    """What an agent and an exported policy can both do in a Gymnasium environment."""

    games: tuple[Any, ...] = ()

    def predict(
        self: Any,
        observation: Any,
        state: Any = LEFT_OUT,
        episode_start: Any = None,
        deterministic: bool = True,
    ) -> tuple[Any, Any]:
        """The environment's action for its observation, and the `state` to pass with the next.

        It serves batches, as Stable-Baselines3 calls it. It never learns or explores, whatever
        `deterministic` says. With `state` left out, it goes on from the last such call.
        """
        from dtamer.runtime.activities.predict import predict  # which loads gymnasium

        if state is not LEFT_OUT:
            return predict(self, observation, state, episode_start, ())
        action, self.games = predict(self, observation, None, episode_start, self.games)
        return action, self.games

    def reward_env(self: Any, env: "gymnasium.Env") -> "gymnasium.Env":
        """Wrap `env`, so that its reward is the feedback that the agent, as it is now, predicts."""
        from dtamer.runtime.activities.reward import TaughtReward

        frozen = self.player()
        return TaughtReward(env, lambda: frozen.player())  # as Gymnasium copies all but functions


class Policy(_InGymnasium, Exported):
    """What `Agent.load` makes of an exported policy."""

    def new_episode(self) -> None:
        super().new_episode()
        self.games = ()

    def feedback(self, *arguments: Any, **keywords: Any) -> None:
        raise InputError(f"{self.name} is an exported policy, which only acts: load its run")

    save = feedback


class Agent(_InGymnasium, core.Agent):
    """Acts on observations and learns from presses. Use it from one thread. See docs/api.md."""

    def __init__(
        self,
        encoder: str | os.PathLike[str] | Encoder,
        actions: Sequence[str] | Axes | ActionSpec,
        seed: int = 0,
        learner: str | None = None,
        delay: str | None = None,
        *,
        rate: float = USUAL_RATE,
        idle: int | str | Sequence[float] | None = 0,
        teach_by: str | None = None,
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        opened = defaults.open_encoder(encoder)
        usual = opened.info["teach_by"] if opened else None
        learner = defaults.choose_learner(learner, teach_by, usual)
        super().__init__(opened, actions, seed, learner, delay, rate, idle, settings=settings)

    @property
    def learner_settings(self) -> dict[str, Any]:
        return self.describe_learner()["learner_settings"]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one self-contained file, atomically."""
        save_snapshot(self.snapshot(), path)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read an agent file, a run or a policy. Its clock may go on, or start again."""
        if kind_of(Path(path)) == FileKind.POLICY:
            return cast(Self, Policy.open(path))
        if not Path(path).is_dir():
            return load_agent(path, cls)
        with Run(path) as run:
            return last_agent(run, cls)


def teach(
    env: object,
    feedback: str | Sequence[str] = "keyboard",
    minutes: float = 15.0,
    *,
    encoder: str | os.PathLike[str] | None = None,
    learner: str | None = None,
    teach_by: str | None = None,
    delay: str | None = None,
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    out: str | os.PathLike[str] | None = None,
    start_from: str | os.PathLike[str] | None = None,
    demos: str | os.PathLike[str] | Sequence[str | os.PathLike[str]] = (),
    headless: bool | None = None,
    frames: bool = True,
    unattended: bool = False,
    **options: Any,
) -> Agent:
    """Do what `dtamer train` does, and return the agent. See docs/api.md."""
    from dtamer.runtime.activities.lesson import give_lesson  # which loads the sources' libraries
    from dtamer.runtime.activities.teach import Sitting

    if not (isinstance(minutes, int | float) and isinstance(seed, int) and seed >= 0):
        raise InputError("pass minutes as a number, and the seed as a whole number, 0 or more")
    sources: list[Any] = list(feedback) if isinstance(feedback, list | tuple) else [feedback]
    if not (sources and all(isinstance(source, str) for source in sources)):
        raise InputError('pass feedback as a name such as "keyboard" or "web", or a list of them')
    shown: list[Any] = list(demos) if isinstance(demos, list | tuple) else [demos]
    if not all(isinstance(path, str | os.PathLike | None) for path in (out, start_from, *shown)):
        raise InputError("pass out and start_from as paths, and demos as one or a list of them")
    headless = "keyboard" not in sources if headless is None else headless
    sitting = Sitting(minutes, sources, headless, unattended=unattended is True)
    choices = defaults.Choices.read(
        teach_by, learner=learner, settings=settings or {}, delay=delay, seed=seed, encoder=encoder
    )
    out, start_from = (None if path is None else Path(path) for path in (out, start_from))
    files = out, start_from, [Path(path) for path in shown if path is not None]
    run, _ = give_lesson(env, _task_options(options), sitting, print, choices, *files, frames)
    return Agent.load(run)


def _task_options(given: dict[str, Any]) -> Options:
    known = [field.name for field in fields(Options) if field.name not in ("picture", "reading")]
    for name in given.keys() - known:
        raise InputError(f"teach has no argument {name}: a task's are {', '.join(known)}")
    if given.get("idle", "") is None:
        given["idle"] = "none"
    return Options.from_values(**given)
