"""Play a game with an exported policy, and no dtamer: python play_policy.py FILE CartPole-v1"""

import sys

import gymnasium
import numpy as np
import onnxruntime

policy, env = onnxruntime.InferenceSession(sys.argv[1]), gymnasium.make(sys.argv[2])
memory = np.zeros(policy.get_inputs()[-1].shape, np.float32)  # zeros at the start of a game
(observation, _), score, over = env.reset(seed=0), 0.0, False
while not over:
    action, memory = policy.run(None, {"observation": observation, "memory": memory})
    observation, reward, ended, timed_out, _ = env.step(action[()])
    score, over = score + reward, ended or timed_out
print(score)
