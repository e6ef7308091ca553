"""The paper's reward-driven comparisons, on Stable-Baselines3.

It has no A3C, so the synchronous A2C stands in. All learn from the game's reward, as fast as the
machine allows, for a span of wall-clock time.
"""

from contextlib import closing
from dataclasses import asdict, dataclass
from pathlib import Path
from time import perf_counter, process_time
from typing import Any

import stable_baselines3
from stable_baselines3.common.callbacks import BaseCallback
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
from dtamer.trainer.experiments import scoring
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
            if task.spec.actions.continuous and self.algorithm != "a2c":
                raise InputError(f"DQN takes only named actions, and {task.name} has axes: use a2c")

    def open(self, seed: int) -> Task:
        return open_task(self.task, seed, Options.read({"observe": "image"} | (self.options or {})))

    @property
    def label(self) -> str:
        made_by = f"Stable-Baselines3 {stable_baselines3.__version__}"
        if self.algorithm == "ddqn":
            return f"Double DQN (on {made_by})"
        return f"{self.algorithm.upper()} ({made_by})"

    def recipe(self) -> dict[str, Any]:
        return without_secrets(asdict(self))

    def __call__(self, out: Path) -> None:
        """Train, and log the step that ends each game: there are too many to log them all."""
        until = 60 * self.minutes
        refuse_existing(out)
        algorithm, copies, options = ALGORITHMS[self.algorithm]
        seeds = range(self.seed * copies, (self.seed + 1) * copies)
        makers = [lambda seed=seed: TaskEnv(self.open(seed)) for seed in seeds]
        with closing(DummyVecEnv(makers)) as envs:  # type: ignore[arg-type]
            task = envs.get_attr("task")[0]
            model = algorithm(POLICIES[task.spec.observation.kind], envs, seed=self.seed, **options)
            model.set_logger(Logger(None, []))
            ran = {"label": self.label, "copies": copies, "options": options}
            ran |= {"device": str(model.device), "threads": get_num_threads()}
            settings = describe_task(task)
            settings |= {"baseline": ran, "recipe": self.recipe(), "step_seconds": 0.0}
            inbox = Inbox(VirtualClock())
            with Ending(inbox) as ending:
                recorder = Recorder.create(out, settings, None)
                log, reason, cpu = _Log(recorder, inbox, ending, until), "error", process_time()
                try:
                    recorder.start(0.0, until=until)
                    model.learn(ENDLESS, log)
                    reason = ending.reason
                finally:
                    spent = {"steps": model.num_timesteps, "cpu_seconds": process_time() - cpu}
                    recorder.stop(min(log.now(), until), reason, **spent)
                    recorder.close(save=False)
        if reason == "finished":  # now, as the network is not kept
            scoring.score(out, play=lambda *_: self._play(model))

    def _play(self, model: Any) -> list[float]:
        """With no exploring, from the starts that a taught agent gets."""
        scores: list[float] = []
        with closing(TaskEnv(self.open(0))) as env:
            steps = 0
            while len(scores) < scoring.GAMES and steps < scoring.STEPS:
                (seen, info), done = env.reset(), False
                while not done:
                    seen, *_, info = env.step(model.predict(seen, deterministic=True)[0])
                    steps, done = steps + 1, info["outcome"].done
                scores.append(info["score"])
        return scores


class _Log(BaseCallback):
    def __init__(self, recorder: Recorder, inbox: Inbox, ending: Ending, until: float) -> None:
        super().__init__()
        self._recorder, self._inbox, self._ending, self._until = recorder, inbox, ending, until
        self._began = perf_counter()

    def now(self) -> float:
        return perf_counter() - self._began

    def _on_training_start(self) -> None:
        """Loading the games is not charged to the training."""
        self._began = perf_counter()

    def _on_step(self) -> bool:
        for event in self._inbox.drain():  # a signal
            self._ending.on_event(event)
            return False
        if (t := self.now()) >= self._until:
            return False
        for info in self.locals["infos"]:
            if (outcome := info["outcome"]).done:
                action, score = outcome.applied, info["score"]
                row = StepRow(t, b"", action, action, False, False, outcome.reward, score, True)
                self._recorder.add(row)
        return True
