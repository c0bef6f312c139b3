"""The generated part of docs/clients.md."""

from collections import Counter
from collections.abc import Iterable

from install import CLIENTS, HERE, ROOT
from table import RACE, Table

PAGE = ROOT / "docs/clients.md"
MARK = "<!-- `tests/interop/run --update` writes the rest of this page. -->\n"
CELLS = {"pass": "✓", "warn": "warn", "fail": "**fail**", "skip": "–", RACE: "race"}
GENERATED = ("variations/", "errors/", "combinations/")


def grid(head: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    head = list(head)
    return "\n".join(f"| {' | '.join(row)} |" for row in [head, ["---"] * len(head), *rows])


def scenarios(tables: dict[str, Table]) -> list[str]:
    names = {name for table in tables.values() for name in table.outcomes}
    return sorted(names, key=lambda name: ("/" in name, name))


def totals(tables: dict[str, Table]) -> str:
    rows = []
    for client in CLIENTS:
        count = Counter(outcome.verdict for outcome in tables[client.name].outcomes.values())
        link = f"[{client.name}](#{client.name})"
        numbers = [*(count[verdict] for verdict in CELLS), len(scenarios(tables)) - count.total()]
        rows.append([link, client.version, *map(str, numbers)])
    return grid(["client", "version", *CELLS, "not run"], rows)


def bugs(table: Table) -> str:
    lines = []
    for bug in table.bugs:
        first, *others = table.shown_by(bug) or ["none"]
        where = f"`{first}`" + (f" and {len(others)} more" if others else "")
        lines.append(f"- {bug.says} ({where}{'; a race' if bug.race else ''})")
    return "\n".join(lines) or "No bug showed in the scenarios that were run."


def verdicts(tables: dict[str, Table]) -> str:
    def cell(table: Table, scenario: str) -> str:
        outcome = table.outcomes.get(scenario)
        return CELLS.get(outcome.verdict, outcome.verdict) if outcome else "?"

    rows = (
        [f"`{name}`", *(cell(table, name) for table in tables.values())]
        for name in scenarios(tables)
        if not name.startswith(GENERATED)
    )
    return grid(["scenario", *tables], rows)


def render() -> str:
    """The page as the checked-in tables would have it."""
    tables = {client.name: Table.load(client.name) for client in CLIENTS}
    parts = ["## Totals", totals(tables), "## What each client gets wrong"]
    for name, table in tables.items():
        parts += [f"### {name}", bugs(table)]
    legend = (
        "✓ passed, – was skipped, ? has not been run, and a race can go either way. The verdicts of"
        " the [generated suites](generated.md) are in `tests/interop/verdicts/`."
    )
    parts += ["## Reading the verdicts", (HERE / "reading.md").read_text().strip()]
    parts += ["## Every verdict", legend, verdicts(tables)]
    return PAGE.read_text().partition(MARK)[0] + MARK + "\n" + "\n\n".join(parts) + "\n"
