"""Reads reports.toml, and records readings in it."""

import json
import re
import tomllib
from dataclasses import dataclass
from pathlib import Path

from install import SetupError

HERE = Path(__file__).resolve().parent
FILE = HERE / "reports.toml"
TABLE = "\n[[report]]\n"


@dataclass(frozen=True)
class Catch:
    scenario: str
    rule: str


@dataclass(frozen=True)
class Report:
    id: str
    project: str
    url: str
    batch: int
    summary: str
    caught_by: Catch | None = None
    missed: str | None = None
    first_try: bool | None = None


def load() -> list[Report]:
    loaded = []
    for table in tomllib.loads(FILE.read_text())["report"]:
        try:
            catch = {"caught_by": Catch(**table["caught_by"])} if "caught_by" in table else {}
            report = Report(**table | catch)
        except TypeError as error:
            raise SetupError(f"{table.get('id')}: {error}") from error
        readings = (report.caught_by is not None) + (report.missed is not None)
        if readings != (report.first_try is not None):
            raise SetupError(f"{report.id}: a reading is first_try and one of caught_by or missed")
        loaded.append(report)
    return loaded


def record(report: Report, reading: Catch | str) -> None:
    """Replaces the reading, but never the outcome of the first try."""
    if isinstance(reading, Catch):
        line = f'caught_by = {{ scenario = "{reading.scenario}", rule = "{reading.rule}" }}'
    else:
        line = f"missed = {json.dumps(reading)}"
    first_try = isinstance(reading, Catch) if report.first_try is None else report.first_try
    tables = FILE.read_text().split(TABLE)
    for index, table in enumerate(tables):
        if f'id = "{report.id}"' in table.splitlines():
            kept = re.sub(r"(?m)^(caught_by|missed|first_try) =.*\n", "", table)
            tables[index] = f"{kept}{line}\nfirst_try = {json.dumps(first_try)}\n"
    FILE.write_text(TABLE.join(tables))
