"""Runs the client under `scenario`, and remembers the results."""

import compileall
import functools
import hashlib
import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from install import CACHE, HAS_VERDICTS, TARGET, SetupError, without_public_roots

from reports import HERE

BINARY = Path(os.environ.get("SCENARIO") or TARGET / "debug/scenario")
PROFILE = HERE / "profile.toml"
# Seconds. A hang lasts this long, twice over. It is above the 10 s after which the client gives up
# on a stalled authorization server.
TIMEOUT = 12


@dataclass(frozen=True)
class Finding:
    scenario: str
    rule: str
    level: str
    message: str

    @property
    def identity(self) -> tuple[str, str, str]:
        return self.scenario, self.rule, self.level


@dataclass(frozen=True)
class Result:
    summaries: dict[str, str]
    findings: list[Finding]
    broken: list[str]
    """Scenarios in which the harness itself failed."""
    consulted: dict[str, set[str]]
    """For each switch, the scenarios in which the client asked about it."""


@functools.cache
def _fingerprint() -> str:
    if not BINARY.is_file():
        raise SetupError(f"there is no {BINARY}; build it, or set SCENARIO")
    # The client starts thousands of times, and may be told not to write bytecode itself.
    compileall.compile_dir(HERE / "client", quiet=1)
    digest = hashlib.sha256()
    for path in (BINARY, PROFILE, *sorted((HERE / "client").glob("*.py"))):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def run(scenarios: list[str], bug: str = "", fail_fast: bool = False, reuse: bool = True) -> Result:
    arguments = [*scenarios, "--seed=1", "--jobs=2", "--keep-going", f"--env=BUG={bug}"]
    # The client logs a switch under its scenario's name, which a shared run does not have.
    arguments += [f"--timeout={TIMEOUT}", "--no-sharing"]
    if fail_fast:
        arguments.append("--fail-fast")
    name = hashlib.sha256(" ".join(arguments).encode()).hexdigest()[:16]
    saved = CACHE / "field" / _fingerprint() / f"{name}.json"
    if reuse and saved.exists():
        return _parse(json.loads(saved.read_text()))
    raw = _execute(arguments)
    result = _parse(raw)
    if reuse and not result.broken:
        saved.parent.mkdir(parents=True, exist_ok=True)
        draft = saved.with_suffix(f".{os.getpid()}")
        draft.write_text(json.dumps(raw))
        draft.replace(saved)
    return result


@functools.cache
def core() -> frozenset[str]:
    listing = subprocess.check_output([BINARY, "list", "core", "--format=json"])
    return frozenset(scenario["name"] for scenario in json.loads(listing))


def _execute(arguments: list[str]) -> dict[str, Any]:
    env = without_public_roots()
    # A version manager's shim takes longer to start than the client does.
    env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{env['PATH']}"
    with tempfile.NamedTemporaryFile("r") as log:
        options = [f"--client={PROFILE}", "--format=json", f"--env=FIELD_CONSULTED={log.name}"]
        command = [str(BINARY), "run", *arguments, *options]
        done = subprocess.run(command, check=False, env=env, capture_output=True, text=True)
        if done.returncode not in HAS_VERDICTS or not done.stdout:
            raise SetupError(f"`scenario run` exited with {done.returncode}: {done.stderr.strip()}")
        wanted = ("name", "summary", "verdict", "findings", "observed")
        scenarios = [
            {key: s.get(key) for key in wanted} for s in json.loads(done.stdout)["scenarios"]
        ]
        return {"scenarios": scenarios, "consulted": sorted(set(log.read().splitlines()))}


def _parse(raw: dict[str, Any]) -> Result:
    summaries = {scenario["name"]: scenario["summary"] for scenario in raw["scenarios"]}
    consulted: dict[str, set[str]] = {}
    for line in raw["consulted"]:
        switch, _, name = line.partition(" ")
        if name in summaries:
            consulted.setdefault(switch, set()).add(name)
    findings = [
        Finding(scenario["name"], finding["rule"], finding["level"], finding["message"])
        for scenario in raw["scenarios"]
        for finding in (scenario["findings"] or []) + (scenario["observed"] or [])
    ]
    broken = [scenario["name"] for scenario in raw["scenarios"] if scenario["verdict"] == "error"]
    return Result(summaries, findings, broken, consulted)
