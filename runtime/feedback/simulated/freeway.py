"""A simulated person who watches Atari Freeway."""

from typing import Any, NamedTuple

from dtamer.runtime.feedback.simulated.trainer import Glancer

HEIGHT, SCORE = 14, 103  # addresses in the console's RAM


class Scene(NamedTuple):
    height: int  # of the chicken, 6 at the kerb
    score: int


class FreewayTrainer(Glancer):
    """Praises a chicken that gains ground or gets across, and scolds one that waits or loses it."""

    def see(self, game: Any) -> Scene:
        ram = game.ale.getRAM()
        return Scene(int(ram[HEIGHT]), int(ram[SCORE]))

    def judge(self, before: Scene, after: Scene) -> int:
        return 1 if after.score > before.score or after.height > before.height else -1
