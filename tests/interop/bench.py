"""Measures the build of Authstage that ships beside its peers, and prints a Markdown table.

Needs wrk and GNU time. SCENARIO names the binary to measure; without it one is built.
"""

import argparse
import base64
import json
import os
import resource
import shutil
import socket
import ssl
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import mean, median
from typing import NamedTuple

import install
from install import CACHE, HERE, TARGET, SetupError, execute

OFFICIAL_SCENARIO = "auth/metadata-default"
OUR_SCENARIO = "discovery/well-known"
CLIENT = ("bench", "bench-secret")
REFERENCE = "--client=reference"
# What the acceptance suite waits out: two access tokens that each live for a second.
LIFETIMES_WAITED = 1.0
START_LIMIT = 30.0
# Any check of the certificate would be timed along with the server.
UNVERIFIED = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
UNVERIFIED.check_hostname = False
UNVERIFIED.verify_mode = ssl.CERT_NONE
OPENER = urllib.request.build_opener(
    urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=UNVERIFIED)
)


class Row(NamedTuple):
    measure: str
    ours: str
    peer: str = ""
    ratio: str = ""


def wall_time(command: list[str], exit_code: int) -> float:
    started = time.perf_counter()
    done = subprocess.run(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=False
    )
    if done.returncode != exit_code:
        raise SetupError(f"`{' '.join(command)}` exited {done.returncode}, not {exit_code}")
    return time.perf_counter() - started


def peak_mib(command: list[str]) -> float:
    """The largest process of the tree. Measured from here, it would include Python's own size."""
    done = subprocess.run(
        ["time", "-f", "%M", *command], capture_output=True, text=True, check=False
    )
    return int(done.stderr.split()[-1]) / 1024


def side_by_side(
    runs: int, ours: Callable[[], float], peer: Callable[[], float]
) -> tuple[float, float]:
    """Takes turns, so that a noisy moment hits both."""
    pairs = [(ours(), peer()) for _ in range(runs)]
    return median(pair[0] for pair in pairs), median(pair[1] for pair in pairs)


def quicker(name: str, us: float, them: float) -> Row:
    return Row(name, f"{us * 1e3:.1f} ms", f"{them * 1e3:.0f} ms", f"{them / us:.0f}×")


def one_scenario(scenario: str, runs: int) -> Iterator[Row]:
    ours = [scenario, "run", OUR_SCENARIO, "--command", "true"]
    peer = ["conformance", "client", "--command", "true", "--scenario", OFFICIAL_SCENARIO]
    # A run of ours is so short that the median of a few swings by a tenth.
    us, them = side_by_side(5 * runs, lambda: wall_time(ours, 1), lambda: wall_time(peer, 1))
    name = "one scenario, client `true`"
    yield quicker(f"{name}: time", us, them)
    us, them = side_by_side(3, lambda: peak_mib(ours), lambda: peak_mib(peer))
    ratio = f"{them / us:.1f}×"
    yield Row(f"{name}: peak memory", f"{us:.1f} MiB", f"{them:.0f} MiB", ratio)


@contextmanager
def server(*command: str) -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.terminate()
            process.communicate()


def token_endpoint(metadata_url: str) -> str:
    """Asks for the metadata until the server answers."""
    deadline = time.monotonic() + START_LIMIT
    while time.monotonic() < deadline:
        try:
            return str(json.load(OPENER.open(metadata_url))["token_endpoint"])
        except OSError:
            time.sleep(0.002)
    raise SetupError(f"nothing answered at {metadata_url}")


@contextmanager
def our_server(scenario: str) -> Iterator[tuple[str, int]]:
    """Gives the token endpoint, and the server's process id."""
    client = ("--client-id", CLIENT[0], "--client-secret", CLIENT[1])
    with server(scenario, "serve", "--json", *client) as process:
        assert process.stdout
        issuer = json.loads(process.stdout.readline())["issuer"]
        yield token_endpoint(f"{issuer}/.well-known/oauth-authorization-server"), process.pid


@contextmanager
def peer_server(*command: str) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with server(*command, str(port)):
        yield token_endpoint(f"http://127.0.0.1:{port}/.well-known/openid-configuration")


def start_up(scenario: str, runs: int) -> Iterator[Row]:
    def ours() -> float:
        started = time.perf_counter()
        with our_server(scenario):
            return time.perf_counter() - started

    def peer() -> float:
        started = time.perf_counter()
        with peer_server("oauth2-mock-server", "-a", "127.0.0.1", "-p"):
            return time.perf_counter() - started

    us, them = side_by_side(runs, ours, peer)
    yield quicker("`serve`: spawn to first metadata reply", us, them)


def tokens_a_second(url: str, seconds: int) -> float:
    basic = base64.b64encode(":".join(CLIENT).encode()).decode()
    Path("post.lua").write_text(
        'wrk.method = "POST"\nwrk.body = "grant_type=client_credentials"\n'
        'wrk.headers["Content-Type"] = "application/x-www-form-urlencoded"\n'
        f'wrk.headers["Authorization"] = "Basic {basic}"\n'
    )
    load = ["wrk", "-t1", "-c16", f"-d{seconds}s", "-s", "post.lua", url]
    report = subprocess.check_output(load, text=True)
    if "Non-2xx" in report or "Socket errors" in report:
        raise SetupError(f"{url} did not answer every request with a token:\n{report}")
    return float(report.split("Requests/sec:")[1].split()[0])


def token_rate(scenario: str) -> Iterator[Row]:
    provider = str(CACHE / "peers/provider.mjs")
    with our_server(scenario) as (ours, _), peer_server("node", provider) as peer:
        tokens_a_second(peer, 2)  # Warms its compiler up.
        us, them = side_by_side(
            3, lambda: tokens_a_second(ours, 3), lambda: tokens_a_second(peer, 3)
        )
    ratio = f"{us / them:.1f}×"
    yield Row("token requests a second", f"{us:,.0f}, TLS", f"{them:,.0f}, HTTP", ratio)


def endurance(scenario: str) -> Iterator[Row]:
    def resident_mib(pid: int) -> float:
        return int(Path(f"/proc/{pid}/status").read_text().split("VmRSS:")[1].split()[0]) / 1024

    with our_server(scenario) as (url, pid):
        minutes = [(60 * tokens_a_second(url, 60), resident_mib(pid)) for _ in range(10)]
    requests = sum(count for count, _ in minutes) / 1e6
    sizes = ", ".join(f"{minutes[minute - 1][1]:.0f} MiB" for minute in (1, 2, 5, 10))
    yield Row(f"`serve`: memory after 1, 2, 5 and 10 minutes ({requests:.1f} M tokens)", sizes)


def suites(scenario: str) -> Iterator[Row]:
    # Side by side, the other seven would hide behind the one that waits.
    listed = json.loads(subprocess.check_output([scenario, "list", "acceptance", "--format=json"]))
    seven = [entry["name"] for entry in listed if entry["name"] != "expired-token-refresh"]
    waiting = [scenario, "run", "expired-token-refresh"]
    times = [wall_time([scenario, "run", *seven], 0) + wall_time(waiting, 0) for _ in range(3)]
    name = "the eight acceptance scenarios, besides token lifetimes waited out"
    yield Row(name, f"{median(times) - LIFETIMES_WAITED:.2f} s")
    whole = wall_time([scenario, "run", "all", REFERENCE, "--exclude=consent/slow*-user"], 0)
    yield Row("`all` but the slow users, reference client", f"{whole:.1f} s")


def growth(scenario: str) -> Iterator[Row]:
    def run_of(count: int) -> list[str]:
        for number in range(count):
            copy = [scenario, "new", f"{count}/copies/{number}", "--from=native-lifecycle"]
            subprocess.run(copy, stdout=subprocess.DEVNULL, check=True)
        return [scenario, "run", "copies", REFERENCE, f"--scenarios={count}", f"--out=out-{count}"]

    short, long = run_of(20), run_of(200)
    # Ten short runs last about as long as the long one, and so meet as much noise.
    few, many = side_by_side(
        5, lambda: mean(wall_time(short, 0) for _ in range(10)), lambda: wall_time(long, 0)
    )
    name = "20 scenarios, then 200, with every report"
    yield Row(f"{name}: time", f"{few:.2f} s, {many:.2f} s", "", f"{many / few:.1f}×")
    few, many = peak_mib(short), peak_mib(long)
    yield Row(f"{name}: peak memory", f"{few:.1f} MiB, {many:.1f} MiB")


def steps(scenario: str) -> Iterator[Row]:
    def run_of(count: int) -> list[str]:
        pair = '[[step]]\ndo = "expire-access-token"\n[[step]]\ndo = "call"\n'
        start = 'summary = "Long"\n[[step]]\ndo = "login"\n[[step]]\ndo = "call"\n'
        Path(f"{count}.toml").write_text(start + pair * (count // 2 - 1))
        return [scenario, "run", f"{count}.toml", REFERENCE]

    short, long = run_of(100), run_of(1000)
    few, many = side_by_side(
        3, lambda: mean(wall_time(short, 0) for _ in range(10)), lambda: wall_time(long, 0)
    )
    name = "a scenario of 100 steps, then of 1,000"
    yield Row(name, f"{few:.2f} s, {many:.2f} s", "", f"{many / few:.1f}×")


def cpu_time_of_children() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def real_client(scenario: str) -> Iterator[Row]:
    for suite in ("core", "all"):
        before = cpu_time_of_children()
        took = wall_time([scenario, "run", suite, "--client=mcp-remote"], 1)
        busy = (cpu_time_of_children() - before) / len(os.sched_getaffinity(0)) / took
        yield Row(f"`{suite}` on mcp-remote", f"{took:.0f} s, with the cores {busy:.0%} busy")


def watch(scenario: str, runs: int) -> Iterator[Row]:
    # These wait for no clock, behind which the cost could hide.
    command = [scenario, "run", OUR_SCENARIO, "storage/file-modes", "--client=mcp-remote"]
    on, off = side_by_side(
        3 * runs,
        lambda: wall_time([*command, "--jobs=1", "--watch=on"], 0),
        lambda: wall_time([*command, "--jobs=1", "--watch=off"], 0),
    )
    name = "two scenarios on mcp-remote, without the watch and with it"
    yield Row(name, f"{off:.2f} s, {on:.2f} s", "", f"{on / off - 1:+.1%}")


def parts(scenario: str, runs: int) -> Iterator[Row]:
    """What each optional part adds to a login, a refresh and a call of the reference client."""
    command = [scenario, "run", "storage/file-modes"]
    for client, part in (
        ("agent", "the scripted model"),
        ("keyring", "the keyring"),
        ("chromium", "the real browser"),
    ):
        plain, fitted = side_by_side(
            runs,
            partial(wall_time, [*command, REFERENCE], 0),
            partial(wall_time, [*command, f"{REFERENCE}-{client}"], 0),
        )
        times = f"{1000 * plain:.0f} ms, {1000 * fitted:.0f} ms"
        yield Row(f"one scenario, without {part} and with it", times)


def leak_scan() -> Iterator[Row]:
    lines = subprocess.check_output([TARGET / "release/examples/throughput"], text=True)
    speeds = {line[:16].strip(): float(line[16:].split()[0]) for line in lines.splitlines()[1:]}
    slowest = min(speeds, key=lambda name: speeds[name])
    for name, shown in (
        ("coloured log", "a coloured log"),
        ("random bytes", "random bytes"),
        (slowest, f"the slowest of {len(speeds)} inputs ({slowest})"),
    ):
        yield Row(f"leak scan, 100 secrets: {shown}", f"{speeds[name]:.0f} MB/s")


def prepare() -> str:
    for program in ("wrk", "time"):
        if not shutil.which(program):
            raise SetupError(f"install `{program}`")
    install.npm_program("conformance")
    install.npm_program("peers")
    install.npm_program("mcp-remote")
    build = ("cargo", "build", "--quiet", "--release")
    if not os.environ.get("SCENARIO"):
        execute(*build)
    execute(*build, "--package=authstage-leak-scan", "--example=throughput")
    return str(Path(os.environ.get("SCENARIO") or TARGET / "release/scenario").resolve())


GROUPS: dict[str, Callable[[str, int], Iterator[Row]]] = {
    "one-scenario": one_scenario,
    "start-up": start_up,
    "token-rate": lambda scenario, _: token_rate(scenario),
    "endurance": lambda scenario, _: endurance(scenario),
    "suites": lambda scenario, _: suites(scenario),
    "growth": lambda scenario, _: growth(scenario),
    "steps": lambda scenario, _: steps(scenario),
    "real-client": lambda scenario, _: real_client(scenario),
    "watch": watch,
    "parts": parts,
    "leak-scan": lambda _, __: leak_scan(),
}


def measure(scenario: str, runs: int, groups: list[str]) -> None:
    print("| Measure | Authstage | Peer | Ratio |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        os.environ["HOME"] = scratch
        for group in groups or GROUPS:
            for row in GROUPS[group](scenario, runs):
                print(f"| {' | '.join(row)} |", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(prog="tests/interop/bench", description=__doc__)
    add = parser.add_argument
    add("--only", action="append", default=[], choices=GROUPS, help="may be repeated")
    add("--runs", type=int, default=11, help="how often to time the short ones")
    add("--isolated", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.isolated:
        measure(options.isolated, options.runs, options.only)
        return 0
    again = [sys.executable, __file__, *sys.argv[1:], f"--isolated={prepare()}"]
    os.environ["INTEROP_CACHE"] = str(CACHE)
    return subprocess.run([str(HERE / "isolated"), *again], check=False).returncode


if __name__ == "__main__":
    try:
        sys.exit(main())
    except SetupError as error:
        sys.exit(f"error: {error}")
