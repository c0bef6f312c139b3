"""Lints the Python and TypeScript example clients and these scripts, installing the linters if need be."""

import sys
import tempfile
from pathlib import Path

import install
from install import CACHE, HERE, SetupError, example, execute

MYPY = ("mypy", "--strict", f"--cache-dir={CACHE / 'mypy'}")


def ruff(folder: Path, *options: str) -> None:
    execute("ruff", "check", "--quiet", "--extend-select=ANN,B,I,UP", *options, folder=folder)
    execute("ruff", "format", "--quiet", "--diff", "--line-length=100", folder=folder)


def python() -> None:
    install.pip_program("linters")
    install.python_example("python-sdk")
    folder = example("python-sdk")
    ruff(folder)
    ruff(HERE)
    execute(*MYPY, "--python-executable=.venv/bin/python", "client.py", folder=folder)
    execute(*MYPY, ".", folder=HERE)
    execute(sys.executable, "-m", "unittest", "--quiet", folder=HERE)


def typescript() -> None:
    for name in ("typescript-sdk", "web-app", "page-client", "inspector"):
        install.typescript_example(name)
        execute("node_modules/.bin/tsc", folder=example(name))
    with tempfile.TemporaryDirectory() as folder:
        install.peer_provider(Path(folder))
        execute(example("typescript-sdk") / "node_modules/.bin/tsc", folder=Path(folder))


if __name__ == "__main__":
    try:
        python()
        typescript()
    except SetupError as error:
        sys.exit(f"error: {error}")
