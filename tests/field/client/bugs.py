"""The switches. `BUG` names the one report of reports.toml that the client acts out."""

import os

_BUG = os.environ.get("BUG")
_LOG = os.environ.get("FIELD_CONSULTED")
_logged: set[str] = set()


def on(switch: str) -> bool:
    """Ask only where the two behaviours part: a bug is run just where it was asked about."""
    if _LOG and switch not in _logged:
        _logged.add(switch)
        with open(_LOG, "a") as log:
            log.write(f"{switch} {os.environ.get('AUTHSTAGE_SCENARIO', '')}\n")
    return switch == _BUG
