"""Scores to set a taught simulated rover beside: random, straight ahead, and an obeying script.

python examples/sim_rover_baselines.py [--games N]
"""

import math
from collections.abc import Callable
from contextlib import closing

import click
import numpy as np
from sim_rover import GAME_STEPS, STEP_SECONDS, WHEELS, Onlooker, Progress, Room

from dtamer.runtime.agent.actor import RandomActor

Policy = Callable[[Progress], str]


def obedient(scene: Progress) -> str:
    """What the simulated trainer wants. It reads the tape's true place, which no agent can."""
    if abs(scene.bearing) < math.radians(15):
        return "forward"
    return "right" if scene.bearing < 0 else "left"


def random_actions(seed: int) -> Policy:
    """As in dtamer record, each is held for about half a second."""
    actor, unseen = RandomActor(list(WHEELS), seed), np.zeros((1, 1), np.uint8)
    return lambda scene: actor.actions[actor.act(unseen, 0.0)]


def play(room: Room, policy: Policy, seed: int) -> tuple[int, float]:
    """The flags passed in one game, and the share of the trainer's presses that were praise."""
    room.reset(np.random.default_rng(seed))
    trainer = Onlooker(seed)
    trainer.see = Room.scene
    for step in range(GAME_STEPS):
        room.advance(policy(room.scene()), STEP_SECONDS)
        trainer.look(room, step * STEP_SECONDS)
    praise = [value > 0 for _, value in trainer.presses_until(math.inf)]
    return room.scene().flags, float(np.mean(praise))


@click.command()
@click.option("--games", type=click.IntRange(1), default=20, show_default=True)
def main(games: int) -> None:
    policies: dict[str, Policy] = {
        "Random actions": random_actions(0),
        "Always forward": lambda scene: "forward",
        "The script": obedient,
    }
    with closing(Room()) as room:
        for name, policy in policies.items():
            flags, praise = np.transpose([play(room, policy, seed) for seed in range(games)])
            print(
                f"{name}: {flags.mean():.2f} flags a game ({flags.min():g} to {flags.max():g}) "
                f"in {games} games; {praise.mean():.0%} of presses were praise"
            )


if __name__ == "__main__":
    main()
