"""A3C (Mnih et al. 2016): workers that each play a copy of the task, and never wait for another.

Each is a process. Python's threads would share one core, and a task may need a main thread, a
folder or a display to itself. The weights and RMSProp's statistics are one mapped file, which all
update without a lock.
"""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from queue import Empty, SimpleQueue
from tempfile import TemporaryDirectory
from time import process_time
from typing import Any

import numpy as np
import torch
from torch import Tensor, distributions, nn
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from dtamer.runtime.child import Child, Message, Packet, Parent
from dtamer.runtime.errors import InputError
from dtamer.runtime.tasks import open_task
from dtamer.runtime.tasks.options import Options
from dtamer.runtime.userscode import users_code
from dtamer.trainer.experiments.taskenv import FRAMES, TaskEnv

SETTINGS = {"t_max": 5, "gamma": 0.99, "entropy": 0.01, "entropy_of_axes": 1e-4}
SETTINGS |= {"learning_rate": 7e-4, "rmsprop_decay": 0.99, "rmsprop_epsilon": 0.1}
WITHOUT_PICTURE = {"t_max": 100, "learning_rate": 3e-3}  # those above are for Atari
CLOSING_SECONDS = 3.0


class Network(nn.Module):
    """Policy and value share the layers that read a picture. Each reads a state by its own."""

    def __init__(self, env: TaskEnv) -> None:
        super().__init__()
        seen, actions = env.task.spec.observation, env.task.spec.actions
        self.kind, self.axes = seen.kind, actions.continuous
        width = 256 * seen.image + len(seen.sensors)
        if seen.image:
            self.picture = nn.Sequential(
                *(nn.Conv2d(FRAMES, 16, 8, stride=4), nn.ReLU()),
                *(nn.Conv2d(16, 32, 4, stride=2), nn.ReLU()),
                *(nn.Flatten(), nn.Linear(32 * 8 * 8, 256), nn.ReLU()),
            )
        self.policy, self.value = (
            nn.Sequential(nn.Linear(width, 200), nn.ReLU(), nn.Linear(200, outputs))
            if seen.sensors
            else nn.Linear(width, outputs)
            for outputs in (len(actions.names) * (1 + self.axes), 1)
        )

    def forward(self, observations: list[Any]) -> tuple[distributions.Distribution, Tensor]:
        def batch(part: str) -> Tensor:
            rows = [each[part] for each in observations] if self.kind == "both" else observations
            return torch.from_numpy(np.array(rows, np.float32))

        parts = [self.picture(batch("image") / 255)] if self.kind != "state" else []
        features = torch.cat(parts + ([batch("sensors")] if self.kind != "image" else []), 1)
        outputs, values = self.policy(features), self.value(features)[:, 0]
        if not self.axes:
            return distributions.Categorical(logits=outputs), values
        mean, variance = outputs.chunk(2, 1)
        normal = distributions.Normal(mean, (nn.functional.softplus(variance) + 1e-4).sqrt())
        return distributions.Independent(normal, 1), values


def work(env: TaskEnv, shared: Tensor, settings: Message) -> Iterator[Message]:
    """One worker: the paper's Algorithm S3. It reports after each update."""
    weights, squares, rate = _split(shared)
    network, own = Network(env), weights.clone()
    vector_to_parameters(own, parameters := list(network.parameters()))  # now views of `own`
    entropy = settings["entropy_of_axes" if network.axes else "entropy"]
    seen, _ = env.reset()
    while True:
        began = process_time()
        own.copy_(weights)
        actions: list[Tensor] = []
        states, rewards, done = [seen], [], False
        while len(actions) < settings["t_max"] and not done:
            with torch.no_grad():
                actions.append(network([seen])[0].sample())
            seen, reward, ended, timed_out, info = env.step(actions[-1][0].numpy())
            states.append(seen)
            rewards.append(reward)
            done = ended or timed_out
        policy, values = network(states)  # the last state only lends its value
        returns = [0.0 if ended else values[-1].item()]
        for reward in reversed(rewards):
            returns.insert(0, reward + settings["gamma"] * returns[0])
        advantages = (torch.tensor(returns) - values)[:-1]
        likelihoods = policy.log_prob(torch.cat([*actions, actions[-1]]))[:-1]
        gain = likelihoods * advantages.detach() + entropy * policy.entropy()[:-1]
        loss = (0.5 * advantages**2 - gain).sum()
        gradient = parameters_to_vector(torch.autograd.grad(loss, parameters))
        squares.lerp_(gradient.square(), 1 - settings["rmsprop_decay"])
        weights.addcdiv_(gradient, (squares + settings["rmsprop_epsilon"]).sqrt_(), value=-rate[0])
        yield {"steps": len(actions), "games": info["games"], "cpu": process_time() - began}
        if done:
            seen, _ = env.reset()


class A3C:
    """The parent: it starts the workers, which `stack` ends, and logs what they report."""

    device = "cpu"

    def __init__(self, env: TaskEnv, seeds: range, settings: Message, stack: ExitStack) -> None:
        torch.manual_seed(seeds[0])
        self.network, self._settings = Network(env), settings
        first = parameters_to_vector(self.network.parameters()).detach()
        self._heard: SimpleQueue[Packet | None] = SimpleQueue()
        self._workers: list[Child] = []
        # Where it can be, the file is deleted once all have it open, so that a kill leaves none.
        with TemporaryDirectory(prefix="dtamer-a3c-", ignore_cleanup_errors=True) as folder:
            file = str(Path(folder, "shared"))
            shared = torch.from_numpy(np.memmap(file, np.float32, "w+", shape=2 * len(first) + 1))
            weights, _, self._rate = _split(shared)
            vector_to_parameters(weights.copy_(first), self.network.parameters())
            job = {"task": env.task.name, "options": env.task.options.given(), "file": file}
            stack.callback(self.close)
            for seed in seeds:
                self._workers.append(Child(__name__, self._heard.put))
                self._workers[-1].send(job | {"seed": seed, "settings": settings})
            for _ in seeds:
                self._report(None)

    def learn(self, log: Callable[..., float]) -> None:
        """`log` gives the share of the time that is left, with which the learning rate falls."""
        self._rate[0] = self._settings["learning_rate"]
        for worker in self._workers:
            worker.send({})
        while left := log(**self._report(0.5)):
            self._rate[0] = self._settings["learning_rate"] * left
        self.close()

    def predict(self, seen: Any, deterministic: bool) -> tuple[Any]:
        return (self.network([seen])[0].mode[0].detach().numpy(),)

    def close(self) -> None:
        for worker in self._workers:
            worker.stop()
        for worker in self._workers:
            worker.close(CLOSING_SECONDS)

    def _report(self, seconds: float | None) -> Message:
        try:
            packet = self._heard.get(timeout=seconds)
        except Empty:
            return {}
        if packet is None:
            cause = next(worker.cause for worker in self._workers if worker.status is not None)
            raise InputError(f"an A3C worker died ({cause}): if memory ran out, use a2c")
        if "error" in packet.message:
            raise InputError(packet.message["error"])
        return packet.message


def _split(shared: Tensor) -> tuple[Tensor, Tensor, Any]:
    """The weights, the mean of each one's squared gradients, and the learning rate."""
    weights, squares = shared[:-1].chunk(2)
    return weights, squares, shared[-1:].numpy()


def main() -> None:
    """A worker hears its job, then the word to begin, and None if it is to end or is orphaned."""
    heard: SimpleQueue[Packet | None] = SimpleQueue()

    def hear(packet: Packet | None) -> None:
        heard.put(packet)
        if packet is None:  # in case its task hangs; this thread is a daemon, and so is its timer
            threading.Timer(CLOSING_SECONDS, os._exit, [1]).start()

    parent = Parent(hear)
    if (packet := heard.get()) is None:
        return
    job = packet.message
    torch.manual_seed(job["seed"])
    torch.set_num_threads(1)
    distributions.Distribution.set_default_validate_args(False)
    torch.set_flush_denormal(True)  # an unused weight's mean square decays to those, which are slow
    try:
        task = open_task(job["task"], job["seed"], Options.read(job["options"]))
        with closing(TaskEnv(task)) as env, users_code(task.name):
            shared = torch.from_numpy(np.memmap(job["file"], np.float32))
            parent.send({})
            if heard.get():
                updates = work(env, shared, job["settings"])
                while heard.empty():
                    parent.send(next(updates))
    except (InputError, OSError) as error:
        parent.send({"error": str(error)})
    sys.stdout.flush()
    os._exit(0)  # as sixteen would take seconds to unload torch


if __name__ == "__main__":
    main()
