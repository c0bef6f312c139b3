"""The differences that are allowed, and how a pair of answers is held to them."""

import tomllib
from dataclasses import dataclass
from pathlib import Path

from install import SetupError

from .answers import BROKEN, Answer

FILE = Path(__file__).with_name("differences.toml")


@dataclass(frozen=True)
class Difference:
    ours: str
    theirs: str
    reason: str
    refuse: str | None = None
    refused: str | None = None


def load() -> dict[str, Difference]:
    listed: dict[str, Difference] = {}
    try:
        for entry in tomllib.loads(FILE.read_text()).get("difference", []):
            for case in entry.pop("cases"):
                if case in listed:
                    raise ValueError(f"{case} is listed twice")
                listed[case] = Difference(**entry)
    except (KeyError, TypeError, ValueError) as error:
        raise SetupError(f"{FILE.name}: {error}") from error
    return listed


def problem(case: str, ours: Answer, theirs: Answer, listed: Difference | None) -> str | None:
    # Two servers may agree only because the case itself is broken.
    if BROKEN in (ours.gist, theirs.gist):
        return "a step before the request failed"
    if "/good" in case and not (ours.is_success and theirs.is_success):
        return "a good request was refused"
    if ours.gist == theirs.gist:
        return "listed, but no longer differs" if listed else None
    if not listed:
        return "differs, and is not listed"
    if (listed.ours, listed.theirs) != (ours.gist, theirs.gist):
        return f"listed as `{listed.ours}` against `{listed.theirs}`"
    return None


def unrefused(listed: Difference, strict: Answer) -> str | None:
    """Tests the claim that a request passes as a recorded deviation, and not unnoticed."""
    wanted = listed.refused or listed.theirs
    if strict.gist == wanted:
        return None
    return f'with `refuse = ["{listed.refuse}"]` the answer is `{strict}`, not `{wanted}`'
