"""Failures, in words that are safe to show."""

import re


class Failure(Exception):
    """Something that the user is told about."""


class Outage(Failure):
    """A server could not be reached, or could not answer for now."""


class Refusal(Failure):
    """An OAuth error from the authorization server."""

    def __init__(self, what: str, code: object, description: object) -> None:
        detail = f" ({quoted(description)})" if description else ""
        super().__init__(f"{what} was refused: {quoted(code)}{detail}")
        self.code = code


def quoted(text: object) -> str:
    """A server's words may hold terminal escapes, or echo a secret."""
    printable = re.sub(r"[^ -~]", "?", str(text)[:2000])
    words = re.sub(r"[\w.~+/=%-]{16,}", _unless_secret, printable)
    return words[:300]


def _unless_secret(word: re.Match[str]) -> str:
    return word[0] if re.fullmatch(r"[a-z_]+", word[0]) else "..."
