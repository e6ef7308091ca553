"""Double DQN (van Hasselt et al. 2016), which Stable-Baselines3 lacks."""

import torch
from stable_baselines3 import DQN
from stable_baselines3.common.type_aliases import ReplayBufferSamples


class DoubleDQN(DQN):
    """The library's DQN in all but its target."""

    @torch.no_grad()
    def target(self, batch: ReplayBufferSamples) -> torch.Tensor:
        """r + discount × Q⁻(s', argmax Q(s')): one network picks, and the other values."""
        picked = self.q_net(batch.next_observations).argmax(1, keepdim=True)
        value = self.q_net_target(batch.next_observations).gather(1, picked)
        return batch.rewards + (1 - batch.dones) * self.gamma * value

    def train(self, gradient_steps: int, batch_size: int = 100) -> None:
        assert self.replay_buffer is not None
        self.policy.set_training_mode(True)
        for _ in range(gradient_steps):
            batch = self.replay_buffer.sample(batch_size)
            values = self.q_net(batch.observations).gather(1, batch.actions.long())
            self.policy.optimizer.zero_grad()
            torch.nn.functional.smooth_l1_loss(values, self.target(batch)).backward()
            torch.nn.utils.clip_grad_norm_(self.policy.parameters(), self.max_grad_norm)
            self.policy.optimizer.step()
