"""Finds the `scenario` program."""

import os
from importlib.metadata import distributions
from pathlib import Path


def binary() -> Path:
    """The program that `AUTHSTAGE_BINARY` names, or else the one in this package."""
    if given := os.environ.get("AUTHSTAGE_BINARY"):
        return Path(given)
    for installed in distributions(name="authstage"):
        for file in installed.files or []:
            if file.name == "scenario":
                return Path(file.locate()).resolve()
    raise FileNotFoundError("the authstage wheel is not installed, and AUTHSTAGE_BINARY is not set")
