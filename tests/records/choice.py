"""Which runs the corpus keeps, and what each must show to be kept."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import install
import releases
import results
from install import Client
from pairs import Pair
from table import RACE, Outcome, Table

PASSES_PER_CLIENT = 10

Json = dict[str, Any]


@dataclass(frozen=True)
class Subject:
    """One installed client, and the scenarios to record it on."""

    name: str
    profile: Path
    environment: dict[str, str]
    scenarios: list[str]
    # Whether a scenario's result, beside the problems of its run, is the one that is on record.
    agrees: Callable[[Json, list[Json]], bool]
    # The rules that a race may or may not show, by scenario. Such a scenario is tried again.
    races: dict[str, list[str]]


def examples(table: Table) -> set[str]:
    """A scenario for each bug, and one for each rule that those leave out."""
    chosen = set()
    for bug in table.bugs:
        shown = table.shown_by(bug)
        chosen.add(min(shown, key=lambda name: table.outcomes[name].verdict == RACE))
    for name, outcome in sorted(table.outcomes.items()):
        if outcome.rules.difference(*(table.outcomes[other].rules for other in chosen)):
            chosen.add(name)
    return chosen


def passes(table: Table, offset: int) -> list[str]:
    """Passes from all over the catalogue. The offset gives each client other ones."""
    names = sorted(name for name, outcome in table.outcomes.items() if outcome.verdict == "pass")
    stride = max(1, len(names) // PASSES_PER_CLIENT)
    return names[offset % stride :: stride][:PASSES_PER_CLIENT]


def of_client(client: Client) -> Iterator[Subject]:
    client.install(client.name)
    table = Table.load(client.name)

    def agrees(result: Json, problems: list[Json]) -> bool:
        return table.difference(result["name"], Outcome.of(result, problems)) is None

    scenarios = sorted({*examples(table), *passes(table, install.CLIENTS.index(client))})
    racy = [bug for bug in table.bugs if bug.race]
    races = {name: bug.rules for bug in racy for name in scenarios if bug.covers(name)}
    environment = install.without_public_roots()
    yield Subject(client.name, client.profile, environment, scenarios, agrees, races)


def of_pair(pair: Pair, recorded: list[results.Result]) -> Iterator[Subject]:
    """Both releases, on the scenario that tells them apart or, for a miss, on the first."""
    row = results.catch(recorded) or recorded[0]
    for release, expected in ((pair.buggy, row.buggy), (pair.fixed, row.fixed)):

        def agrees(result: Json, _: list[Json], expected: results.Charge = expected) -> bool:
            return results.Charge.of(result, pair.rules) == expected

        environment = install.without_public_roots()
        programs = releases.installed(release) / "bin"
        environment["PATH"] = f"{programs}{os.pathsep}{environment['PATH']}"
        profile = releases.profile(release, pair.profile)
        yield Subject(
            f"{pair.name}@{release.version}", profile, environment, [row.scenario], agrees, {}
        )
