"""Gamepads, through SDL, which gives every make the buttons of an Xbox pad."""

import math
import os
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import NamedTuple

import numpy as np
import pygame
from pygame._sdl2 import controller

from dtamer.runtime.control.events import Event, Inbox, Kind
from dtamer.runtime.display.status import Status
from dtamer.runtime.errors import InputError
from dtamer.runtime.feedback.helper import Helper, Relay, Uplink
from dtamer.runtime.service import wait_for
from dtamer.runtime.specs import ActionSpec, ContinuousActions, DiscreteActions, read_actions

SOURCE, PROGRAM = "gamepad", "dtamer.runtime.feedback.gamepad"
LET_GO = (-1, None)
HINTS = {
    "SDL_JOYSTICK_ALLOW_BACKGROUND_EVENTS": "1",
    "SDL_GAMECONTROLLER_USE_BUTTON_LABELS": "0",  # by place: Nintendo swaps A with B, X with Y
    "SDL_JOYSTICK_HIDAPI_PS4_RUMBLE": "1",  # without these, neither rumbles over Bluetooth
    "SDL_JOYSTICK_HIDAPI_PS5_RUMBLE": "1",
}
BUTTONS = {
    pygame.CONTROLLER_BUTTON_A: "good",
    pygame.CONTROLLER_BUTTON_B: "bad",
    pygame.CONTROLLER_BUTTON_X: "undo",
    pygame.CONTROLLER_BUTTON_Y: "explore",
    pygame.CONTROLLER_BUTTON_LEFTSTICK: "best",
    pygame.CONTROLLER_BUTTON_START: "pause",
    pygame.CONTROLLER_BUTTON_LEFTSHOULDER: "stop",
    pygame.CONTROLLER_BUTTON_RIGHTSHOULDER: "stop",
    pygame.CONTROLLER_BUTTON_BACK: "release",
}
# Each direction, with the names of the actions that it suits.
DIRECTIONS = {
    pygame.CONTROLLER_BUTTON_DPAD_UP: ("up", "forward", "forwards", "ahead"),
    pygame.CONTROLLER_BUTTON_DPAD_DOWN: ("down", "back", "backward", "backwards", "reverse"),
    pygame.CONTROLLER_BUTTON_DPAD_LEFT: ("left",),
    pygame.CONTROLLER_BUTTON_DPAD_RIGHT: ("right",),
}


class Stick(NamedTuple):
    """What moves one axis. Each of its parts, which are SDL's axes or buttons, has a sign."""

    name: str
    parts: dict[int, int]
    suits: tuple[str, ...] = ()  # words in the names of axes
    buttons: bool = False


RIGHT, LEFT = pygame.CONTROLLER_AXIS_TRIGGERRIGHT, pygame.CONTROLLER_AXIS_TRIGGERLEFT
STICKS = [
    Stick("left stick across", {pygame.CONTROLLER_AXIS_LEFTX: 1}, ("steer", "turn", "side")),
    Stick(
        "left stick up", {pygame.CONTROLLER_AXIS_LEFTY: -1}, ("forward", "speed", "drive", "main")
    ),
    Stick("right stick across", {pygame.CONTROLLER_AXIS_RIGHTX: 1}),
    Stick("right stick up", {pygame.CONTROLLER_AXIS_RIGHTY: -1}, ("lift",)),
]
TRIGGERS = [
    Stick("right trigger", {RIGHT: 1}, ("gas", "throttle", "grip")),
    Stick("left trigger", {LEFT: 1}, ("brake",)),
]
PAIRED_TRIGGERS = [Stick("right and left triggers", {RIGHT: 1, LEFT: -1}, TRIGGERS[0].suits)]
UP, DOWN, WEST, EAST = DIRECTIONS
D_PAD = [
    Stick("D-pad up and down", {UP: 1, DOWN: -1}, buttons=True),
    Stick("D-pad across", {EAST: 1, WEST: -1}, buttons=True),
]
FULL_TRAVEL, DEAD_ZONE = 32767, 0.2  # a stick at rest is never quite in the middle
NOTCHES = 20  # each way, so that a trembling thumb is not a stream of events
# The heavy motor, the light one, and milliseconds.
GOOD, BAD, STOPPED, OTHER = (0.0, 1.0, 90), (1.0, 0.0, 220), (1.0, 1.0, 600), (0.4, 0.4, 60)


class Pads:
    """Every pad that is plugged in, now or later. They are read in a process of their own."""

    def __init__(self, inbox: Inbox, actions: ActionSpec) -> None:
        self._inbox = inbox
        self._axes = actions if isinstance(actions, ContinuousActions) else None
        self.sticks = assign_sticks(self._axes) if self._axes else {}
        self.guides = dict.fromkeys(DIRECTIONS, 0)  # on axes, that is rest
        if isinstance(actions, DiscreteActions):
            self.guides = assign_directions(actions.names, actions.idle)
        self.pads: list[controller.Controller] = []
        self._guide: tuple[int, list[float] | None] = LET_GO
        self._lost = False
        self._find_pads()

    def poll(self) -> None:
        for event in pygame.event.get():
            match event.type:
                case pygame.CONTROLLERBUTTONDOWN if event.button in BUTTONS:
                    self._inbox.push(BUTTONS[event.button], SOURCE)
                case pygame.CONTROLLERDEVICEADDED | pygame.CONTROLLERDEVICEREMOVED:
                    self._find_pads()
        held = (to for key, to in self.guides.items() for pad in self.pads if pad.get_button(key))
        shares = self._read_sticks()
        if (guide := (0, shares) if any(shares) else (next(held, -1), None)) != self._guide:
            self._guide = guide
            point = self._axes.lean(np.array(shares)) if self._axes and any(shares) else None
            self._inbox.put(Kind.GUIDE, SOURCE, guide[0], point=point)

    def _read_sticks(self) -> list[float]:
        """How far each axis is pushed, from −1 to 1, by whichever pad pushes it the most."""
        shares = [0.0] * len(self._axes.names if self._axes else ())
        for axis, stick in self.sticks.items():
            travel = max((_travel(pad, stick) for pad in self.pads), key=abs, default=0)
            beyond = max(abs(travel) - DEAD_ZONE, 0) / (1 - DEAD_ZONE)
            shares[axis] = math.copysign(round(beyond * NOTCHES), travel) / NOTCHES
        return shares

    def _find_pads(self) -> None:
        if gone := [pad for pad in self.pads if not pad.attached()]:
            for pad in gone:
                pad.quit()
            self._lost, self._guide = True, LET_GO
            self._inbox.put(Kind.LOST, SOURCE, 1.0)
        kept = len(self.pads) - len(gone)
        devices = filter(controller.is_controller, range(controller.get_count()))
        self.pads = [controller.Controller(device) for device in devices]
        if self._lost and len(self.pads) > kept:
            self._lost = False
            self._inbox.put(Kind.LOST, SOURCE, 0.0)


def assign_directions(actions: Sequence[str], idle: int | None = 0) -> dict[int, int]:
    """Each direction guides to the action of its name, or else to the next that has none."""
    named = {
        key: action
        for key, names in DIRECTIONS.items()
        for action, name in enumerate(actions)
        if name.lower() in names
    }
    free = (key for key in DIRECTIONS if key not in named)
    idle_last = sorted(range(len(actions)), key=lambda action: action == idle)
    rest = (action for action in idle_last if action not in named.values())
    return named | dict(zip(free, rest, strict=False))


def assign_sticks(actions: ContinuousActions) -> dict[int, Stick]:
    """Each axis gets the stick that suits its name, or else the next that is free."""
    two_way = (actions.low < actions.rest).all()
    free, named = [*STICKS, *(PAIRED_TRIGGERS if two_way else TRIGGERS), *D_PAD], {}
    for axis, name in enumerate(actions.names):
        if suited := [stick for stick in free if any(word in name.lower() for word in stick.suits)]:
            named[axis] = free.pop(free.index(suited[0]))
    rest = (axis for axis in range(len(actions.names)) if axis not in named)
    return named | dict(zip(rest, free, strict=False))


def _travel(pad: controller.Controller, stick: Stick) -> float:
    read, full = (pad.get_button, 1) if stick.buttons else (pad.get_axis, FULL_TRAVEL)
    return sum(sign * read(part) for part, sign in stick.parts.items()) / full


class Gamepad(Relay):
    """The loop's end of `Pads`."""

    def on_event(self, event: Event) -> None:
        good = (event.kind, event.source, event.value) == (Kind.IGNORED, SOURCE, 1)
        if good and self.status.touring:
            self._inbox.put(Kind.QUIT, SOURCE)  # a pad has no button for that
        if event.kind == Kind.STOP and event.value:
            rumble = STOPPED
        elif event.source != SOURCE or event.kind == Kind.GUIDE:
            return
        elif event.kind == Kind.PRESS:
            rumble = GOOD if event.value > 0 else BAD
        else:
            rumble = OTHER
        self.helper.send({"rumble": rumble})


@contextmanager
def open_gamepad(inbox: Inbox, status: Status) -> Iterator[Gamepad]:
    def find() -> list[str]:
        helper.send(status.actions.describe())
        if not (names := helper.wait()["pads"]):
            raise InputError(
                "there is no gamepad: plug one in or pair it (on Linux, your user must be in the "
                "group input), or use --feedback terminal or web"
            )
        return names

    with closing(Helper("the gamepad's process", PROGRAM)) as helper:
        print(_help(wait_for(find), status), flush=True)
        yield Gamepad(helper, inbox, SOURCE, status)


def _help(pads: Sequence[str], status: Status) -> str:
    lines, actions = [f"Gamepad: {', '.join(pads)}"], status.actions
    lines.append("Either shoulder: STOP   Back (Select): release   Start: pause")
    if status.teaching:
        explore = "" if status.in_study else "   top: exploring   left stick's click: its best"
        lines.append(f"Of the four buttons, bottom: good   right: bad   left: undo{explore}")
    if isinstance(actions, DiscreteActions):
        guides = assign_directions(actions.names, actions.idle).items()
        held = (f"{DIRECTIONS[key][0]}: {actions.names[to]}" for key, to in guides)
        guiding = f"Hold the D-pad to guide. {'   '.join(held)}"
    else:
        sticks = assign_sticks(actions)
        moves = [f"{sticks[axis].name}: {actions.names[axis]}" for axis in sorted(sticks)]
        moves += [f"{D_PAD[1].name}: rest"] * (D_PAD[1] not in sticks.values())
        guiding = f"To guide, {'   '.join(moves)}"
    return "\n".join(lines + [guiding] * status.may_guide)


def main() -> None:
    """The pads' own process."""
    uplink = Uplink()
    for hint, value in HINTS.items():
        os.environ.setdefault(hint, value)
    os.environ["SDL_VIDEODRIVER"] = "dummy"  # pygame has no events without a video driver
    pygame.display.init()
    controller.init()
    while True:
        actions = read_actions(uplink.first())
        pygame.event.clear()  # which has SDL look for new pads
        source = Pads(uplink.inbox, actions)
        uplink.say(pads=[pad.name for pad in source.pads])
        if source.pads:
            break
    while True:
        if sent := uplink.listen():
            for pad in source.pads:
                pad.rumble(*sent[0]["rumble"])
        source.poll()
        uplink.forward()


if __name__ == "__main__":
    main()
