"""The window's own process: it draws what it is sent, and sends back the keys."""

from collections.abc import Callable

import pygame

from dtamer.runtime.child import Message
from dtamer.runtime.control.events import UNFOCUSED, Kind
from dtamer.runtime.display.window.scene import Scene
from dtamer.runtime.display.window.screen import Screen
from dtamer.runtime.display.window.view import button_at, draw_notice, draw_playing, draw_teaching
from dtamer.runtime.feedback.helper import Uplink
from dtamer.runtime.feedback.keyboard import SOURCE, Keyboard, PlayKeys
from dtamer.runtime.specs import Frame

# After these, the same scene is drawn again.
EXPOSING = (
    pygame.WINDOWEXPOSED,
    pygame.WINDOWSIZECHANGED,
    pygame.WINDOWFOCUSGAINED,
    pygame.WINDOWFOCUSLOST,
)


class Stage:
    """What the window shows now, and what its keys mean."""

    def __init__(self, uplink: Uplink, screen: Screen) -> None:
        self._uplink, self._screen = uplink, screen
        self._phase = 0
        self._keys: Keyboard | None = None  # a notice has none
        self._clickable = self._robot = False
        self._draw: Callable[[pygame.Surface], None] = lambda canvas: None

    def take(self, message: Message, picture: Frame | None) -> None:
        begins, self._phase = message["phase"] != self._phase, message["phase"]
        if "scene" not in message:
            self._keys, self._clickable, self._robot = None, False, False
            self._draw = lambda canvas: draw_notice(canvas, *message["page"])
            return
        scene, inbox = Scene.from_json(message["scene"]), self._uplink.inbox
        if begins and scene.games:
            self._keys = PlayKeys(inbox, scene.actions)
        elif begins:
            self._keys = Keyboard(inbox, scene.actions, scene.keys_teach)
        self._clickable, self._robot = scene.keys_teach and scene.teaching, scene.robot
        draw = draw_playing if scene.games else draw_teaching
        self._draw = lambda canvas: draw(canvas, scene, picture, pygame.key.get_focused())

    def hear(self, event: pygame.Event) -> None:
        key, inbox = event.key if event.type == pygame.KEYDOWN else None, self._uplink.inbox
        if event.type == pygame.WINDOWFOCUSLOST and self._robot:
            inbox.put(Kind.LOST, SOURCE, UNFOCUSED)
        if key == pygame.K_F11:
            self._screen.switch_full()
        elif event.type == pygame.MOUSEBUTTONDOWN and event.button == pygame.BUTTON_LEFT:
            if self._clickable and (value := button_at(self._screen.on_canvas(event.pos))):
                inbox.put(Kind.PRESS, SOURCE, value)
        elif self._keys is not None:
            self._keys.hear(event)
        elif key == pygame.K_ESCAPE or event.type == pygame.QUIT:
            inbox.put(Kind.QUIT, SOURCE)
        self._uplink.forward(phase=self._phase)

    def draw(self) -> None:
        self._draw(self._screen.canvas)
        self._screen.show()


def main() -> None:
    uplink = Uplink()
    opening = uplink.first()
    try:
        screen = Screen(opening["title"])
    except pygame.error as error:
        uplink.say(refused=str(error))
        return
    uplink.say(invisible=screen.invisible)
    stage = Stage(uplink, screen)
    while True:
        if sent := uplink.listen():
            stage.take(*sent)
        events = pygame.event.get()
        for event in events:
            stage.hear(event)
        if sent or any(event.type in EXPOSING for event in events):
            stage.draw()


if __name__ == "__main__":
    main()
