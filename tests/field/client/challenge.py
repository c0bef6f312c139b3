"""Reads WWW-Authenticate."""

import re

from bugs import on

Challenge = dict[str, str]
_ITEM = re.compile(r"""([\w.~+/-]+)(?:(\s*=\s*)("(?:[^"\\]|\\.)*"|'[^']*'|[^\s,]*))?""")


def parse(header: str) -> Challenge:
    """The parameters of the Bearer challenge, among any others."""
    found: Challenge = {}
    scheme = ""
    for name, equals, value in _ITEM.findall(header):
        name = name.lower()
        if not equals:
            scheme = name
        elif scheme == "bearer":
            odd = equals != "=" or value.startswith("'")
            if name == "resource_metadata" and odd and on("spaced-challenge-unread"):
                continue
            if value.startswith(('"', "'")):
                value = re.sub(r"\\(.)", r"\1", value[1:-1])
            found.setdefault(name, value)
    return found
