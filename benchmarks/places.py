"""Probe the places encoder, whole and with each mechanism taken out, without teaching an agent.

    python benchmarks/places.py [TASK ...] [--seeds 2] [--without offsets ...]

A figure is the share of held-out frames in which a small head picks an action that the trainer
wants, after 450 verdicts of which a tenth are wrong. The tasks are grades.py's.
"""

import argparse
import os
import statistics
from contextlib import closing
from dataclasses import replace
from typing import Any

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import numpy as np
import torch
from grades import TASKS
from torch import Tensor

from dtamer.runtime.agent.actor import RandomActor
from dtamer.runtime.encoders.preprocess import reduce
from dtamer.runtime.tasks import open_task
from dtamer.trainer.data.collect import Footage, InColour, collect
from dtamer.trainer.encoders.places.features import remember
from dtamer.trainer.encoders.places.keypoints import join_keypoints
from dtamer.trainer.encoders.places.settings import Settings
from dtamer.trainer.encoders.places.train import fit
from dtamer.trainer.encoders.places.view import prepare

PICTURES = ["Pong", "LavaGap", "Defend", "Park", "Ball", "Line"]
FRAMES, PROBED = 3000, 2400  # to pretrain on, and to probe
VERDICTS, WRONG, FOLDS, HIDDEN = 450, 0.1, 4, 32
# The settings that take each mechanism out, and the tasks that it is for.
ABLATIONS: dict[str, tuple[dict[str, Any], list[str]]] = {
    "nothing": ({}, PICTURES),
    "training": ({"steps": 0}, PICTURES),
    "colour weights": ({"attention_cost": 100}, ["Defend", "Ball"]),
    "exposure": ({"steadier": 0}, ["Ball", "Line"]),
    "neighbourhood": ({"usual_nearby": 0}, ["LavaGap"]),
    "merging": ({"merge_below": 1e-9, "merge_peers_below": 1e-9}, ["LavaGap", "Defend", "Park"]),
    "splitting": ({"split_above": 99}, ["Pong", "Defend"]),
    "tracks": ({"track_margin": 999}, ["Pong"]),
    "body": ({"controlled": 2}, ["Pong", "Park"]),
    "moving view": ({"moving_view": 2}, ["Defend", "Ball", "Line"]),
    "scales": ({"saliency_power": 0}, ["Defend", "Ball", "Line"]),
    "offsets": ({"offset_scale": 0}, ["Pong", "Park"]),
    "shape": ({"shape_scale": 0}, ["LavaGap"]),
    "motion": ({"motion_scale": 0}, ["Pong"]),
}


def play(name: str, seed: int) -> tuple[Footage, Footage, Tensor]:
    """Random play; play that often obeys the trainer; and the actions wanted in the second."""
    entry, rng = TASKS[name], np.random.default_rng(seed)
    with closing(open_task(entry.env, seed, entry.options.for_frames())) as task:
        footage, names = collect(task, FRAMES, seed, InColour()), task.spec.actions.names
        actor, obeys, game = RandomActor(names, seed + 1, task.spec.pace.rate), False, 0
        frames, clips, wanted = [], [], []
        task.reset()
        for _ in range(PROBED):
            wish = entry.opinion(task.env.unwrapped) or []
            frames.append(reduce(frame := task.observe(), footage.crop).copy())
            clips.append(game)
            wanted.append([action in wish for action in names])
            if rng.random() < 1 / task.spec.pace.rate:
                obeys = rng.random() < 0.6
            if task.apply(names.index(wish[0]) if obeys and wish else actor.act(frame, 0)).done:
                task.reset()
                game += 1
    return footage, Footage(np.array(frames), np.array(clips), None), torch.tensor(wanted)


@torch.no_grad()
def encode(footage: Footage, probed: Footage, settings: Settings, seed: int) -> Tensor:
    model = fit(footage, settings, seed).model
    frames = prepare(probed.frames, np.arange(PROBED), model.locator.size)
    keypoints = join_keypoints([model.keypoints(part) for part in frames.split(100)])
    follows = torch.from_numpy(np.diff(probed.clips, prepend=-1) == 0)
    return model.features(keypoints, remember(keypoints).roll(1, 0) * follows[:, None])


def probe(features: Tensor, wanted: Tensor, seed: int) -> float:
    """One head for each fold, trained side by side with weight decay and a group lasso."""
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
    return float(wanted[rows, head(features).argmax(2)[fold, rows]][judged].float().mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", default=PICTURES, help=" ".join(PICTURES))
    parser.add_argument("--without", nargs="*", choices=ABLATIONS, default=list(ABLATIONS))
    parser.add_argument("--first-seed", type=int, default=100)
    parser.add_argument("--seeds", type=int, default=1)
    args = parser.parse_args()
    for name in args.names:
        for seed in range(args.first_seed, args.first_seed + args.seeds):
            footage, probed, wanted = play(name, seed)
            for without in args.without:
                changes, tasks = ABLATIONS[without]
                if name in tasks or name not in PICTURES:
                    features = encode(footage, probed, replace(Settings(), **changes), seed)
                    shares = [probe(features, wanted, seed + draw) for draw in range(4)]
                    print(
                        f"{name:12}seed {seed}  without {without:16}{statistics.fmean(shares):.2f}"
                        f" ({min(shares):.2f} to {max(shares):.2f}), {features.shape[1]} features",
                        flush=True,
                    )


if __name__ == "__main__":
    main()
