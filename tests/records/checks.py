"""Lints these scripts."""

import sys
from pathlib import Path

import install
import lint
from install import SetupError, execute

HERE = Path(__file__).resolve().parent

if __name__ == "__main__":
    try:
        install.pip_program("linters")
        lint.ruff(HERE)
        execute(*lint.MYPY, ".", folder=HERE)
    except SetupError as error:
        sys.exit(f"error: {error}")
