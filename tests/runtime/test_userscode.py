import os
import sys

from dtamer.runtime.userscode import import_file


def test_an_edit_that_keeps_the_files_size_and_time_is_seen(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    monkeypatch.setattr(sys, "path", [*sys.path])
    for speed in (1, 2):
        (file := tmp_path / "edited.py").write_text(f"SPEED = {speed}")
        os.utime(file, (1e9, 1e9))
        assert speed == import_file(file).SPEED
