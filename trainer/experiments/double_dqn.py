"""Double DQN (van Hasselt et al. 2016), which Stable-Baselines3 lacks."""

from stable_baselines3 import DQN
from torch import Tensor, nn


class DoubleDQN(DQN):
    """The library's DQN, whose target network values only the action that the other picks."""

    def _setup_model(self) -> None:
        super()._setup_model()
        self.q_net_target.register_forward_hook(self._value_of_pick)

    def _value_of_pick(self, _: nn.Module, states: tuple[Tensor], values: Tensor) -> Tensor:
        return values.gather(1, self.q_net(*states).argmax(1, keepdim=True))
