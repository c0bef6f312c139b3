"""The checked-in verdicts, the bugs that explain them, and the comparison."""

import tomllib
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from install import HERE

# The verdict recorded where a race decides it. Racy rules are never recorded.
RACE = "race"


@dataclass(frozen=True)
class Outcome:
    """A verdict, and the rules that name the causes of its errors and warnings."""

    verdict: str
    rules: frozenset[str] = frozenset()
    errors: frozenset[str] = frozenset()

    def __str__(self) -> str:
        """Where a scenario fails, the rules that only warn stand in brackets."""
        lesser = self.rules - self.errors if self.verdict == "fail" else frozenset()
        words = (f"({rule})" if rule in lesser else rule for rule in sorted(self.rules))
        return " ".join([self.verdict, *words])

    @classmethod
    def of(cls, scenario: dict[str, Any], problems: list[dict[str, Any]]) -> "Outcome":
        def rules(*levels: str) -> frozenset[str]:
            return frozenset(it["rule"] for it in scenario["findings"] if it["level"] in levels)

        causes = rules("error", "warning").intersection(scenario["causes"])
        # A cause is as grave as its symptom.
        symptoms = rules("error") - causes
        here = (it for it in problems if scenario["name"] in it["scenarios"])
        graver = {it["rule"] for it in here if symptoms.intersection(it["symptoms"])}
        return cls(scenario["verdict"], causes, causes & (rules("error") | graver))

    @classmethod
    def parse(cls, verdict: str, words: list[str]) -> "Outcome":
        errors = (word for word in words if verdict == "fail" and not word.startswith("("))
        return cls(verdict, frozenset(word.strip("()") for word in words), frozenset(errors))


@dataclass(frozen=True)
class Bug:
    """What a client does wrong, as read from the traces of some scenarios."""

    says: str
    rules: list[str]
    scenarios: list[str]
    race: bool = False
    only_warns: bool = False

    def covers(self, scenario: str) -> bool:
        return any(fnmatchcase(scenario, pattern) for pattern in self.scenarios)


@dataclass
class Table:
    """One client's column."""

    outcomes: dict[str, Outcome]
    bugs: list[Bug]
    path: Path

    @classmethod
    def load(cls, client: str) -> "Table":
        path = HERE / "verdicts" / f"{client}.txt"
        rows = [line.split() for line in read(path).splitlines()]
        outcomes = {name: Outcome.parse(verdict, rules) for name, verdict, *rules in rows}
        notes = tomllib.loads(read(path.with_suffix(".toml")))
        return cls(outcomes, [Bug(**note) for note in notes.get("bug", [])], path)

    def record(self, found: dict[str, Outcome], catalogue: set[str]) -> None:
        kept = {name: old for name, old in self.outcomes.items() if name in catalogue}
        self.outcomes = kept | {name: self.steady(name, new) for name, new in found.items()}

    def save(self) -> None:
        rows = sorted(self.outcomes.items())
        self.path.write_text("".join(f"{name} {outcome}\n" for name, outcome in rows))

    def steady(self, scenario: str, outcome: Outcome) -> Outcome:
        """The part of an outcome that is the same on every run."""
        races = [bug for bug in self.bugs if bug.race and bug.covers(scenario)]
        if not races or outcome.verdict == "error":
            return outcome
        racy = {rule for bug in races for rule in bug.rules}
        errors = outcome.errors.difference(*(bug.rules for bug in races if not bug.only_warns))
        return Outcome("fail" if errors else RACE, (outcome.rules - racy) | errors, errors)

    def difference(self, scenario: str, outcome: Outcome) -> str | None:
        expected = self.outcomes.get(scenario)
        if self.steady(scenario, outcome) == expected:
            return None
        return f"{scenario}: got `{outcome}`, but the table has `{expected or 'no row'}`"

    def shown_by(self, bug: Bug) -> list[str]:
        return [
            scenario
            for scenario, outcome in sorted(self.outcomes.items())
            if bug.covers(scenario) and (bug.race or outcome.rules.intersection(bug.rules))
        ]

    def gaps(self) -> list[str]:
        """Findings that no bug explains, and bugs that explain nothing."""
        notes = self.path.with_suffix(".toml").name
        gaps = []
        for scenario, outcome in sorted(self.outcomes.items()):
            if outcome.verdict == "error":
                gaps.append(f"{scenario}: the harness broke")
            explained = (bug.rules for bug in self.bugs if bug.covers(scenario))
            for rule in sorted(outcome.rules.difference(*explained)):
                gaps.append(f"{scenario}: no bug in {notes} explains {rule}")
        stale = (bug for bug in self.bugs if not self.shown_by(bug))
        return gaps + [f"no scenario shows this bug in {notes}: {bug.says}" for bug in stale]


def read(path: Path) -> str:
    return path.read_text() if path.exists() else ""
