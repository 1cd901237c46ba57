import subprocess
import sys

import pytest

from unest.cli.app import COMMANDS


def test_help_loads_nothing_heavy():
    code = "import sys, unest, unest.cli.app; print({'torch', 'numpy', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize("command", COMMANDS)
def test_every_help_has_an_example(cli, command):
    assert f"  unest {command} " in cli(command, "--help").out.partition("Example")[2]


def test_an_unknown_option_is_an_error_without_a_traceback(cli):
    outcome = cli("train", "a", "b", "--out", "c", "--minuts", "3")
    assert outcome.code == 2
    assert "--minutes" in outcome.err
    assert "Traceback" not in outcome.err


def test_a_glob_that_the_shell_expanded_is_named_as_the_cause(cli):
    outcome = cli("translate", "model", "a/mr.nii.gz", "b/mr.nii.gz", "--out", "c")
    assert outcome.code == 2
    assert "'b/mr.nii.gz'" in outcome.err
    assert "in quotes" in outcome.err


def test_no_summary_of_a_command_is_cut_short(cli):
    assert "..." not in cli("-h").out.partition("Commands:")[2]
