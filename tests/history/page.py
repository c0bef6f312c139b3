"""The generated part of tests/history/README.md."""

from install import ROOT

from pairs import Pair
from results import Record, catch

PAGE = ROOT / "tests/history/README.md"
MARKER = "<!-- `tests/history/run --update` writes the rest of this page. -->"


def row(*cells: object) -> str:
    return "| " + " | ".join(map(str, cells)) + " |"


def heading(*cells: str) -> list[str]:
    return [row(*cells), "|---" * len(cells) + "|"]


def score(pairs: list[Pair], record: Record) -> str:
    catches = (catch(record.get(pair.name, [])) for pair in pairs)
    levels = [each.buggy.level for each in catches if each]
    return f"{len(levels)} of {len(pairs)} pairs are caught, {levels.count('error')} as errors"


def describe(pair: Pair, record: Record) -> str:
    outcome = f"**Missed.** {pair.miss}"
    if caught := catch(record.get(pair.name, [])):
        outcome = f"`{caught.scenario}`: {caught.buggy.level} `{caught.buggy.rule}`"
        if caught.fixed.rule:
            outcome += f"; the fix still gets a {caught.fixed.level}"
    name = pair.name.removeprefix(f"{pair.client}/")
    versions = f"{pair.buggy.version} → {pair.fixed.version}"
    return row(f"`{name}`", pair.report, versions, pair.bug, outcome)


def render(pairs: list[Pair], record: Record) -> str:
    clients: dict[str, list[Pair]] = {}
    for pair in pairs:
        clients.setdefault(pair.client, []).append(pair)
    lines = [PAGE.read_text().partition(MARKER)[0] + MARKER]
    for client, own in clients.items():
        lines += ["", f"## {client}", "", f"The package is `{own[0].buggy.package}`.", ""]
        lines += heading("pair", "report", "buggy → fixed", "the bug", "result")
        lines += [describe(pair, record) for pair in own]
    return "\n".join(lines) + "\n"
