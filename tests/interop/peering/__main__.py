"""Checks the reference client and the fake authorization server against oidc-provider.

SCENARIO names the binary to test; without it the debug one is built.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import install
from install import HERE, SetupError

from . import differences, resource, servers
from .answers import ask
from .cases import CASES
from .flows import Server
from .host import Host
from .journey import GRANTS, Journey
from .web import Unexpected


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tests/interop/peer", description=__doc__)
    add = parser.add_argument
    add("prefixes", nargs="*", metavar="PREFIX", help="such as `refresh/` or `reference/`")
    add("--verbose", action="store_true", help="print what passes too")
    add("--provider", type=Path, help=argparse.SUPPRESS)
    args = parser.parse_intermixed_args()
    names = [*(f"reference/{grant}" for grant in GRANTS), *CASES]
    for prefix in args.prefixes:
        if not any(name.startswith(prefix) for name in names):
            parser.error(f"no name starts with `{prefix}`")
    args.names = [name for name in names if name.startswith(tuple(args.prefixes) or "")]
    return args


def check_client(binary: Path, mcp: resource.Resource, grant: str, verbose: bool) -> int:
    passed = failed = 0
    with TemporaryDirectory() as home:
        try:
            for claim, holds in Journey(Host(binary, home, grant), mcp).checks():
                passed, failed = passed + holds, failed + (not holds)
                if verbose or not holds:
                    print(f"{'ok' if holds else 'FAILED'} reference/{grant}: {claim}")
        except (Unexpected, OSError) as error:
            failed += 1
            print(f"FAILED reference/{grant}: {error}")
    print(f"reference client, {grant}: {passed} passed, {failed} failed")
    return failed


def check_server(binary: Path, peer: Server, cases: list[str], verbose: bool) -> int:
    listed = differences.load()
    gone = sorted(listed.keys() - CASES.keys())
    for case in gone:
        print(f"FAILED {case}: listed, but there is no such case")
    same, excused, failed = 0, 0, len(gone)
    with servers.fake(binary, []) as fake:
        for case in cases:
            ours, theirs, entry = ask(fake, case), ask(peer, case), listed.get(case)
            problem = differences.problem(case, ours, theirs, entry)
            if entry and entry.refuse and not problem:
                with servers.fake(binary, [entry.refuse]) as strict:
                    problem = differences.unrefused(entry, ask(strict, case))
            failed += bool(problem)
            excused += bool(entry and not problem)
            same += not (entry or problem)
            if problem or verbose:
                heading = f"FAILED {case}: {problem}" if problem else f"ok {case}"
                print(heading, f"ours:   {ours}", f"theirs: {theirs}", sep="\n    ")
    print(
        f"fake server, {len(cases)} cases: {same} alike, {excused} differ as listed, {failed} failed"
    )
    return failed


def check(args: argparse.Namespace) -> int:
    binary = install.scenario_binary()
    failed = 0
    with resource.serve() as mcp, servers.peer(args.provider, mcp.url) as peer:
        mcp.client = peer.confidential()
        for grant in GRANTS:
            if f"reference/{grant}" in args.names:
                failed += check_client(binary, mcp, grant, args.verbose)
        if cases := [name for name in args.names if name in CASES]:
            failed += check_server(binary, peer, cases, args.verbose)
    return 1 if failed else 0


def install_and_isolate() -> int:
    """Installs while there is a network, then runs this program again without one."""
    binary = install.scenario_binary()
    with TemporaryDirectory() as scratch:
        provider = Path(scratch, "provider")
        install.peer_provider(provider)
        env = {name: os.environ.get(name, "") for name in ("PATH", "AUTHSTAGE_REFERENCE_FAULT")}
        env |= {"HOME": scratch, "TMPDIR": scratch, "SCENARIO": str(binary)}
        command = [
            str(HERE / "isolated"),
            sys.executable,
            "-um",
            "peering",
            f"--provider={provider}",
        ]
        return subprocess.run(command + sys.argv[1:], cwd=HERE, env=env, check=False).returncode


if __name__ == "__main__":
    try:
        arguments = parse_arguments()
        sys.exit(check(arguments) if arguments.provider else install_and_isolate())
    except (SetupError, Unexpected) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
