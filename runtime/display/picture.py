"""What a task shows, as a picture."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from dtamer.runtime.specs import Frame
from dtamer.runtime.tasks.sdl import quieten_sdl

if TYPE_CHECKING:
    from dtamer.runtime.display.bars import Bars


class Picture:
    """Passes a picture on, and draws numbers as bars. Only those need pygame."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names

    def __call__(self, view: Any) -> Frame:
        return view if view.ndim > 1 else self._bars.draw(view)

    @cached_property
    def _bars(self) -> "Bars":
        quieten_sdl()
        from dtamer.runtime.display.bars import Bars

        return Bars(self._names)
