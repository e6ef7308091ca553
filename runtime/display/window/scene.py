"""The window's process draws a copy of the `Status`. To show more of that, name it here."""

from types import SimpleNamespace
from typing import cast

from dtamer.runtime.child import Message
from dtamer.runtime.control.progress import Sign
from dtamer.runtime.display.status import Status
from dtamer.runtime.specs import read_actions

COPIED = ["task", "robot", "teaching", "touring", "keys_teach", "games", "paced", "has_sight"]
COPIED += ["in_study", "may_guide", "show_score", "show_predictions", "first_page", "ways", "way"]
COPIED += ["paused", "stopped", "loss", "best", "may_explore", "mode", "applied", "shares", "pace"]
COPIED += ["good", "bad", "flash", "sign", "advice", "warning", "game", "game_score", "time_left"]
GAMES_SHOWN = 150


def pack(status: Status) -> Message:
    return {name: getattr(status, name) for name in COPIED} | {
        "actions": status.actions.describe(),
        "scores": status.scores[-GAMES_SHOWN:],
        "goal": status.goal * status.first_page,
    }


def unpack(scene: Message) -> Status:
    actions, sign = read_actions(scene["actions"]), scene["sign"] and Sign(*scene["sign"])
    return cast(Status, SimpleNamespace(**scene | {"actions": actions, "sign": sign}))
