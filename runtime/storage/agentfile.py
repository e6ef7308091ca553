"""The agent file: a numpy .npz archive of a JSON header, the encoder and the learner's arrays."""

import json
import os
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import IO, TypeVar

import numpy as np

from dtamer.runtime.agent.core import Agent
from dtamer.runtime.agent.snapshot import FORMAT_VERSION, Snapshot
from dtamer.runtime.encoders.encoder import VECTOR, Encoder
from dtamer.runtime.errors import InputError, raise_unless_damage, without_secrets
from dtamer.runtime.formats.checksum import append_zip_checksum
from dtamer.runtime.formats.kinds import FileKind, reading, refuse_newer, refuse_other_kind
from dtamer.runtime.storage.files import atomic_write
from dtamer.runtime.storage.legacy import agent as older_agent
from dtamer.runtime.storage.legacy import encoder as older_encoder

MAX_BYTES = 200 * 10**6  # packed or unpacked
MAX_HEADER_BYTES = 10**6
MAX_ARRAYS = 1000
MAX_EMPTY_SIDE = 10**6  # an empty array takes no bytes, but its rows still take time
REMEDY = "give a run, or a file from Agent.save"
TRIAL_STEPS = 12

A = TypeVar("A", bound=Agent)


def save_snapshot(snapshot: Snapshot, path: str | os.PathLike[str]) -> None:
    header = json.dumps(
        {"kind": "agent", "version": FORMAT_VERSION} | without_secrets(snapshot.header)
    )
    arrays = {"header": np.frombuffer(header.encode(), np.uint8)} | snapshot.arrays
    if sum(array.nbytes + 1024 for array in arrays.values()) > MAX_BYTES:
        raise InputError(
            f"the agent has grown past {MAX_BYTES // 10**6} MB, so {path} was not written: "
            "teach for less long"
        )
    with atomic_write(Path(path)) as file:
        np.savez(file, allow_pickle=False, **arrays)
        append_zip_checksum(file)


def load_snapshot(path: str | os.PathLike[str]) -> Snapshot:
    if not Path(path).is_file():
        raise InputError(f"there is no agent file {path}: {REMEDY}")
    refuse_other_kind(path, FileKind.AGENT, REMEDY)
    _check_size(os.path.getsize(path), 0, path)
    with open(path, "rb") as file, reading(file, path, FileKind.AGENT, REMEDY):
        return _read(file, path)


def load_agent(path: str | os.PathLike[str], kind: type[A]) -> A:
    return open_snapshot(load_snapshot(path), kind, os.fspath(path))


def open_snapshot(snapshot: Snapshot, kind: type[A], name: str) -> A:
    """Its agent, after a trial on a copy has shown that it acts and learns."""
    header, arrays = snapshot.header, snapshot.arrays
    try:
        encoder = None
        if "encoder" in arrays or header["encoder"] != VECTOR:
            encoder = Encoder(arrays["encoder"].tobytes(), str(header["encoder"]))
            older_encoder.upgrade(encoder)
        with np.errstate(all="ignore"):
            _try_out(snapshot, encoder)
        return kind.from_snapshot(snapshot, encoder)
    except InputError as error:
        raise InputError(f"{name} cannot be loaded: {error}") from error
    except Exception as error:  # a learner may fail in any way on arrays that are not its own
        raise_unless_damage(error, name)
        raise InputError(f"{name} is damaged ({error!r:.80}): use another copy") from error


def _try_out(snapshot: Snapshot, encoder: Encoder | None) -> None:
    saved = snapshot.arrays
    copies = {name: array.copy() for name, array in saved.items()}
    agent = Agent.from_snapshot(replace(snapshot, arrays=copies), encoder)
    for name, array in agent.snapshot().arrays.items():
        if name in saved and saved[name].shape != array.shape:
            raise ValueError(f"{name} has the wrong shape")
    for name, array in saved.items():
        columns = [array[field] for field in array.dtype.names or ()] or [array]
        if any(np.isnan(column).any() for column in columns):
            raise ValueError(f"{name} holds NaN")
    features, sensors = agent.features + 1, np.ones(agent.sensor_count, np.float32)
    start = agent.timing.last or 0.0
    for step in range(TRIAL_STEPS + 1):
        agent.learning, now = step > 0, start + (step + 1) / agent.rate
        if step == TRIAL_STEPS:
            agent.feedback(1.0, now)
        action = agent.act_on_features(features, sensors, now)
        if not (np.isfinite(agent.choice.values).all() and np.isfinite(action).all()):
            raise ValueError("it predicts NaN or infinity")


def _read(file: IO[bytes], path: object) -> Snapshot:
    with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
        if "header" not in archive:
            raise InputError(f"{path} is {FileKind.ZIP}, not {FileKind.AGENT}: {REMEDY}")
        assert archive.zip is not None
        members = archive.zip.infolist()
        _check_size(sum(info.file_size for info in members), len(members) - 1, path)
        if {info.compress_type for info in members} - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
            raise ValueError("zipfile unpacks other methods without a bound")
        if archive.zip.testzip() or archive.zip.getinfo("header.npy").file_size > MAX_HEADER_BYTES:
            raise ValueError("a member fails its CRC, or the header is too long")
        header = json.loads(archive["header"].tobytes())
        if header.pop("kind") != "agent":
            raise ValueError("another kind of file")
        refuse_newer(version := header.pop("version"), FORMAT_VERSION, path)
        arrays = {name: archive[name] for name in archive if name != "header"}
    if any(not a.nbytes and max(a.shape, default=0) > MAX_EMPTY_SIDE for a in arrays.values()):
        raise ValueError("an empty array has too many rows")
    return older_agent.upgrade(Snapshot(header, arrays, version))


def _check_size(size: int, arrays: int, path: object) -> None:
    if size > MAX_BYTES or arrays > MAX_ARRAYS:
        raise InputError(
            f"{path} holds more than an agent can ({MAX_BYTES // 10**6} MB, {MAX_ARRAYS} arrays): "
            f"{REMEDY}"
        )
