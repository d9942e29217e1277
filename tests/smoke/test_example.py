"""The example CI workflow."""

import re
import shlex
import subprocess
from pathlib import Path

import typer

from temporal_ops.adapters.conda import CondaProgram
from temporal_ops.cli.main import app

EXAMPLE = Path(__file__).parents[2] / "examples/ci/upgrade.yml"
ACTIONLINT = CondaProgram("actionlint", ("actionlint 1.*",))


def test_actionlint_accepts_it():
    own_label = 'label "temporal" is unknown'
    done = subprocess.run(
        [ACTIONLINT.path("actionlint"), "-ignore", own_label, EXAMPLE], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_its_commands_and_options_exist():
    commands = typer.main.get_command(app).commands
    calls = [shlex.split(call) for call in re.findall(r"^[^#\n]*temporal-ops (.*)", EXAMPLE.read_text(), re.MULTILINE)]
    assert {name for name, *_ in calls} == {"check", "replay", "upgrade", "smoke", "apply"}
    for name, *arguments in calls:
        known = {option for parameter in commands[name].params for option in parameter.opts}
        assert {argument for argument in arguments if argument.startswith("--")} <= known, name
