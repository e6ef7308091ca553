"""Probe the default encoder, whole and with each mechanism taken out, without teaching an agent.

    python benchmarks/ablations.py [TASK ...] [--seeds 2] [--without offsets ...]

A figure is the share of held-out frames in which a small head picks an action that the trainer
wants, after 450 verdicts of which a tenth are wrong. In the cluttered room those frames are in
other light. The tasks are grades.py's, and three more games.
"""

import argparse
import os
import statistics
from contextlib import closing
from dataclasses import replace
from typing import Any

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import grades
import numpy as np
import opinions
import torch
from grades import Entry, picture
from torch import Tensor

from dtamer.runtime.agent.actor import RandomActor
from dtamer.runtime.encoders.preprocess import reduce
from dtamer.runtime.tasks import open_task
from dtamer.runtime.tasks.options import Options
from dtamer.trainer.data.collect import Footage, InColour, collect
from dtamer.trainer.encoders.default.model import Model, untrained
from dtamer.trainer.encoders.default.settings import Settings
from dtamer.trainer.encoders.default.train import fit
from dtamer.trainer.encoders.default.view import prepare

BREAKOUT = picture(600, {"frameskip": 3}, rate=10, actions="stay=1,right=2,left=3")
TASKS = grades.TASKS | {
    "Bowling": Entry("ALE/Bowling-v5", picture(), opinions.bowling, 0),
    "Breakout": Entry("ALE/Breakout-v5", BREAKOUT, opinions.breakout, 0),
    "Catch": Entry("dtamer/Catch-v0", picture(), opinions.catch, 0),
}
GAMES = ["Pong", "Breakout", "Bowling", "Catch", "MountainCar", "LavaGap", "Defend", "Park"]
ROOMS = ["RoomBall", "RoomLine"]
FRAMES, PROBED, STREAMS = 3000, 2400, 12  # to pretrain on; to probe, in so many at once
VERDICTS, WRONG, FOLDS, HIDDEN = 450, 0.1, 4, 32
UNCHANGED = dict.fromkeys(("gain", "gamma", "tint", "shade", "grain_noise", "shift", "warp"), 0.0)
# The settings that take each mechanism out, and the tasks that it might serve.
ABLATIONS: dict[str, tuple[dict[str, Any] | None, list[str]]] = {
    "nothing": ({}, GAMES + ROOMS),
    "training": (None, GAMES + ROOMS),
    "uncovering": ({"uncovered": 1}, ["Catch", "LavaGap", "Bowling"]),
    "palette": ({"named": True}, ["Bowling", "LavaGap", "Catch", "Park"]),
    "merging": ({"merge_above": 9}, ["MountainCar", "LavaGap", "Defend", "Park"]),
    "splitting": ({"split_above": 99}, ["Pong", "Breakout", "Bowling"]),
    "standing": ({"standing": (9,)}, ["Bowling", "Breakout", "Pong"]),
    "static slots": ({"static_saliency": 0}, ["Bowling", "Breakout"]),
    "layout": ({"layout": 0}, ["Bowling", "LavaGap", "Pong"]),
    "prior": ({"unvisited": 1}, ["Pong", "Breakout"]),
    "reach": ({"usual_spreads": 0}, ["Catch", "LavaGap"]),
    "body": ({"controlled": 2}, ["Pong", "Breakout", "Catch"]),
    "arena": ({"outside": 1}, ["Pong", "Breakout"]),
    "zones": ({"zone_scale": 0}, ["Defend"]),
    "bearings": ({"bearing_scale": 0}, ["Defend", "RoomLine"]),
    "offsets": ({"offset_scale": 0}, ["Pong", "Park"]),
    "shape": ({"shape_scale": 0}, ["LavaGap"]),
    "motion": ({"motion_scale": 0}, ["MountainCar", "Pong"]),
    "scene": ({"busy": 2}, ROOMS),
    "places": ({"least_shown": 2}, ROOMS),
    "changed views": (UNCHANGED, ROOMS),
    "denoising": ({"noise": 0, "moment": 0}, ROOMS),
}


def play(entry: Entry, options: Options, seed: int) -> tuple[Footage, Tensor]:
    """Play that often obeys the trainer, and the actions wanted in it."""
    rng = np.random.default_rng(seed)
    with closing(open_task(entry.env, seed, options.for_frames())) as task:
        names, obeys, game = task.spec.actions.names, False, 0
        actor = RandomActor(task.spec.actions, seed, task.spec.pace.rate)
        frames, clips, wanted = [], [], []
        task.reset()
        for _ in range(PROBED):
            wish = entry.opinion(task.env.unwrapped) or []
            frames.append(reduce(frame := task.observe(), task.spec.observation.crop).copy())
            clips.append(game)
            wanted.append([action in wish for action in names])
            if rng.random() < 1 / task.spec.pace.rate:
                obeys = rng.random() < 0.6
            if task.apply(names.index(wish[0]) if obeys and wish else actor.act(frame, 0)).done:
                task.reset()
                game += 1
    return Footage(np.array(frames), np.array(clips), None), torch.tensor(wanted)


@torch.no_grad()
def encode(model: Model, footage: Footage) -> Tensor:
    steps = np.arange(PROBED).reshape(STREAMS, -1).T
    follows = torch.from_numpy(np.diff(footage.clips, prepend=-1) == 0)[:, None]
    memory, rows = torch.zeros(STREAMS, model.memory), []
    for step in steps:
        features, memory = model(prepare(footage, step, model.size), memory * follows[step])
        rows.append(features)
    return torch.stack(rows, 1).flatten(0, 1)


def probe(features: Tensor, wanted: Tensor, seed: int, other: list[Tensor]) -> float:
    """One head for each fold, trained side by side with weight decay and a group lasso.

    They are scored on the `other` features and wishes, or else each on its own fold.
    """
    torch.manual_seed(seed)
    (count, inputs), actions, judged = features.shape, wanted.shape[1], wanted.any(1)
    rows, fold = torch.arange(count), torch.arange(count) // 150 % FOLDS
    seen = torch.multinomial(
        (judged & (fold != torch.arange(FOLDS)[:, None])) * 1.0, VERDICTS, True
    )
    taken = torch.multinomial(wanted[seen].flatten(0, 1) + 0.5, 1).view(FOLDS, VERDICTS, 1)
    praised = wanted[seen].gather(2, taken) ^ (torch.rand(taken.shape) < WRONG)
    shapes = (inputs, HIDDEN), (1, HIDDEN), (HIDDEN, actions), (inputs, actions), (1, actions)
    weights = [(0.2 * torch.randn(FOLDS, *shape)).requires_grad_() for shape in shapes]
    first, bias, second, skip, offset = weights

    def head(x: Tensor) -> Tensor:
        return (x @ first + bias).relu() @ second + x @ skip + offset

    optimiser = torch.optim.Adam(weights, 0.03, fused=True)
    for _ in range(150):
        liked = 0.05 + 0.9 * head(features[seen]).softmax(2).gather(2, taken)
        loss = -torch.where(praised, liked, 1 - liked).log().sum()
        loss += sum(each.square().sum() for each in weights) / 2
        loss += 2 * torch.cat([first, skip], 2).norm(dim=2).sum()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    if other:
        return float(other[1].T.gather(0, head(other[0]).argmax(2)).float().mean())
    return float(wanted[rows, head(features).argmax(2)[fold, rows]][judged].float().mean())


def ablate(name: str, seed: int, mechanisms: list[str]) -> None:
    entry = TASKS[name]
    with closing(open_task(entry.env, seed, entry.options.for_frames())) as task:
        footage = collect(task, FRAMES, seed, InColour())
    plays = [play(entry, entry.options, seed + 1)]
    if entry.other_light:
        arguments = entry.options.env_args | {"light": entry.other_light}
        plays.append(play(entry, replace(entry.options, env_args=arguments), seed + 2))
    for without in mechanisms:
        changes, tasks = ABLATIONS[without]
        if name in tasks or name not in GAMES + ROOMS:
            settings = Settings(**changes or {})
            model = untrained(settings) if changes is None else fit(footage, settings, seed).model
            features, wanted, *other = (
                part for frames, wishes in plays for part in (encode(model, frames), wishes)
            )
            shares = [probe(features, wanted, seed + draw, other) for draw in range(4)]
            print(
                f"{name:12}seed {seed}  without {without:14}{statistics.fmean(shares):.2f}"
                f" ({min(shares):.2f} to {max(shares):.2f}), {features.shape[1]} features",
                flush=True,
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", default=GAMES + ROOMS, help=" ".join(GAMES + ROOMS))
    parser.add_argument("--without", nargs="*", choices=ABLATIONS, default=list(ABLATIONS))
    parser.add_argument("--first-seed", type=int, default=100)
    parser.add_argument("--seeds", type=int, default=1)
    args = parser.parse_args()
    for name in args.names:
        for seed in range(args.first_seed, args.first_seed + args.seeds):
            ablate(name, seed, args.without)


if __name__ == "__main__":
    main()
