"""Runs the window's or the pads' real process, with fingers inside its SDL that a test can move.

A call is a line of JSON on the socket that PUPPET_window or PUPPET_pad names.
"""

import ctypes
import json
import os
import socket
import threading
from pathlib import Path

import pygame

from dtamer.runtime.feedback import gamepad, window_process
from dtamer.runtime.feedback.helper import Uplink


class Keys:
    """Posts to SDL's queue. test_window.py presses real keys."""

    def post(self, kind, key, scancode, character):
        pygame.event.post(pygame.Event(kind, key=key, scancode=scancode, unicode=character))


class Pad:
    """A virtual pad inside SDL, which passes through its drivers' layer as a real one does."""

    RUMBLE = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_uint16, ctypes.c_uint16)
    MOTORS = {(False, True): "Good", (True, False): "Bad", (True, True): "Stopped"}  # noqa: RUF012

    class Description(ctypes.Structure):  # SDL_VirtualJoystickDesc
        _fields_ = (
            ("version_type_axes_buttons", ctypes.c_uint16 * 4),
            ("unused", ctypes.c_uint16 * 8),
            ("name_data_update_player", ctypes.c_void_p * 4),
            ("rumble", ctypes.c_void_p),
            ("other_calls", ctypes.c_void_p * 3),
        )

    def __init__(self):
        libraries = Path(pygame.__file__).parent.with_name("pygame_ce.libs").glob("libSDL2-2*")
        self._sdl = ctypes.CDLL(next(libraries))
        self._sdl.SDL_JoystickOpen.restype = ctypes.c_void_p
        self._felt, self._rumble = None, self.RUMBLE(self._feel)
        start = gamepad.controller.init
        gamepad.controller.init = lambda: (start(), "PUPPET_late" in os.environ or self.attach())

    def _feel(self, _, heavy, light):
        if heavy or light:
            self._felt = self.MOTORS.get((heavy == 0xFFFF, light == 0xFFFF))
        return 0

    def felt(self):
        return self._felt

    def mapping(self, guid):
        """How SDL would read a pad of that make."""
        kind = type("GUID", (ctypes.Structure,), {"_fields_": [("data", ctypes.c_uint8 * 16)]})
        look_up = self._sdl.SDL_GameControllerMappingForGUID
        look_up.restype = ctypes.c_char_p
        return look_up(kind.from_buffer_copy(bytes.fromhex(guid))).decode()

    def hint(self, name):
        return self._sdl.SDL_GetHintBoolean(name.encode(), False)

    def attach(self):
        description = self.Description((1, 1, 6, 15))
        description.rumble = ctypes.cast(self._rumble, ctypes.c_void_p)
        self._device = self._sdl.SDL_JoystickAttachVirtualEx(ctypes.byref(description))
        self._pad = ctypes.c_void_p(self._sdl.SDL_JoystickOpen(self._device))

    def detach(self):
        self._sdl.SDL_JoystickDetachVirtual(self._device)

    def button(self, name, down):
        button = getattr(pygame, f"CONTROLLER_BUTTON_{name}")
        self._sdl.SDL_JoystickSetVirtualButton(self._pad, button, down)
        self._sdl.SDL_JoystickUpdate()

    def axis(self, name, travel):
        axis = getattr(pygame, f"CONTROLLER_AXIS_{name}")
        self._sdl.SDL_JoystickSetVirtualAxis(self._pad, axis, ctypes.c_int16(travel))
        self._sdl.SDL_JoystickUpdate()


def serve(name, fingers, ready=lambda: None):
    """Calls are made between two turns of the process's loop, once `ready` has returned."""
    link = socket.socket(socket.AF_UNIX)
    link.connect(os.environ[f"PUPPET_{name}"])
    turn, take = threading.Lock(), Uplink._take

    def take_and_give_way(uplink, seconds):
        turn.release()
        try:
            return take(uplink, seconds)
        finally:
            turn.acquire()

    def answer():
        ready()
        for line in link.makefile():
            method, *arguments = json.loads(line)
            with turn:
                result = getattr(fingers, method)(*arguments)
            link.sendall(json.dumps(result).encode() + b"\n")

    turn.acquire()
    Uplink._take = take_and_give_way
    threading.Thread(target=answer, daemon=True).start()


def window():
    """No key is pressed before there is something to see, as a blank window's keys mean nothing."""
    shown, take = threading.Event(), window_process.Stage.take
    window_process.Stage.take = lambda *args: (take(*args), shown.set())
    serve("window", Keys(), shown.wait)
    window_process.main()


def pad():
    serve("pad", Pad())
    gamepad.main()
