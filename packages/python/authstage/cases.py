"""The built-in scenarios, as cases of your own tests."""

import json
import os
import subprocess
from collections.abc import Sequence
from unittest import SkipTest

from .binary import binary
from .stage import StageError

FAILED, SKIPPED = 1, 4


def _scenario(*words: str) -> subprocess.CompletedProcess[str]:
    command = [os.fspath(binary()), *words]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
    if done.returncode not in (0, FAILED, SKIPPED):
        raise StageError((done.stdout + done.stderr).strip())
    return done


def scenarios(*selectors: str) -> list[str]:
    """The names of the scenarios that suites, globs or `core` select."""
    listed = json.loads(_scenario("list", "--format=json", "--", *selectors).stdout)
    return [scenario["name"] for scenario in listed]


def run_scenario(
    name: str, client: str | os.PathLike[str] = "scenario.toml", *, args: Sequence[str] = ()
) -> None:
    """Runs one scenario on a profile. A failure raises with the report, and a skip skips the test.

    `args` are further options for `scenario run`.
    """
    __tracebackhide__ = True
    done = _scenario("run", f"--client={os.fspath(client)}", *args, "--", name)
    if done.returncode == FAILED:
        raise AssertionError(f"{name} failed\n{done.stdout}")
    if done.returncode == SKIPPED:
        raise SkipTest(done.stdout.strip())
