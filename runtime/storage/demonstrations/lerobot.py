"""A LeRobot data set: version 2.1, with files for each episode, or 3, with several in a file."""

import io
import json
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from dtamer.runtime.errors import InputError, require
from dtamer.runtime.specs import Frame
from dtamer.runtime.storage.demonstrations.source import Sample, Source, decode
from dtamer.runtime.tasks.footage import timed_frames

INFO = "meta/info.json"
STATES = "observation.state", "observation.environment_state"
PLACE = "chunk_index", "file_index", "from_timestamp"  # of an episode's video, in version 3


def open_dataset(root: Path, picked: Sequence[str] = ()) -> Source:
    """`picked` names cameras by the last word of their keys."""
    info = json.loads((root / INFO).read_bytes())
    if (version := info["codebase_version"])[:3] not in ("v2.", "v3."):
        raise InputError(f"{root} is a LeRobot data set of {version}: convert it to v2.1 or v3.0")
    features = info["features"]
    filmed = sorted(key for key in features if features[key]["dtype"] in ("video", "image"))
    keys = {key.rpartition(".")[2]: key for key in filmed}
    for name in set(picked) - set(keys):
        raise InputError(f"{root} has no camera {name!r}: choose from {', '.join(keys) or 'none'}")
    states, steps = [key for key in STATES if key in features], info.get("total_frames", 0)

    def read(wanted: Sequence[str]) -> Iterator[Sample]:
        cameras = [keys[name] for name in wanted]
        videos = {
            key: _Video(root, info, key) for key in cameras if features[key]["dtype"] == "video"
        }
        columns = {"episode_index", "timestamp", "action", *states, *cameras} - set(videos)
        count = 0
        for count, row in enumerate(_rows(root / "data", columns), 1):  # noqa: B007
            episode, state = row["episode_index"], np.hstack([[], *(row[key] for key in states)])
            pictures = [
                videos[key].at(episode, row["timestamp"])
                if key in videos
                else _still(root, row[key])
                for key in cameras
            ]
            yield Sample(episode, row.get("action"), pictures, state)
        if count < steps:
            raise ValueError(f"it has {count:,} of its {steps:,} frames")

    shapes = {name: tuple(features[keys[name]]["shape"]) for name in picked or keys}
    sizes = {name: shape[1:] if shape[0] <= 3 else shape[:2] for name, shape in shapes.items()}
    sensors = [name for key in states for name in _names(features[key])]
    return Source(read, sizes, _names(features.get("action", {})), sensors, info["fps"], steps)


class _Video:
    """One camera's frames, which are asked for in order."""

    def __init__(self, root: Path, info: dict[str, Any], key: str) -> None:
        require("av", "demos")
        self._root, self._info, self._key, self._t = root, info, key, math.inf
        self._path: Path | None = None
        columns = [f"videos/{key}/{name}" for name in PLACE]
        episodes = _rows(root / "meta" / "episodes", {"episode_index", *columns})
        self._places = {row["episode_index"]: [row[name] for name in columns] for row in episodes}

    def at(self, episode: int, t: float) -> Frame:
        info, half = self._info, 0.5 / self._info["fps"]
        if info["codebase_version"] < "v3":
            start, numbers = 0, {"episode_chunk": episode // info["chunks_size"]}
        else:
            chunk, file, start = self._places[episode]
            numbers = {"chunk_index": chunk, "file_index": file}
        name = info["video_path"].format(video_key=self._key, episode_index=episode, **numbers)
        if self._root / name != self._path or self._t > start + t + half:
            self._path, self._t = self._root / name, -math.inf
            self._frames = timed_frames(self._path)
        while self._t < start + t - half:
            if (found := next(self._frames, None)) is None:
                raise ValueError(f"{name} ends early")
            self._t, self._frame = found
        return self._frame


def _rows(folder: Path, columns: set[str]) -> Iterator[dict[str, Any]]:
    parquet = require("pyarrow.parquet", "demos")
    for path in sorted(folder.rglob("[!.]*.parquet")):
        with parquet.ParquetFile(path, buffer_size=2**20, pre_buffer=False) as file:
            present = sorted(columns & set(file.schema_arrow.names))
            for batch in file.iter_batches(64, columns=present, use_threads=False):
                yield from batch.to_pylist()


def _still(root: Path, image: dict[str, Any]) -> Frame:
    return decode(io.BytesIO(image["bytes"]) if image["bytes"] else root / image["path"])


def _names(feature: dict[str, Any]) -> list[str]:
    """They may be in groups, as {"motors": [...]}; be one word for all; or be absent."""
    names = feature.get("names") or []
    if isinstance(names, dict):
        names = [name for group in names.values() for name in np.ravel(group)]
    return list(map(str, names)) if [len(names)] == feature.get("shape") else []
