"""Runs buggy and fixed releases of real MCP clients, with loopback as their only network.

With no names: the pairs marked `quick`. It fails if a result differs from results.txt.
SCENARIO names the binary to test; without it the debug one is built.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import install
from install import TARGET, SetupError

import page
import pairs
import releases
import results
from pairs import Pair, Release
from results import RECORD, Charge, Result

REPORTS = TARGET / "history"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tests/history/run", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", metavar="CLIENT|PAIR", help="such as ai-sdk or ai-sdk/ping")
    add("--all", action="store_true", help="every pair")
    add(
        "--update",
        action="store_true",
        help="record the results and rewrite tests/history/README.md",
    )
    add("--saved", action="store_true", help=f"run nothing; use the last reports in {REPORTS}")
    add("--try", dest="trial", metavar="SELECTOR", help="run this instead, and compare nothing")
    add("--timeout", type=int, default=30, metavar="SECONDS", help="passed to `scenario run`")
    args = parser.parse_intermixed_args()
    if args.trial and (args.update or args.saved):
        parser.error("--try goes with neither --update nor --saved")
    return args


def select(known: list[Pair], args: argparse.Namespace) -> list[Pair]:
    names = set(args.names)
    if unknown := names - {name for pair in known for name in (pair.client, pair.name)}:
        raise SetupError(
            f"{min(unknown)} is neither a client nor a pair; see tests/history/README.md"
        )
    if names:
        return [pair for pair in known if names & {pair.client, pair.name}]
    return [pair for pair in known if args.all or pair.quick]


def run(binary: Path, release: Release, arguments: list[str], report: Path) -> None:
    settings = install.without_public_roots()
    settings["PATH"] = f"{releases.installed(release) / 'bin'}{os.pathsep}{settings['PATH']}"
    command = [str(install.HERE / "isolated"), str(binary), "run", *arguments]
    command += ["--keep-going", "--format=json", "--jobs=1", "--seed=1"]
    report.parent.mkdir(parents=True, exist_ok=True)
    with report.open("w") as output:
        status = subprocess.run(command, stdout=output, env=settings, check=False).returncode
    if status not in install.HAS_VERDICTS:
        raise SetupError(f"`scenario run` ended with status {status}; see {report}")


def read(report: Path) -> dict[str, Any]:
    try:
        scenarios = {each["name"]: each for each in json.loads(report.read_text())["scenarios"]}
    except (OSError, ValueError) as error:
        raise SetupError(f"no results in {report}: {error}") from error
    if any(each["verdict"] == "error" for each in scenarios.values()):
        raise SetupError(f"the harness broke; see `scenario report {report}`")
    return scenarios


def measure(binary: Path, pair: Pair, args: argparse.Namespace) -> list[Result]:
    sides = []
    for release in (pair.buggy, pair.fixed):
        report = REPORTS / ("tried" if args.trial else "") / pair.name / f"{release.version}.json"
        if not args.saved:
            selectors = [args.trial] if args.trial else pair.scenarios
            client = f"--client={releases.profile(release, pair.profile)}"
            run(binary, release, [*selectors, client, f"--timeout={args.timeout}"], report)
        sides.append(read(report))
    # The survey may add a scenario to one side only.
    shared = [name for name in sides[0] if name in sides[1]]
    names = shared if args.trial else pair.scenarios
    if any(name not in side for name in names for side in sides):
        raise SetupError(f"a report in {report.parent} lacks one of {', '.join(names)}")
    return [Result(name, *(Charge.of(side[name], pair.rules) for side in sides)) for name in names]


def main() -> bool:
    args = parse_arguments()
    known = pairs.load()
    chosen = select(known, args)
    binary = install.scenario_binary()
    install.node()
    record = results.parse(RECORD.read_text())

    problems = []
    for pair in chosen:
        started = time.monotonic()
        found = measure(binary, pair, args)
        state = "caught" if results.catch(found) else "missed"
        seconds = time.monotonic() - started
        print(f"{pair.name}: {state} in {seconds:.0f} s", *found, sep="\n  ", flush=True)
        if args.update:
            record[pair.name] = found
        elif found != record.get(pair.name):
            recorded = "; ".join(map(str, record.get(pair.name, ["nothing"])))
            problems.append(f"{pair.name}: the record has `{recorded}`; see {REPORTS / pair.name}")
    if args.trial:
        return True

    if args.update:
        record = {pair.name: record[pair.name] for pair in known if pair.name in record}
        RECORD.write_text(results.render(record))
        page.PAGE.write_text(page.render(known, record))
    elif page.PAGE.read_text() != page.render(known, record):
        problems.append("tests/history/README.md is out of date: run this again with --update")
    if args.all:
        print(page.score(known, record))
    problems += results.gaps(known, record)
    for problem in problems:
        print(problem)
    return not problems


if __name__ == "__main__":
    try:
        sys.exit(0 if main() else 1)
    except SetupError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
