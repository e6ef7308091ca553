"""The paper's reward-driven comparisons: our A3C, and the others on Stable-Baselines3.

All learn from the game's reward, as fast as the machine allows, for a span of wall-clock time.
"""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass
from pathlib import Path
from time import perf_counter, process_time
from typing import Any

import numpy as np
import stable_baselines3
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import DummyVecEnv
from torch import Tensor, get_num_threads

from dtamer.runtime.activities.teach import Sitting
from dtamer.runtime.control.clock import VirtualClock
from dtamer.runtime.control.ending import Ending
from dtamer.runtime.control.events import Inbox
from dtamer.runtime.errors import InputError, without_secrets
from dtamer.runtime.storage.runlog import Recorder
from dtamer.runtime.storage.runlog.folder import refuse_existing
from dtamer.runtime.storage.runlog.format import StepRow, describe_task
from dtamer.runtime.tasks import open_task
from dtamer.runtime.tasks.interface import Task
from dtamer.runtime.tasks.options import Options
from dtamer.trainer.experiments import a3c, scoring
from dtamer.trainer.experiments.taskenv import TaskEnv

ENDLESS = 10**9  # steps; the clock ends the training
POLICIES = {"image": "CnnPolicy", "state": "MlpPolicy", "both": "MultiInputPolicy"}

DQN_SETTINGS = {
    "buffer_size": 10_000,
    "learning_starts": 1_000,
    "target_update_interval": 1_000,
    "exploration_fraction": 20_000 / ENDLESS,
    "exploration_final_eps": 0.01,
}


class DoubleDQN(stable_baselines3.DQN):
    """Van Hasselt et al. 2016: the target network values only the action that the other picks."""

    def _setup_model(self) -> None:
        super()._setup_model()
        self.q_net_target.register_forward_hook(self._value_of_pick)

    def _value_of_pick(self, _: object, states: tuple[Tensor], values: Tensor) -> Tensor:
        return values.gather(1, self.q_net(*states).argmax(1, keepdim=True))


# Each has its class, the copies of the task that it plays at once, and its settings.
ALGORITHMS: dict[str, tuple[Any, int, dict[str, Any]]] = {
    "dqn": (stable_baselines3.DQN, 1, DQN_SETTINGS),
    "ddqn": (DoubleDQN, 1, DQN_SETTINGS),
    "a2c": (stable_baselines3.A2C, 16, {"ent_coef": 0.01, "vf_coef": 0.25}),
    "a3c": (a3c.A3C, 16, a3c.SETTINGS),
}


@dataclass(frozen=True)
class Baseline:
    algorithm: str
    task: str
    seed: int
    minutes: float
    options: dict[str, Any] | None = None  # as they were typed

    def __post_init__(self) -> None:
        Sitting(self.minutes)
        with closing(self.open(self.seed)) as task:
            if task.spec.robot:
                raise InputError(f"{task.name} is a robot, which gives no reward: choose a game")
            if task.spec.actions.continuous and "dqn" in self.algorithm:
                raise InputError(f"DQN takes only named actions, and {task.name} has axes: use a2c")

    def open(self, seed: int) -> Task:
        """As a taught agent does, it observes the state if there is one, unless told otherwise."""
        task = open_task(self.task, seed, options := Options.read(self.options or {}))
        if task.has_vector and not (options.observe or options.crop):
            task.select("state")
        return task

    @property
    def label(self) -> str:
        made_by = f"Stable-Baselines3 {stable_baselines3.__version__}"
        others = {"ddqn": f"Double DQN (on {made_by})", "a3c": "A3C"}
        return others.get(self.algorithm, f"{self.algorithm.upper()} ({made_by})")

    def recipe(self) -> dict[str, Any]:
        return without_secrets(asdict(self))

    def __call__(self, out: Path) -> None:
        """Train, and log the step that ends each game: there are too many to log them all."""
        until = 60 * self.minutes
        refuse_existing(out)
        algorithm, copies, options = ALGORITHMS[self.algorithm]
        seeds = range(self.seed * copies, (self.seed + 1) * copies)
        asynchronous = self.algorithm == "a3c"
        with ExitStack() as stack:
            env = stack.enter_context(closing(TaskEnv(self.open(seeds[0]))))
            if asynchronous:
                options = options | ({} if env.task.spec.observation.image else a3c.WITHOUT_PICTURE)
                model = algorithm(env, seeds, options, stack)
            else:
                makers = [lambda seed=seed: TaskEnv(self.open(seed)) for seed in seeds[1:]]
                envs = DummyVecEnv([lambda: env, *makers])
                stack.callback(envs.close)
                policy = POLICIES[env.task.spec.observation.kind]
                model = algorithm(policy, envs, seed=self.seed, **options)
                model.set_logger(Logger(None, []))
            ran = {"label": self.label, "copies": copies, "options": options}
            threads = copies if asynchronous else get_num_threads()
            ran |= {"device": str(model.device), "threads": threads}
            settings = describe_task(env.task)
            settings |= {"baseline": ran, "recipe": self.recipe(), "step_seconds": 0.0}
            ending = stack.enter_context(Ending(inbox := Inbox(VirtualClock())))
            recorder = Recorder.create(out, settings, None)
            log, reason = _Log(recorder, inbox, ending, until), "error"
            try:
                recorder.start(0.0, until=until)
                if asynchronous:
                    model.learn(log.add)
                else:
                    model.learn(ENDLESS, log.callback)
                reason = ending.reason
            finally:
                log.close(reason)
        if reason == "finished":  # now, as the network is not kept
            scoring.score(out, play=lambda *_: self._play(model))

    def _play(self, model: Any) -> list[float]:
        """With no exploring, from the starts that a taught agent gets."""
        scores: list[float] = []
        with closing(TaskEnv(self.open(0))) as env:
            steps = 0
            while len(scores) < scoring.GAMES and steps < scoring.STEPS:
                seen, info = env.reset()
                while not info.get("games"):
                    seen, *_, info = env.step(model.predict(seen, deterministic=True)[0])
                    steps += 1
                scores.append(info["games"][0][-1])
        return scores


class _Log:
    """Its clock begins once the games are loaded."""

    def __init__(self, recorder: Recorder, inbox: Inbox, ending: Ending, until: float) -> None:
        self._recorder, self._inbox, self._ending, self._until = recorder, inbox, ending, until
        self._began, self._steps, self._cpu = perf_counter(), 0, -process_time()

    def add(self, steps: int = 0, games: Sequence[Any] = (), cpu: float = 0.0) -> float:
        """Returns the share of the time that is left. `cpu` is another process's seconds."""
        self._steps, self._cpu = self._steps + steps, self._cpu + cpu
        for event in self._inbox.drain():  # a signal
            self._ending.on_event(event)
            return 0.0
        if (t := perf_counter() - self._began) >= self._until:
            return 0.0
        for action, reward, score in games:
            action = np.array(action) if isinstance(action, list) else action
            self._recorder.add(StepRow(t, b"", action, action, False, False, reward, score, True))
        return 1 - t / self._until

    def callback(self, local: dict[str, Any], _: object) -> bool:
        """As Stable-Baselines3 calls it, after a step of every copy."""
        infos = local["infos"]
        return self.add(len(infos), [game for info in infos for game in info["games"]]) > 0

    def close(self, reason: str) -> None:
        t, cpu = min(perf_counter() - self._began, self._until), self._cpu + process_time()
        self._recorder.stop(t, reason, steps=self._steps, cpu_seconds=cpu)
        self._recorder.close(save=False)
