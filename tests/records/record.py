"""Records real clients and release pairs into corpus/, and writes their verdicts to verdicts.txt.

A run is kept only if its verdict is the one in tests/interop/verdicts or tests/history/results.txt.
SCENARIO names the binary to use; without it the debug one is built.
"""

import argparse
import json
import lzma
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import install
import pairs
import results
from install import CACHE, ROOT, TARGET, SetupError

import choice
from choice import Json, Subject

HERE = Path(__file__).resolve().parent
TRIES = 3


@dataclass(frozen=True)
class Entry:
    """One kept run: its line of the corpus, and the row that replaying it must give."""

    line: str
    row: str


def sources() -> dict[str, Iterator[Subject]]:
    """The subjects of each corpus file. Nothing is installed until one is taken."""
    found = {client.name: choice.of_client(client) for client in install.CLIENTS}
    recorded = results.parse(results.RECORD.read_text())
    for pair in pairs.load():
        name = f"{pair.client}-releases"
        found[name] = chain(found.get(name, ()), choice.of_pair(pair, recorded[pair.name]))
    return found


def without_paths(text: str, binary: Path, sandboxes: Path) -> str:
    """Puts a fixed name in the place of each folder of this machine."""
    node = Path(shutil.which("node") or "node").resolve()
    names = {
        sandboxes: "/sandboxes",
        binary: "/scenario",
        node: "/node",
        CACHE: "/cache",
        TARGET: "/target",
        ROOT: "/project",
        Path(sys.base_prefix): "/python",
        Path.home(): "/user",
    }
    for path in sorted(names, key=lambda path: -len(str(path))):
        whole = str(path)
        text = re.sub(rf"{re.escape(whole)}(?![\w-])", names[path], text)
        # The tail of a client's output may start in the middle of a path.
        for cut in range(1, len(whole) - len(path.name)):
            text = text.replace(f'"tail":"{whole[cut:]}/', f'"tail":"{names[path]}/')
    return text


def run(binary: Path, subject: Subject, scenarios: list[str], sandboxes: Path) -> Json:
    command = [str(install.HERE / "isolated"), str(binary), "run", *scenarios, "--keep"]
    command += [f"--client={subject.profile}", "--keep-going", "--format=json", "--timeout=60"]
    environment = subject.environment | {"TMPDIR": str(sandboxes)}
    done = subprocess.run(command, stdout=subprocess.PIPE, env=environment, check=False)
    if done.returncode not in install.HAS_VERDICTS:
        raise SetupError(f"`scenario run` ended with status {done.returncode} on {subject.name}")
    return dict(json.loads(done.stdout))


def entry(binary: Path, subject: Subject, result: Json, sandboxes: Path) -> Entry:
    replay = json.loads(Path(result["kept_sandbox"], "record.json").read_text())
    line = {"client": subject.name, "scenario": result["name"], "replay": replay}
    text = json.dumps(line, ensure_ascii=False, separators=(",", ":"))
    rules = sorted({f"{found['level']}:{found['rule']}" for found in result["findings"]})
    row = " ".join([subject.name, result["name"], result["verdict"], *rules])
    return Entry(without_paths(text, binary, sandboxes), row)


def record(binary: Path, subject: Subject) -> list[Entry]:
    entries: dict[str, Entry] = {}
    wanted = set(subject.scenarios)
    for _ in range(TRIES):
        with tempfile.TemporaryDirectory() as folder:
            report = run(binary, subject, sorted(wanted), Path(folder))
            for result in report["scenarios"]:
                name = result["name"]
                if name not in wanted or not subject.agrees(result, report["problems"]):
                    continue
                if not result["kept_sandbox"]:
                    raise SetupError(f"{subject.name} did not run {name}: {result['reason']}")
                entries[name] = entry(binary, subject, result, Path(folder))
                broken = {found["rule"] for found in result["findings"]}
                if name not in subject.races or broken.intersection(subject.races[name]):
                    wanted.remove(name)
        if not wanted:
            break
    if missing := sorted(wanted - entries.keys()):
        raise SetupError(f"{subject.name} never gave its recorded verdict on {', '.join(missing)}")
    for name in sorted(wanted):
        print(f"{subject.name}: the race of {name} did not show in {TRIES} tries", flush=True)
    return [entries[name] for name in sorted(entries)]


def replayed_rows() -> set[str]:
    test = ["cargo", "test", "--quiet", "--workspace", "--test=judge", "corpus"]
    install.execute("env", "UPDATE_VERDICTS=1", *test)
    return set((HERE / "verdicts.txt").read_text().splitlines())


def main() -> bool:
    known = sources()
    parser = argparse.ArgumentParser(prog="tests/records/record", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="FILE", help=f"of {', '.join(known)}")
    names = parser.parse_args().names or list(known)
    if unknown := set(names) - known.keys():
        parser.error(f"there is no corpus file named {min(unknown)}")
    binary = install.scenario_binary()
    install.node()

    rows = set()
    for name in names:
        entries = [entry for subject in known[name] for entry in record(binary, subject)]
        text = "".join(f"{entry.line}\n" for entry in entries)
        (HERE / f"corpus/{name}.jsonl.xz").write_bytes(lzma.compress(text.encode()))
        rows |= {entry.row for entry in entries}
        print(f"{name}: {len(entries)} records", flush=True)
    changed = sorted(rows - replayed_rows())
    for row in changed:
        print(f"the replay does not give what the run gave: {row}")
    return not changed


if __name__ == "__main__":
    try:
        sys.exit(0 if main() else 1)
    except SetupError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
