"""Train Stable-Baselines3's PPO on what a person taught: python reward_sb3.py RUN CartPole-v1

RUN may also be an agent file or an exported policy. PPO is trained on the task's reward, on the
taught one, and on their sum. Each result is scored by the task's own reward.
"""

import argparse

import gymnasium
from stable_baselines3 import PPO
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor

from dtamer.runtime import Agent


class PlusTheTasks(gymnasium.Wrapper):
    def step(self, action):
        seen, taught, ended, cut_short, info = self.env.step(action)
        return seen, taught + info["task_reward"], ended, cut_short, info


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    parser.add_argument("task")
    parser.add_argument("--steps", type=int, default=20_000)
    parser.add_argument("--gamma", type=float, default=0.99, help="PPO's discount")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    agent = Agent.load(args.run)

    def score(player) -> float:
        games = Monitor(gymnasium.make(args.task))
        games.reset(seed=args.seed)
        return evaluate_policy(player, games)[0]

    print(f"The taught agent: {score(agent):.1f}")
    for reward, env in {
        "the task's reward": gymnasium.make(args.task),
        "the taught reward": agent.reward_env(gymnasium.make(args.task)),
        "their sum": PlusTheTasks(agent.reward_env(gymnasium.make(args.task))),
    }.items():
        model = PPO("MlpPolicy", env, n_steps=512, gamma=args.gamma, seed=args.seed, device="cpu")
        print(f"PPO on {reward}: {score(model.learn(args.steps)):.1f}", flush=True)


if __name__ == "__main__":
    main()
