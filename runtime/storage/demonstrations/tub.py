"""A donkeycar tub: catalogs of JSON records or, before donkeycar 4, a file for each."""

import itertools
import json
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from dtamer.runtime.specs import MAX_RATE
from dtamer.runtime.storage.demonstrations.source import Sample, Source, decode

MANIFEST, CAMERA = "manifest.json", "cam/image_array"
GAP = 0.5  # seconds between records, after which the car has not been recording


def is_tub(path: Path) -> bool:
    if (path / MANIFEST).is_file():
        return any(path.glob("*.catalog"))
    return (path / "meta.json").is_file() and any(path.glob("record_*.json"))


def open_tub(folder: Path, skip: Callable[[Path, str], object]) -> Source:
    images = folder / "images" if (folder / MANIFEST).exists() else folder

    def read(wanted: Sequence[str]) -> Iterator[Sample]:
        episode, last = 0, (0, 0.0)
        for index, t, record in _records(folder, skip):
            image = images / PureWindowsPath(record[CAMERA]).name
            try:
                pictures = [decode(image) for _ in wanted]
            except OSError:
                skip(image, "missing or damaged")
                continue
            episode += index != last[0] + 1 or abs(t - last[1]) > GAP
            last, action = (index, t), [record.get("user/angle"), record.get("user/throttle")]
            driven = record.get("user/mode", "user") == "user" and None not in action
            yield Sample(episode, action if driven else None, pictures)

    times = [t for _, t, _ in itertools.islice(_records(folder, lambda *_: None), 200)]
    period = np.median(np.diff(times)) if times[1:] else 0
    rate = float(f"{1 / period:.2g}") if period * MAX_RATE >= 1 else None  # else a script wrote it
    return Source(read, {CAMERA: ()} if times else {}, ["angle", "throttle"], rate=rate)


def _records(folder: Path, skip: Callable[[Path, str], object]) -> Iterator[tuple[int, float, Any]]:
    """Each that has not been deleted, with its number and its seconds."""
    texts: Iterator[tuple[int, bytes]]
    if (folder / MANIFEST).exists():
        catalogs = json.loads((folder / MANIFEST).read_bytes().splitlines()[4])
        files = (folder / Path(name).name for name in catalogs["paths"])
        texts = enumerate(line for file in files for line in file.read_bytes().splitlines())
        deleted = set(catalogs["deleted_indexes"])
    else:
        numbered = {int(file.stem[7:]): file for file in folder.glob("record_[0-9]*.json")}
        texts = ((index, numbered[index].read_bytes()) for index in sorted(numbered))
        excluded = folder / "exclude.json"
        deleted = set(json.loads(excluded.read_bytes()) if excluded.exists() else ())
    for index, text in texts:
        try:
            record = json.loads(text)
        except ValueError:
            skip(folder / f"record {index}", "missing or damaged")
            continue
        if (index := record.get("_index", index)) not in deleted and record.get(CAMERA):
            yield index, record.get("_timestamp_ms", record.get("milliseconds", 0)) / 1000, record
