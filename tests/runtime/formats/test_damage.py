"""Damage is called damage, and nothing else is."""

import shutil
import zipfile
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch

from dtamer.runtime import Agent, InputError
from dtamer.runtime.encoders.encoder import Encoder
from dtamer.runtime.formats import checksum
from dtamer.runtime.storage.recording import read_origin
from dtamer.trainer.encoders.checkpoint import load_checkpoint
from dtamer.trainer.export.encoder import export

FORMATS = Path(__file__).parents[2] / "formats"
LOADERS = {"a.onnx": Encoder.open, "a.pt": load_checkpoint, "a.npz": Agent.load}


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    """A folder with an encoder, a checkpoint and an agent, as they are written now."""
    folder = tmp_path_factory.mktemp("sound")
    checkpoint = load_checkpoint(FORMATS / "checkpoint-v4.pt")
    checkpoint.save(folder / "a.pt")
    export(checkpoint, folder / "a.onnx")
    Agent(folder / "a.onnx", ["stay", "go"]).save(folder / "a.npz")
    return folder


def flipped(data, place):
    changed = bytearray(data)
    changed[place] ^= 1 << place % 8
    return changed


@pytest.mark.parametrize("name", LOADERS)
def test_a_flipped_bit_anywhere_is_named(name, sound, tmp_path, refused):
    data, path = (sound / name).read_bytes(), tmp_path / name
    LOADERS[name](sound / name)
    for place in [*range(0, len(data), len(data) // 100), *range(-checksum.SIZE - 2, 0)]:
        path.write_bytes(flipped(data, place))
        with pytest.raises(InputError, match=f"{name} is .*damaged"):
            LOADERS[name](path)
    for place in (0, len(data) // 2):
        path.write_bytes(flipped(data, place))
        assert f"{name} is damaged" in refused("inspect", name)


@pytest.mark.parametrize("kept", ["checkpoint-v1.pt", "agent-v1-paper.npz"])
def test_a_zip_of_version_1_is_held_to_its_crcs(kept, tmp_path, refused):
    with zipfile.ZipFile(FORMATS / kept) as old, zipfile.ZipFile(tmp_path / kept, "w") as plain:
        for member in old.namelist():
            plain.writestr(member, old.read(member))
        largest = max(plain.infolist(), key=lambda info: info.file_size)
    data = (tmp_path / kept).read_bytes()
    (tmp_path / kept).write_bytes(flipped(data, largest.header_offset + largest.file_size // 2))
    assert "damaged" in refused("inspect", kept)


def test_a_flipped_bit_in_a_recordings_header_is_named(kept):
    folder = kept("recording-v2")
    data, origin = (folder / "recording.json").read_bytes(), read_origin(folder)
    for place in [place for place, byte in enumerate(data) if not chr(byte).isspace()]:
        (folder / "recording.json").write_bytes(flipped(data, place))
        with pytest.raises(InputError, match="damaged"):
            read_origin(folder)
    (folder / "recording.json").write_bytes(data.replace(b"\n", b"\r\n"))
    assert read_origin(folder) == origin


def test_a_flipped_bit_in_a_recordings_frames_is_named(kept, refused):
    [part] = kept("recording-v2").glob("*.npy")
    part.write_bytes(flipped(part.read_bytes(), 1000))
    assert "checksum does not match" in refused("pretrain", "--frames", part.parent)


def test_other_programs_still_open_them(sound):
    model = onnx.load(sound / "a.onnx")
    assert [entry.key for entry in model.metadata_props] == ["dtamer", "sha256"]
    assert model.SerializeToString() == (sound / "a.onnx").read_bytes()
    for name in ("a.pt", "a.npz"):
        with zipfile.ZipFile(sound / name) as archive:
            assert archive.comment.startswith(checksum.MARK)


def test_a_sound_file_of_another_kind_is_called_what_it_is(sound, tmp_path, refused, dtamer):
    shutil.copytree(sound, tmp_path, dirs_exist_ok=True)
    np.savez("plain.npz", a=np.zeros(3))
    torch.save({"weight": torch.zeros(3)}, "other.pt")
    model = onnx.load("a.onnx")
    del model.metadata_props[:]
    onnx.save(model, "other.onnx")
    for name, found, wrong_for in [
        ("a.npz", "an agent file", [Encoder.open, load_checkpoint]),
        ("a.pt", "a checkpoint", [Encoder.open, Agent.load]),
        ("a.onnx", "an encoder", [load_checkpoint, Agent.load]),
        ("plain.npz", "a zip archive", LOADERS.values()),
        ("other.pt", "torch's, but", [load_checkpoint]),
        ("other.onnx", "ONNX, but", [Encoder.open]),
    ]:
        for load in wrong_for:
            with pytest.raises(InputError, match=f"^{name} is {found},? not "):
                load(Path(name))
    assert "run dtamer export a.pt, and give" in refused("train", "--encoder", "a.pt")
    dtamer("export", "a.pt")
    assert Encoder.open("encoders/a.onnx").data == Path("a.onnx").read_bytes()


@pytest.mark.parametrize(
    ("name", "call", "error"),
    [
        ("a.onnx", "onnxruntime.InferenceSession", RuntimeError("Exception: std::bad_alloc")),
        (FORMATS / "policy-v2.onnx", "onnxruntime.InferenceSession", MemoryError()),
        ("a.pt", "torch.load", RuntimeError("DefaultCPUAllocator: can't allocate memory")),
        ("a.npz", "zipfile.ZipFile.open", MemoryError()),
        ("a.npz", "dtamer.runtime.storage.agentfile._try_out", MemoryError()),
    ],
)
def test_a_lack_of_memory_is_not_the_files_fault(name, call, error, sound, refused, monkeypatch):
    def fail(*args, **options):
        raise error

    monkeypatch.setattr(call, fail)
    line = refused("inspect", sound / name)
    assert line.startswith("Error: out of memory (reading ") and "damaged" not in line
