"""Runs real MCP clients, with loopback as their only network, against the checked-in verdicts.

With no names: mcp-remote and the three SDKs on the scenarios of slice.txt, then the official
conformance suite. SCENARIO names the binary to test; without it the debug one is built.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import install
import page
from install import CACHE, CLIENTS, HERE, TARGET, Client, SetupError
from table import Outcome, Table

RESULTS = TARGET / "interop"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tests/interop/run", description=__doc__)
    add = parser.add_argument
    known = ", ".join(client.name for client in CLIENTS)
    add("names", nargs="*", metavar="CLIENT|SELECTOR", help=f"the clients are {known}")
    add("--all", action="store_true", help="every client, and the whole catalogue")
    add("--update", action="store_true", help="record the verdicts and rewrite docs/clients.md")
    add("--saved", action="store_true", help=f"run nothing; use the last results in {RESULTS}")
    add("--jobs", type=int, metavar="N", help="scenarios at once")
    add("--timeout", type=int, default=60, metavar="SECONDS", help="passed to `scenario run`")
    return parser.parse_intermixed_args()


def results_file(client: Client) -> Path:
    return RESULTS / f"{client.name}.json"


def run(binary: Path, client: Client, selectors: list[str], args: argparse.Namespace) -> None:
    client.install(client.name)
    command = [str(HERE / "isolated"), str(binary), "run", *selectors, "--keep-going"]
    command += ["--client", str(client.profile), "--format=json", f"--timeout={args.timeout}"]
    if args.jobs:
        command.append(f"--jobs={args.jobs}")
    RESULTS.mkdir(parents=True, exist_ok=True)
    with results_file(client).open("w") as output:
        settings = install.without_public_roots()
        status = subprocess.run(command, stdout=output, env=settings, check=False).returncode
    if status not in install.HAS_VERDICTS:
        raise SetupError(f"`scenario run` ended with status {status} on {client.name}")


def outcomes(client: Client) -> dict[str, Outcome]:
    try:
        result = json.loads(results_file(client).read_text())
    except (OSError, ValueError) as error:
        raise SetupError(f"no results in {results_file(client)}: {error}") from error
    return {each["name"]: Outcome.of(each, result["problems"]) for each in result["scenarios"]}


def compare(table: Table, found: dict[str, Outcome], catalogue: set[str]) -> list[str]:
    differences = (table.difference(name, new) for name, new in found.items())
    gone = [f"{name}: not in the catalogue" for name in sorted(table.outcomes.keys() - catalogue)]
    return [*filter(None, differences), *gone]


def list_catalogue(binary: Path) -> set[str]:
    listing = subprocess.check_output([binary, "list", "all", "--format=json"])
    return {scenario["name"] for scenario in json.loads(listing)}


def conformance(binary: Path) -> bool:
    install.node()
    settings = {**os.environ, "SCENARIO": str(binary), "INTEROP_CACHE": str(CACHE)}
    return subprocess.run([HERE / "conformance"], env=settings, check=False).returncode == 0


def main() -> bool:
    args = parse_arguments()
    clients = [client for client in CLIENTS if client.name in args.names]
    clients = clients or [client for client in CLIENTS if args.all or not client.large]
    selectors = [name for name in args.names if all(name != client.name for client in CLIENTS)]
    selectors = selectors or (["all"] if args.all else (HERE / "slice.txt").read_text().split())
    binary = install.scenario_binary()
    catalogue = list_catalogue(binary)

    good = True
    for client in clients:
        started = time.monotonic()
        if not args.saved:
            run(binary, client, selectors, args)
        found = outcomes(client)
        table = Table.load(client.name)
        changes = compare(table, found, catalogue)
        if args.update:
            table.record(found, catalogue)
            table.save()
        gaps = table.gaps()
        problems = changes + gaps
        state = f"see `scenario report {results_file(client)}`" if problems else "as in the table"
        seconds = time.monotonic() - started
        heading = (
            f"{client.name} {client.version}: {len(found)} verdicts in {seconds:.0f} s, {state}"
        )
        print(heading, *problems, sep="\n  ", flush=True)
        good &= not (gaps if args.update else problems)

    if args.update:
        page.PAGE.write_text(page.render())
    elif page.PAGE.read_text() != page.render():
        print("docs/clients.md is out of date: run this again with --update")
        good = False
    if not (args.names or args.saved):
        good &= conformance(binary)
    return good


if __name__ == "__main__":
    try:
        sys.exit(0 if main() else 1)
    except SetupError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
