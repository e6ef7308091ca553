import subprocess
import sys

import click
import pytest

from dtamer.cli.main import COMMANDS, main

HELP = """
import sys
from dtamer.cli.main import main
main(["--help"], standalone_mode=False)
assert not {"numpy", "onnxruntime", "gymnasium", "pygame", "torch"} & set(sys.modules)
"""


def test_help_lists_every_command_and_loads_nothing_slow():
    text = subprocess.check_output([sys.executable, "-c", HELP], text=True)
    assert all(f"\n  {name} " in text for name in COMMANDS)


@pytest.mark.parametrize(
    ("args", "line"),
    [
        (["trian"], "No such command 'trian'"),
        (["--fast"], "See dtamer --help"),
        (["evaluate"], "See dtamer evaluate --help"),
        (["evaluate", "nothing-here"], "nothing-here"),
    ],
)
def test_a_mistake_gets_one_line(refused, args, line):
    assert line in refused(*args)


def test_an_error_of_the_system_gets_one_line(refused, monkeypatch):
    def deny(path, warn):
        raise PermissionError(13, "Permission denied", "agent.npz")

    monkeypatch.setattr("dtamer.runtime.activities.rebuild.load_player", deny)
    assert refused("evaluate", "agent.npz") == "Error: agent.npz: Permission denied"


def test_no_command_drops_an_option_that_is_given_twice(refused):
    for name in COMMANDS:
        for option in main.get_command(None, name).params:
            if isinstance(option, click.Option) and not (option.multiple or option.is_flag):
                flag = option.opts[0]
                assert f"{flag} is given more than once" in refused(name, flag, 1, f"{flag}=2")
    assert "two values" in refused("train", "--env-arg", "a=1", "--env-arg", "a=2")
    assert "no agent file" in refused("evaluate", "nothing", "--games", 1, "--games", 1)
