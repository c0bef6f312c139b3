"""Measures how many publicly reported bugs of MCP clients the catalogue catches.

With no report chosen, checks that every recorded catch still holds.
"""

import argparse
import sys
from concurrent.futures import ThreadPoolExecutor

from install import SetupError

import harness
import reports
import search
from harness import Finding
from reports import Catch, Report

RUNS_AT_ONCE = 4  # More than there are cores, since several of the bugs make the client hang.


def show(finding: Finding) -> None:
    print(f"  {finding.scenario}  {finding.level}[{finding.rule}]  {finding.message}", flush=True)


def measure(chosen: list[Report], exhaustive: bool, update: bool) -> None:
    correct = harness.run(["all"])
    if errors := [finding for finding in correct.findings if finding.level == "error"]:
        print("With no switch on, the client gets these errors:")
        for finding in errors:
            show(finding)
    for name in correct.broken:
        print(f"With no switch on, the harness broke in {name}")
    for report in chosen:
        places = len(correct.consulted.get(report.id, ()))
        print(f"\n{report.id}: {report.summary}\n  consulted in {places} scenarios", flush=True)
        found: list[Finding] = []
        for finding in search.new_findings(report, correct, exhaustive):
            if exhaustive or all(finding.rule != earlier.rule for earlier in found):
                show(finding)
            found.append(finding)
        if not found:
            print("  no new finding")
        verb = "fails" if search.fails_core(report, correct, found) else "passes"
        print(f"  {verb} `core --strict`", flush=True)
        if update and not (report.caught_by and holds(report)):
            reports.record(report, draft(report, found, places))


def draft(report: Report, found: list[Finding], places: int) -> Catch | str:
    if judged := [finding for finding in found if finding.level != "note"]:
        gravest = min(judged, key=lambda finding: finding.level != "error")
        print(f"  recorded {gravest.rule} in {gravest.scenario}; check that it names the bug")
        return Catch(gravest.scenario, gravest.rule)
    return report.missed or ("no rule objects" if places else "no scenario sets up the condition")


def catches(result: harness.Result) -> set[Catch]:
    return {Catch(finding.scenario, finding.rule) for finding in result.findings}


def holds(report: Report) -> bool:
    assert report.caught_by
    buggy = harness.run([report.caught_by.scenario], report.id, reuse=False)
    return report.caught_by in catches(buggy)


def check(known: list[Report]) -> bool:
    caught = [report for report in known if report.caught_by]
    scenarios = sorted({report.caught_by.scenario for report in known if report.caught_by})
    anyway = catches(harness.run(scenarios, reuse=False)) if scenarios else set()
    with ThreadPoolExecutor(RUNS_AT_ONCE) as pool:
        held = list(pool.map(holds, caught))
    sound = True
    for report, still in zip(caught, held, strict=True):
        if report.caught_by in anyway or not still:
            sound = False
            fault = "is found with no switch on" if still else "is no longer found"
            print(f"{report.id}: the recorded finding {fault}")
    for batch in sorted({report.batch for report in known}):
        read = [r for r in known if r.batch == batch and r.first_try is not None]
        first, now = sum(bool(r.first_try) for r in read), sum(bool(r.caught_by) for r in read)
        print(f"batch {batch}: {len(read)} read, {first} caught at first try, {now} caught now")
    return sound


def main() -> int:
    known = reports.load()
    parser = argparse.ArgumentParser(prog="tests/field/run", description=__doc__)
    parser.add_argument("ids", nargs="*", metavar="ID", help="search for this report")
    batches = sorted({report.batch for report in known})
    parser.add_argument("--batch", type=int, choices=batches, help="search for each of a batch")
    parser.add_argument("--exhaustive", action="store_true", help="go on past the first error")
    parser.add_argument("--update", action="store_true", help="draft readings in reports.toml")
    options = parser.parse_args()
    if unknown := set(options.ids) - {report.id for report in known}:
        parser.error(f"no such report: {', '.join(sorted(unknown))}")
    if chosen := [r for r in known if r.id in options.ids or r.batch == options.batch]:
        measure(chosen, options.exhaustive, options.update)
        return 0
    if options.update or options.exhaustive:
        parser.error("choose reports, by id or with --batch")
    return 0 if check(known) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except SetupError as error:
        sys.exit(f"error: {error}")
