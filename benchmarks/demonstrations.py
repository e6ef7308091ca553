"""Begin from a script's demonstrations, have a simulated trainer correct the agent, and grade it.

    python benchmarks/demonstrations.py [TASK ...] [--flaw wrong] [--habits takeovers=1]

Each agent is graded straight after the demonstrations, while it explores with no one pressing,
and after the corrections. A grade of 0 is random play, and 1 the script. With `--flaw sloppy` a
fifth of the shown actions are random. With `--flaw wrong`, one corner of the task is shown wrongly.
FetchReach needs gymnasium-robotics, and is scored by its success at the last step.
"""

import argparse
import statistics
from collections.abc import Iterator
from contextlib import closing
from typing import Any

import grades
import numpy as np
import opinions
from grades import SCORED_SEED, Entry, Script, picture, state

from dtamer.runtime.activities.defaults import new_agent, open_to_teach
from dtamer.runtime.agent.core import Agent
from dtamer.runtime.control.clock import VirtualClock
from dtamer.runtime.control.events import Inbox, Step, Watcher
from dtamer.runtime.control.loop import Loop
from dtamer.runtime.feedback.simulated import Simulated
from dtamer.runtime.tasks import open_task
from dtamer.runtime.tasks.interface import Task, split


def reach(game: Any) -> np.ndarray:
    gap = game.goal - game.data.site("robot0:grip").xpos
    return np.append(10 * gap, 0).clip(-1, 1)


FETCH = Entry("gymnasium_robotics:FetchReach-v4", state(rate=5), reach, 20)
TASKS = grades.TASKS | {
    "FetchReach": FETCH,
    "Catch": Entry("dtamer/Catch-v0", picture(), opinions.catch, 1),
    "Bowling": Entry("ALE/Bowling-v5", picture(), opinions.bowling, 1),
    "Hill": Entry("MountainCar-v0", state(rate=10), opinions.mountaincar, 10),
}
USUAL = ["FetchReach", "Pendulum", "CartPole", "Lander", "Park", "Chase"]
CORNERS = {  # where `--flaw wrong` shows nothing of use
    "FetchReach": lambda game: game.goal[1] > 0.8,
    "Park": lambda game: game.places[1, 1] > 65,
    "Chase": lambda game: game.places[1, 1] > 65,
    "Pendulum": lambda game: abs(game.state[1]) < 2 and np.cos(game.state[0]) > 0.85,
    "Hill": lambda game: game.state[0] > -0.3,
    "Acrobot": lambda game: game.state[0] > 0,
}


class Scores(Watcher):
    def __init__(self, at_end: bool) -> None:
        self.scores: list[float] = []
        self._at_end = at_end

    def on_step(self, step: Step) -> None:
        if step.done:
            self.scores.append(step.reward + 1 if self._at_end else step.score)


def obey(name: str, task: Task) -> Any:
    actions = task.spec.actions
    if (wish := TASKS[name].opinion(task.env.unwrapped)) is None:
        return actions.rest
    return actions.clip(wish) if actions.continuous else actions.names.index(wish[0])


def demonstrations(args: argparse.Namespace, name: str, task: Task, agent: Agent) -> Iterator[Any]:
    rng, actions = np.random.default_rng(agent.settings["seed"]), task.spec.actions
    for _ in range(args.episodes):
        task.reset()
        done = False
        while not done:
            seen, action = agent.see(*split(task.observe())), obey(name, task)
            if args.flaw == "sloppy" and rng.random() < 0.2:
                action = actions.sample(rng)
            elif args.flaw == "wrong" and CORNERS[name](task.env.unwrapped):
                action = -0.5 * action if actions.continuous else (action + 1) % len(actions.names)
            done = task.apply(action).done
            yield seen, action, done


def score(name: str, actor: Any) -> float:
    """`actor` is an agent, or makes a script for the task."""
    entry, scores = TASKS[name], Scores(at_end=name == "FetchReach")
    with closing(open_task(entry.env, SCORED_SEED, entry.options)) as task:
        actor = actor if isinstance(actor, Agent) else actor(task)
        Loop(actor, task, Inbox(VirtualClock()), [scores]).run(games=entry.games)
    return statistics.fmean(scores.scores)


def trial(args: argparse.Namespace, name: str, seed: int) -> list[float]:
    entry, inbox = TASKS[name], Inbox(VirtualClock())
    encoder = "vector" if entry.options.observe == "state" else args.encoder.format(name)
    with open_to_teach(entry.env, encoder, seed, entry.options) as (task, found):
        agent = new_agent(task, found, seed, args.learner)
        if args.episodes:
            agent.imitate(demonstrations(args, name, task, agent))
        copies = [agent.player(), agent.player()]
        copies[1].learning = True
        own = agent.teach_by == "outcomes"  # the task's own trainer judges those
        trainer = Simulated(inbox, task, seed, args.habits, None if own else entry.opinion)
        Loop(agent, task, inbox, [trainer]).run(60 * args.minutes)
    return [score(name, each) for each in (*copies, agent.player())]


def grade(args: argparse.Namespace, name: str) -> None:
    rng = np.random.default_rng(0)
    chance = score(name, lambda task: Script(task, lambda: task.spec.actions.sample(rng)))
    best = score(name, lambda task: Script(task, lambda: obey(name, task)))
    seeds = range(args.first_seed, args.first_seed + args.seeds)
    found = (np.array([trial(args, name, seed) for seed in seeds]) - chance) / (best - chance)
    columns = (f"{each.mean():5.2f} ({each.min():5.2f} to {each.max():5.2f})" for each in found.T)
    print(f"{name:12}", *columns, f"scores {chance:.4g} to {best:.4g}", sep=" | ", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", default=USUAL, help=" ".join(TASKS))
    parser.add_argument("--episodes", type=int, default=20, help="that are shown")
    parser.add_argument("--flaw", choices=["sloppy", "wrong"])
    parser.add_argument("--habits", default="", help="the trainer's, as in drawn,takeovers=1")
    parser.add_argument("--learner", help="left out: the default")
    parser.add_argument("--encoder", default="general", help="{} stands for the task's name")
    parser.add_argument("--minutes", type=float, default=5, help="of corrections")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--seeds", type=int, default=5)
    args = parser.parse_args()
    print(f"{'':12}", *(f"{c:22}" for c in ("Shown", "Exploring", "Corrected")), sep=" | ")
    for name in args.names:
        grade(args, name)


if __name__ == "__main__":
    main()
