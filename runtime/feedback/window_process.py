"""The window's own process: it draws what it is sent, and sends back the keys."""

import pygame

from dtamer.runtime.child import Message
from dtamer.runtime.control.events import UNFOCUSED, Kind
from dtamer.runtime.display.status import WAYS, Status
from dtamer.runtime.display.window.scene import unpack
from dtamer.runtime.display.window.screen import Screen
from dtamer.runtime.display.window.view import BUTTONS, draw_notice, draw_scene
from dtamer.runtime.display.window.welcome import BEGIN, CARDS, draw_welcome
from dtamer.runtime.feedback.helper import Uplink
from dtamer.runtime.feedback.keyboard import SOURCE, Keyboard, PlayKeys
from dtamer.runtime.feedback.mouse import Mouse
from dtamer.runtime.specs import ContinuousActions, Frame

CHOOSING, NOWHERE = (pygame.K_LEFT, pygame.K_RIGHT), pygame.Vector2(-1, -1)


class Stage:
    """What the window shows now, and what its keys mean."""

    def __init__(self, uplink: Uplink, screen: Screen) -> None:
        self._uplink, self._screen, self._inbox = uplink, screen, uplink.inbox
        self._phase = 0
        self._status: Status | None = None
        self._picture: Frame | None = None
        self._notice = "", ""  # which is shown while there is no status
        self._chosen: int | None = None  # the way, until the first page is left
        self._hands: list[Keyboard | Mouse] = []

    def take(self, message: Message, picture: Frame | None) -> None:
        begins, self._phase = message["phase"] != self._phase, message["phase"]
        if "scene" not in message:
            self._status, self._notice = None, message["page"]
            return
        self._status = status = unpack(message["scene"])
        self._picture, actions = picture, status.actions
        if begins:
            usual = [WAYS[way] for way in status.ways].index(status.way) if status.ways else 0
            self._chosen = usual if status.first_page else None
            keys = Keyboard(self._inbox, actions, status.keys_teach)
            self._hands = [PlayKeys(self._inbox, actions) if status.games else keys]
            if isinstance(actions, ContinuousActions) and status.keys_teach:
                self._hands.append(Mouse(self._inbox, actions, self._screen.on_canvas))

    def hear(self, event: pygame.Event) -> None:
        key, status = event.key if event.type == pygame.KEYDOWN else None, self._status
        clicks = event.type == pygame.MOUSEBUTTONDOWN and event.button == pygame.BUTTON_LEFT
        place = self._screen.on_canvas(event.pos) if clicks else NOWHERE
        if event.type == pygame.WINDOWFOCUSLOST and status and status.robot:
            self._inbox.put(Kind.LOST, SOURCE, UNFOCUSED)
        if key == pygame.K_F11:
            self._screen.switch_full()
        elif key == pygame.K_ESCAPE or event.type == pygame.QUIT:
            self._inbox.put(Kind.QUIT, SOURCE)
        elif status and self._chosen is not None:
            self._choose(self._chosen, len(status.ways), key, place)
        elif status:
            for value, button in BUTTONS.items():
                if button.collidepoint(place) and status.keys_teach and status.teaching:
                    self._inbox.put(Kind.PRESS, SOURCE, value)
            for hand in self._hands:
                hand.hear(event)
        self._uplink.forward(phase=self._phase)

    def draw(self) -> None:
        canvas, status, focused = self._screen.canvas, self._status, pygame.key.get_focused()
        if status is None:
            draw_notice(canvas, *self._notice)
        elif self._chosen is not None:
            draw_welcome(canvas, status, self._chosen, focused)
        else:
            draw_scene(canvas, status, self._picture, focused)
        self._screen.show()

    def _choose(self, chosen: int, ways: int, key: int | None, place: pygame.Vector2) -> None:
        for way in range(ways):
            if key == CHOOSING[way] or CARDS[way].collidepoint(place):
                self._chosen = way
        if key in (pygame.K_RETURN, pygame.K_KP_ENTER) or BEGIN.collidepoint(place):
            self._inbox.put(Kind.BEGIN, SOURCE, chosen)
            self._chosen = None


def main() -> None:
    uplink = Uplink()
    opening = uplink.first()
    try:
        screen = Screen(opening["title"])
    except pygame.error as error:
        uplink.say(refused=str(error))
        return
    uplink.say(ready=True)
    stage = Stage(uplink, screen)
    while True:
        if sent := uplink.listen():
            stage.take(*sent)
        events = pygame.event.get()
        for event in events:
            stage.hear(event)
        if sent or any(event.type != pygame.MOUSEMOTION for event in events):
            stage.draw()


if __name__ == "__main__":
    main()
