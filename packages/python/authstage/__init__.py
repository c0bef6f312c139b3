"""A local OAuth server and MCP resource that go wrong on cue, for testing MCP clients."""

from .binary import binary
from .cases import run_scenario, scenarios
from .stage import Fault, Problem, Request, Stage, StageError, Tokens

__all__ = [
    "Fault",
    "Problem",
    "Request",
    "Stage",
    "StageError",
    "Tokens",
    "binary",
    "run_scenario",
    "scenarios",
]
