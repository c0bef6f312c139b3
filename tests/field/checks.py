"""Lints these scripts and the client, and checks that reports and switches match."""

import re
import sys

import install
import lint
from install import SetupError, execute

import reports
from reports import HERE


def main() -> None:
    install.pip_program("linters")
    lint.ruff(HERE / "client")
    lint.ruff(HERE)
    execute(*lint.MYPY, "--exclude=client", ".", folder=HERE)
    execute(*lint.MYPY, ".", folder=HERE / "client")
    source = "".join(path.read_text() for path in (HERE / "client").glob("*.py"))
    ids = {report.id for report in reports.load()}
    unused = {name for name in ids if f'"{name}"' not in source}
    unknown = set(re.findall(r'\bon\("([^"]+)"\)', source)) - ids
    if unused or unknown:
        raise SetupError(f"a report or a switch lacks the other: {sorted(unused | unknown)}")


if __name__ == "__main__":
    try:
        main()
    except SetupError as error:
        sys.exit(f"error: {error}")
