"""Looks for what the catalogue says of one bug, with as few runs as it can."""

import re
from collections import Counter
from collections.abc import Iterator

import harness
from harness import Finding, Result
from reports import Report


def new_findings(report: Report, correct: Result, exhaustive: bool) -> Iterator[Finding]:
    """What the client gets with the switch on and not without, up to the first error."""
    seen = {finding.identity for finding in correct.findings}
    failing = {finding.scenario for finding in correct.findings if finding.level == "error"}
    for suite in _suites(report, correct):
        # An error that the correct client gets too must not end the suite.
        result = harness.run(suite, report.id, not exhaustive and failing.isdisjoint(suite))
        for name in result.broken:
            print(f"  the harness broke in {name}")
        new = [finding for finding in result.findings if finding.identity not in seen]
        seen |= {finding.identity for finding in new}
        yield from new
        if not exhaustive and any(finding.level == "error" for finding in new):
            return


def fails_core(report: Report, correct: Result, found: list[Finding]) -> bool:
    """Whether the switch adds a warning or an error in `core`, and so fails it under `--strict`."""
    seen = {finding.identity for finding in correct.findings}

    def counts(finding: Finding) -> bool:
        is_new = finding.level != "note" and finding.identity not in seen
        return is_new and finding.scenario in harness.core()

    # Only a search that has ended at an error has left scenarios out.
    if any(map(counts, found)) or all(finding.level != "error" for finding in found):
        return any(map(counts, found))
    places = sorted(correct.consulted[report.id] & harness.core())
    return bool(places) and any(map(counts, harness.run(places, report.id).findings))


def _stems(text: str) -> set[str]:
    return {word[:5] for word in re.findall(r"[a-z0-9]{3,}", text.lower())}


def _suites(report: Report, correct: Result) -> list[list[str]]:
    """The scenarios where the switch matters, by suite. Rare words in common rank them."""
    stems = {name: _stems(f"{name} {summary}") for name, summary in correct.summaries.items()}
    uses = Counter(stem for found in stems.values() for stem in found)
    wanted = _stems(f"{report.id} {report.summary}")

    def rank(name: str) -> tuple[float, str]:
        return -sum(uses[stem] ** -0.5 for stem in sorted(stems[name] & wanted)), name

    suites: dict[str, list[str]] = {}
    for name in sorted(correct.consulted.get(report.id, ()), key=rank):
        suites.setdefault(name.rpartition("/")[0], []).append(name)
    return list(suites.values())
