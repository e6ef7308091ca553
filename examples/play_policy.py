"""Play a game with an exported policy, and no dtamer: python play_policy.py FILE CartPole-v1"""

import json
import sys

import gymnasium
import numpy as np
import onnxruntime

policy, env = onnxruntime.InferenceSession(sys.argv[1]), gymnasium.make(sys.argv[2])
about = json.loads(policy.get_modelmeta().custom_metadata_map["dtamer"])
memory = np.zeros(policy.get_inputs()[-1].shape, np.float32)  # zeros at the start of a game
(seen, _), score, steps, over = env.reset(seed=0), 0.0, 0, False
while not over:
    if steps % about["options"].get("repeat", 1) == 0:
        action, memory = policy.run(None, {"observation": seen, "memory": memory})
    seen, reward, ended, timed_out, _ = env.step(action if action.ndim else about["codes"][action])
    score, steps, over = score + reward, steps + 1, ended or timed_out
print(score)
