"""Play a game with an exported policy, and no dtamer: python play_policy.py FILE CartPole-v1

After the task's id, give KEY=VALUE for each of its arguments that the policy has left out.
"""

import json
import sys
from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np
import onnxruntime

LEAD = 0.08  # of an axis's range: how far a command may be driven ahead of a blocked joint


def find(seen: Any, path: list[Any]) -> np.ndarray:
    """One part of an observation. A key such as an enum is known by its text."""
    for key in path:
        if isinstance(seen, Mapping) and key not in seen:
            seen = {str(name): value for name, value in seen.items()}
        seen = seen[key]
    return np.asarray(seen)


def vector(seen: Any, parts: list[dict[str, Any]]) -> np.ndarray:
    flat = []
    for part in parts:
        values = find(seen, part["path"]).ravel()
        choices = zip(values, part["choices"], strict=False)
        flat += [value == start + np.arange(n) for value, (start, n) in choices] or [values]
    return np.concatenate(flat).astype(np.float32)


def picture(seen: Any, parts: list[dict[str, Any]]) -> np.ndarray:
    frames = []
    for part in parts:
        layout, (black, white) = part["layout"], part["range"]
        kept = tuple({"s": -1, "c": slice(3)}.get(axis, slice(None)) for axis in layout)
        pixels = find(seen, part["path"]).reshape(part["shape"])[kept]
        pixels = np.atleast_3d(np.moveaxis(pixels, 0, 2) if layout.endswith("chw") else pixels)
        frames.append(((pixels - black) * (255 / (white - black))).round().clip(0, 255))
    height = max(map(len, frames))
    padded = [np.pad(frame, [(0, height - len(frame)), (0, 0), (0, 0)]) for frame in frames]
    return np.hstack([frame * np.ones(3) for frame in padded]).astype(np.uint8)


def inputs(env: gymnasium.Env, seen: Any, about: dict[str, Any]) -> dict[str, np.ndarray]:
    """The policy of an agent that a program made knows no parts, and takes the whole."""
    found = []
    if about["options"].get("picture") == "rendering":
        found.append(np.atleast_3d(env.render())[..., :3])
    elif about["observe"] != "state":
        found.append(
            picture(seen, about["pictures"]) if "pictures" in about else np.atleast_3d(seen)
        )
    if about["sensors"]:
        found.append(vector(seen, about.get("numbers", [{"path": [], "choices": []}])))
    return dict(zip(["observation", "sensors"], found, strict=False))


def own_action(action: np.ndarray, about: dict[str, Any]) -> Any:
    if not action.ndim:
        return about["codes"][action]
    point = np.array(about["held"])
    point[about["codes"]] = action
    return point


def move(point: np.ndarray, last: Any, seen: Any, info: Any, about: dict[str, Any]) -> np.ndarray:
    """A relative policy's speeds are added to the last command. The first is the pose."""
    motion = about["relative"]
    low, high = np.transpose(motion["bounds"])
    pose = np.array(info.get("pos_agent", motion["rest"] if last is None else last), float)
    for axis, at in enumerate(motion["pose_at"]):
        if at is not None and np.isfinite(read := vector(seen, about["numbers"])[at]):
            pose[axis] = read
        elif at is not None and last is None:
            sys.exit(f"The policy moves from the pose, and axis {axis} reads {read}")
    if last is None:
        return pose.clip(low, high)
    step = motion["speed"] * motion["seconds"] * (high - low)
    lead = np.maximum(LEAD * (high - low), step)
    driven = (last + step * point).clip(
        np.minimum(last, pose - lead), np.maximum(last, pose + lead)
    )
    return (
        np.where(motion["relative"], driven, point).clip(low, high).clip(last - step, last + step)
    )


def make(task: str, typed: list[str], about: dict[str, Any]) -> gymnasium.Env:
    """The task that was typed. One that the policy names could import any module."""
    arguments = {key: literal(text) for key, text in (each.split("=", 1) for each in typed)}
    if task.split(":")[-1] == str(about["task"]).split(":")[-1]:
        arguments = about["options"].get("env_args", {}) | arguments
        if missing := [f"{key}=VALUE" for key in about.get("left_out", []) if key not in arguments]:
            sys.exit(f"A policy keeps no argument that is text: add {' '.join(missing)}")
    if about["options"].get("picture") == "rendering":
        arguments["render_mode"] = "rgb_array"
    env = gymnasium.make(task, **arguments, disable_env_checker=True)
    if about.get("reading", 1) > 1:
        switch_off_statistics(env)
    return env


def switch_off_statistics(env: Any) -> None:
    """As in teaching, with any clipping of what they give. The policy standardises by itself."""
    clips = []
    while isinstance(env, gymnasium.Wrapper):
        running = getattr(env, "update_running_mean", True)
        if isinstance(env, gymnasium.wrappers.NormalizeReward) and running:
            vars(env)["step"] = env.env.step
        if isinstance(env, gymnasium.ObservationWrapper):
            ready_made = type(env).__module__.startswith("gymnasium.")
            if hasattr(env, "obs_rms") and running:
                for each in [*clips, env]:
                    vars(each)["observation"] = np.float32
            elif not ready_made or type(env) is gymnasium.wrappers.TransformObservation:
                clips.append(env)
        env = env.env


def literal(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text


def main(file: str, task: str, *typed: str) -> None:
    policy = onnxruntime.InferenceSession(file)
    about = json.loads(policy.get_modelmeta().custom_metadata_map["dtamer"])
    env = make(task, list(typed), about)
    memory = np.zeros(policy.get_inputs()[-1].shape, np.float32)  # zeros at the start of a game
    (seen, info), score, steps, over = env.reset(seed=0), 0.0, 0, False
    space, command = env.action_space, None
    while not over:
        if steps % about["options"].get("repeat", 1) == 0:
            action, memory = policy.run(None, inputs(env, seen, about) | {"memory": memory})
        code = own_action(action, about)
        if about.get("relative"):
            code = command = move(code, command, seen, info, about)
        typed_code = np.array(code, space.dtype).reshape(space.shape)[()]
        seen, reward, ended, timed_out, info = env.step(typed_code)
        score, steps, over = score + float(reward or 0), steps + 1, ended or timed_out
    print(score)


if __name__ == "__main__":
    main(*sys.argv[1:])
