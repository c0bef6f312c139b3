"""The generated part of docs/clients.md."""

from collections import Counter
from collections.abc import Iterable

from install import CLIENTS, ROOT
from table import RACE, Table

PAGE = ROOT / "docs/clients.md"
MARK = "<!-- `tests/interop/run --update` writes the rest of this page. -->\n"
CELLS = {"pass": "✓", "warn": "warn", "fail": "**fail**", "skip": "–", RACE: "race"}


def grid(head: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    head = list(head)
    return "\n".join(f"| {' | '.join(row)} |" for row in [head, ["---"] * len(head), *rows])


def totals(tables: dict[str, Table]) -> str:
    rows = []
    for client in CLIENTS:
        count = Counter(outcome.verdict for outcome in tables[client.name].outcomes.values())
        link = f"[{client.name}](#{client.name})"
        rows.append([link, client.version, *(str(count[verdict]) for verdict in CELLS)])
    return grid(["client", "version", *CELLS], rows)


def faults(table: Table) -> str:
    lines = []
    for fault in table.faults:
        first, *others = table.shown_by(fault) or ["none"]
        where = f"`{first}`" + (f" and {len(others)} more" if others else "")
        lines.append(f"- {fault.says} ({where}{'; a race' if fault.race else ''})")
    return "\n".join(lines) or "No fault was found."


def verdicts(tables: dict[str, Table]) -> str:
    def cell(table: Table, scenario: str) -> str:
        outcome = table.outcomes.get(scenario)
        return CELLS.get(outcome.verdict, outcome.verdict) if outcome else "?"

    names = {name for table in tables.values() for name in table.outcomes}
    rows = (
        [f"`{name}`", *(cell(table, name) for table in tables.values())]
        for name in sorted(names, key=lambda name: ("/" in name, name))
    )
    return grid(["scenario", *tables], rows)


def render() -> str:
    """The page as the checked-in tables would have it."""
    tables = {client.name: Table.load(client.name) for client in CLIENTS}
    parts = ["## Totals", totals(tables), "## What each client gets wrong"]
    for name, table in tables.items():
        parts += [f"### {name}", faults(table)]
    legend = "✓ passed, – was skipped, ? has not been run, and a race can go either way."
    parts += ["## Every verdict", legend, verdicts(tables)]
    return PAGE.read_text().partition(MARK)[0] + MARK + "\n" + "\n\n".join(parts) + "\n"
