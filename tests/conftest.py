import os
import shutil
import signal
import subprocess

import pytest
from click.testing import CliRunner

from dtamer.cli.main import main

# A shell's background job ignores Ctrl-C, and dtamer then leaves it so.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def dtamer(tmp_path, monkeypatch):
    """Run a command in an empty folder, and return what it wrote to stdout."""
    monkeypatch.chdir(tmp_path)

    def run(*args):
        result = CliRunner().invoke(main, [str(arg) for arg in args], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    return run


@pytest.fixture
def refused(tmp_path, monkeypatch):
    """Run a command that must fail with one line on stderr, and return that line."""
    monkeypatch.chdir(tmp_path)

    def run(*args):
        result = CliRunner().invoke(main, [str(arg) for arg in args], catch_exceptions=False)
        assert result.exit_code != 0, result.output
        [line] = result.stderr.splitlines()
        return line

    return run


@pytest.fixture(scope="module")
def xvfb():
    """The name of a virtual X display."""
    if not (shutil.which("Xvfb") and shutil.which("xdotool")):
        pytest.skip("needs Xvfb and xdotool")
    reader, writer = os.pipe()
    command = ["Xvfb", "-displayfd", str(writer), "-screen", "0", "1280x800x24", "-noreset"]
    with subprocess.Popen([*command, "-nolisten", "tcp"], pass_fds=[writer]) as server:
        os.close(writer)
        try:
            with os.fdopen(reader) as pipe:
                yield f":{int(pipe.readline())}"
        finally:
            server.terminate()
