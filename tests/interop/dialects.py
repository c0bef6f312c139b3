"""Checks the scripted model against the vendors' SDKs, and has an agent of each dialect call the tool."""

import json
import os
import subprocess
import sys
from pathlib import Path

import install
from install import CACHE, HERE, SetupError, execute

AGENTS: dict[str, str | Path] = {
    "opencode": "opencode",
    "gemini": "gemini",
    "claude-code": HERE / "agents/claude-code.toml",
    "codex": HERE / "agents/codex.toml",
}


def calls_tool(scenario: Path, profile: str | Path) -> bool:
    """Goes by the steps, since a real agent may well have other problems."""
    run: list[str | Path] = [
        HERE / "isolated",
        scenario,
        "run",
        "storage/file-modes",
        "--client",
        profile,
        "--format=json",
    ]
    settings = install.without_public_roots()
    result = subprocess.run(run, stdout=subprocess.PIPE, env=settings, check=False)
    steps = json.loads(result.stdout)["scenarios"][0]["steps"]
    return all(step["outcome"] == "succeeded" for step in steps)


def main() -> None:
    scenario = install.scenario_binary()
    install.npm_program("model-sdks")
    os.environ["SDKS"] = str(CACHE / "model-sdks")
    tests = HERE / "agents/sdks.test.mjs"
    execute(HERE / "isolated", scenario, "exec", "--model", "--", "node", "--test", tests)
    for name, profile in AGENTS.items():
        install.npm_program(name)
        if not calls_tool(scenario, profile):
            raise SetupError(f"{name} did not call the tool")
        print(f"{name} called the tool")


if __name__ == "__main__":
    try:
        main()
    except SetupError as error:
        sys.exit(f"error: {error}")
