"""The comparison must notice every kind of drift, and no race."""

import unittest
from dataclasses import replace
from pathlib import Path

from table import RACE, Bug, Outcome, Table


def failure(*rules: str) -> Outcome:
    return Outcome("fail", frozenset(rules), frozenset(rules))


PASS = Outcome("pass")
LEAK = failure("leak/output")
REUSE = failure("refresh/reused-token")
PRINTS = Bug("It prints the token.", ["leak/output"], ["leaks/*"])
RACES = Bug("It refreshes twice.", ["refresh/reused-token"], ["refresh/two"], race=True)


def table(outcomes: dict[str, Outcome], *bugs: Bug) -> Table:
    return Table(outcomes, list(bugs), Path("acme.txt"))


class Comparison(unittest.TestCase):
    def test_a_new_verdict_rule_or_scenario_is_a_difference(self) -> None:
        recorded = table({"leaks/body": LEAK}, PRINTS)
        self.assertIsNone(recorded.difference("leaks/body", LEAK))
        self.assertIsNotNone(recorded.difference("leaks/body", PASS))
        self.assertIsNotNone(recorded.difference("leaks/body", REUSE))
        self.assertIsNotNone(recorded.difference("leaks/new", PASS))

    def test_a_race_excuses_only_its_own_rules(self) -> None:
        recorded = table({"refresh/two": Outcome(RACE)}, RACES)
        self.assertIsNone(recorded.difference("refresh/two", PASS))
        self.assertIsNone(recorded.difference("refresh/two", REUSE))
        self.assertIsNotNone(recorded.difference("refresh/two", LEAK))
        self.assertIsNotNone(recorded.difference("refresh/two", Outcome("error")))

    def test_a_race_that_only_warns_excuses_no_error(self) -> None:
        recorded = table({"refresh/two": Outcome(RACE)}, replace(RACES, only_warns=True))
        self.assertIsNone(recorded.difference("refresh/two", Outcome("warn", REUSE.rules)))
        self.assertIsNotNone(recorded.difference("refresh/two", REUSE))

    def test_recording_keeps_what_was_not_run_and_drops_what_is_gone(self) -> None:
        recorded = table({"leaks/body": LEAK, "leaks/old": LEAK, "refresh/two": PASS}, RACES)
        recorded.record({"refresh/two": REUSE}, {"leaks/body", "refresh/two"})
        self.assertEqual(recorded.outcomes, {"leaks/body": LEAK, "refresh/two": Outcome(RACE)})

    def test_an_error_beside_a_race_still_fails(self) -> None:
        both = failure("leak/output", "refresh/reused-token")
        self.assertEqual(table({}, RACES).steady("refresh/two", both), LEAK)

    def test_findings_and_faults_must_account_for_each_other(self) -> None:
        self.assertEqual(table({"leaks/body": LEAK}, PRINTS).gaps(), [])
        (unexplained,) = table({"leaks/body": LEAK, "retry/once": LEAK}, PRINTS).gaps()
        self.assertIn("retry/once: no bug", unexplained)
        (stale,) = table({"leaks/body": PASS}, PRINTS).gaps()
        self.assertIn("It prints the token.", stale)

    def test_a_warning_beside_an_error_reads_back_as_one(self) -> None:
        mixed = Outcome("fail", LEAK.rules | REUSE.rules, LEAK.errors)
        verdict, *words = str(mixed).split()
        self.assertEqual(Outcome.parse(verdict, words), mixed)

    def test_a_warning_that_causes_an_error_counts_as_one(self) -> None:
        levels = {"a/cause": "warning", "a/symptom": "error", "b/other": "warning"}
        scenario = {
            "name": "one",
            "verdict": "fail",
            "findings": [{"rule": rule, "level": level} for rule, level in levels.items()],
            "causes": ["a/cause", "b/other"],
        }
        problems = [
            {"rule": "a/cause", "scenarios": ["one"], "symptoms": ["a/symptom"]},
            {"rule": "b/other", "scenarios": ["one"], "symptoms": []},
        ]
        self.assertEqual(str(Outcome.of(scenario, problems)), "fail a/cause (b/other)")
