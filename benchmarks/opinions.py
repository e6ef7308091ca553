"""What a person who watched each task of grades.py and ablations.py would want done next.

Each reads the unwrapped environment. It gives the names of the good actions, the best first; for
axes, the best point; or None for no opinion. No learner can import this.
"""

import math
from collections import deque
from typing import Any

import numpy as np

from dtamer.runtime.feedback.simulated.bowling import AIMING, Lane
from dtamer.runtime.feedback.simulated.trainer import Wish


def towards(error: float, margin: float, below: str, above: str, still: str) -> list[str]:
    move = above if error > 0 else below
    return [move] if abs(error) > margin else [still, move][: 1 + (abs(error) > margin / 2)]


def cartpole(game: Any) -> Wish:
    place, speed, angle, spin = game.state
    falling = angle + 0.4 * spin + 0.01 * place + 0.05 * speed
    return None if abs(falling) < 0.015 else ["right" if falling > 0 else "left"]


def mountaincar(game: Any) -> Wish:
    return ["left" if game.state[1] < 0 else "right"]


def acrobot(game: Any) -> Wish:
    """Swing the lower link the way that it is going."""
    spin = game.state[3]
    return None if abs(spin) < 0.05 else ["anticlockwise" if spin > 0 else "clockwise"]


def pendulum(game: Any) -> Wish:
    angle, spin = math.remainder(game.state[0], math.tau), game.state[1]
    if abs(angle) < 0.55:
        return np.clip([-9 * angle - 2 * spin], -2, 2)
    energy = spin**2 / 2 + 15 * (math.cos(angle) - 1)  # 0 when it can just reach the top
    return np.clip([-1.5 * energy * (1 if spin > 0 else -1)], -2, 2)


def lander(game: Any) -> Wish:
    body = game.lander
    across, height = body.position.x / 10 - 1, (body.position.y - game.helipad_y - 0.6) / 6.67
    drift, climb = body.linearVelocity.x / 5, body.linearVelocity.y / 7.5
    if any(leg.ground_contact for leg in game.legs):
        return ["main engine" if climb < -0.2 else "coast"]
    lean = min(max(0.5 * across + drift, -0.35), 0.35) - body.angle - 0.5 * body.angularVelocity
    needs = {"main engine": 0.5 * abs(across) - height - 1.3 * climb}
    needs["left engine" if lean > 0 else "right engine"] = abs(lean)
    return sorted((n for n in needs if needs[n] > 0.08), key=needs.get, reverse=True) or ["coast"]


class Pong:
    """Addresses in the console's RAM: the ball's column and row, and the paddle's row."""

    def __init__(self) -> None:
        self._last = np.zeros(3)

    def __call__(self, game: Any) -> Wish:
        now = game.ale.getRAM()[[49, 54, 51]].astype(float)
        (_, ball, paddle), (nearing, fall, glide) = now, (now - self._last).clip(-12, 12)
        self._last = now
        if ball == 0 or nearing <= 0:
            return None
        return towards(ball + 1.5 * fall - (paddle + glide + 6), 7, "up", "down", "stay")


def maze(game: Any) -> Wish:
    """FrozenLake's usual map: a safe step that is nearer to the goal."""
    ways = {0: "down right", 1: "right", 2: "down", 3: "left", 4: "down", 6: "down", 8: "right"}
    ways |= {9: "down right", 10: "down", 13: "right", 14: "right"}
    return ways[game.s].split() if game.s in ways else None


def grid(game: Any) -> Wish:
    """The first moves of the shortest safe ways to the goal."""
    start = (*map(int, game.agent_pos), int(game.agent_dir))
    queue, firsts, found = deque([(start, 0)]), {start: (0, set())}, []
    while queue:
        (x, y, facing), length = queue.popleft()
        here, through = getattr(game.grid.get(x, y), "type", None), firsts[x, y, facing][1]
        if here == "goal" and (not found or found[0][0] == length):
            found.append((length, through))
        if here in ("goal", "lava", "wall"):
            continue
        ahead = x + (1, 0, -1, 0)[facing], y + (0, 1, 0, -1)[facing], facing
        turns = {"left": (x, y, (facing - 1) % 4), "right": (x, y, (facing + 1) % 4)}
        for move, state in (turns | {"forward": ahead}).items():
            if state not in firsts:
                firsts[state] = length + 1, set()
                queue.append((state, length + 1))
            if firsts[state][0] == length + 1:
                firsts[state][1].update(through or {move})
    return sorted(set().union(*(through for _, through in found))) or None


def defend(game: Any) -> Wish:
    """Turn to the nearest monster in view, and fire. With none, look to the left."""
    things = game.state.objects if game.state else []
    if (me := next((thing for thing in things if thing.name == "DoomPlayer"), None)) is None:
        return None
    seen = []
    for thing in things:
        if thing.name in ("Demon", "MarineChainsawVzd"):
            x, y = thing.position_x - me.position_x, thing.position_y - me.position_y
            bearing = math.remainder(math.degrees(math.atan2(y, x)) - me.angle, 360)
            if abs(bearing) < 42:
                seen.append((math.hypot(x, y), bearing))
    if not seen:
        return ["left"]
    distance, bearing = min(seen)
    if abs(bearing) < 2 + math.degrees(math.atan2(22, distance)):
        return ["fire"]
    return ["left" if bearing > 0 else "right"]


def park(game: Any) -> Wish:
    down, right = game.gap
    ways = {"down": down, "up": -down, "right": right, "left": -right}
    useful = sorted((way for way in ways if ways[way] > 3), key=ways.get, reverse=True)
    return ["wait"] * (math.hypot(down, right) < 7) + useful


def chase(game: Any) -> Wish:
    return (game.gap / 10).clip(-1, 1)


def rover(game: Any) -> Wish:
    """Its trainer is the example's own. This is the script that obeys it."""
    bearing = game.scene.bearing
    return ["forward" if abs(bearing) < math.radians(15) else "left" if bearing > 0 else "right"]


def bowling(game: Any) -> Wish:
    """Line up with the pins that stand, and bowl."""
    lane = Lane.from_ram(game.ale.getRAM())
    if lane.phase != AIMING or not lane.pins:
        return ["noop"]
    return towards(np.mean(lane.pins) - lane.row, 3, "down", "up", "bowl")


def breakout(game: Any) -> Wish:
    ball, height, paddle = game.ale.getRAM()[[99, 101, 72]].astype(int)
    return towards(ball - paddle - 5, 8, "left", "right", "stay") if height else None


def catch(game: Any) -> Wish:
    return towards(game.ball_x - game.basket_x, 8, "left", "right", "stay")
