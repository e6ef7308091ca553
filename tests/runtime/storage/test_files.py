"""The one durable writer, on imitations of macOS and Windows."""

import os

import pytest

from dtamer.runtime.storage import files
from dtamer.runtime.storage.runlog.recorder import how_to_go_on


def write(path, data):
    with files.atomic_write(path) as file:
        file.write(data)


@pytest.mark.parametrize("supported", [True, False])
def test_macos_flushes_the_drives_cache_where_it_can(supported, tmp_path, monkeypatch):
    fcntl, calls = pytest.importorskip("fcntl"), []

    def control(descriptor, command):
        if not supported:
            raise OSError(45, "Operation not supported")
        calls.append((command, (tmp_path / "a").exists()))

    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", control)
    monkeypatch.setattr(os, "fsync", lambda _: calls.append(("fsync", (tmp_path / "a").exists())))
    write(tmp_path / "a", b"new")
    how = 51 if supported else "fsync"
    assert calls == [(how, False), (how, True)]  # the file, and then its folder


def test_windows_waits_for_a_reader_but_not_for_ever(tmp_path, monkeypatch):
    write(path := tmp_path / "a", b"old")
    replace, waits, reads_for = os.replace, [], 1.0

    def refuse(old, new):
        if sum(waits) < reads_for:
            raise PermissionError(13, "Access is denied", str(old))
        replace(old, new)

    monkeypatch.setattr(os, "replace", refuse)
    monkeypatch.setattr(files.time, "sleep", waits.append)
    write(path, b"new")
    reads_for = 60.0
    with pytest.raises(PermissionError) as refusal:
        write(path, b"newer")
    assert refusal.value.filename == str(path)
    assert path.read_bytes() == b"new" and list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("settings", "advice"),
    [
        ({}, "dtamer train --resume 'my run'"),
        ({"agent": {"learner": "mine:Own"}}, "dtamer --import mine train --resume 'my run'"),
        ({"task_settings": {"made_in_python": True}}, "teach(env, start_from='my run')"),
        ({"study": {}}, "dtamer study command"),
    ],
)
def test_advice_on_going_on_works_as_it_is_given(settings, advice):
    assert how_to_go_on("my run", {"agent": {"learner": "judged"}} | settings).endswith(advice)
