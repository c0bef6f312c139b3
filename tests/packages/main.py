"""Tests the pytest fixture, the Node helper and the launchers, with loopback as the only network.

By default it lints their source and tests that, on the binary that SCENARIO names or a debug one.
"""

import argparse
import os
import re
import shutil
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent / "interop"))

import install
from install import CACHE, ROOT, SetupError, execute
from lint import MYPY, ruff

PYTHON, NODE = ROOT / "packages/python", ROOT / "packages/node"
VENV = CACHE / "packages"
ISOLATED = HERE.parent / "interop/isolated"


def lint() -> None:
    install.pip_program("linters")
    ruff(ROOT / "packages")
    ruff(HERE, "--ignore=ANN")
    execute(*MYPY, f"--python-executable={VENV}/bin/python", "authstage", folder=PYTHON)
    execute(*MYPY, "build.py", "publish.py", folder=ROOT / "packages")
    execute("env", f"MYPYPATH={HERE.parent / 'interop'}", *MYPY, "main.py", folder=HERE)


def use_source(project: Path) -> None:
    install.npm(NODE, NODE)
    execute("node_modules/.bin/tsc", folder=NODE)
    shutil.copytree(NODE / "dist", project / "node_modules/authstage/dist")
    shutil.copy(NODE / "package.json", project / "node_modules/authstage")
    os.environ["AUTHSTAGE_BINARY"] = str(install.scenario_binary())
    os.environ |= {"PYTHONPATH": str(PYTHON), "PYTEST_PLUGINS": "authstage.pytest_plugin"}


def use_packages(project: Path, dist: Path) -> None:
    tarballs = dist.glob("*.tgz")
    execute("npm", "install", "--save-dev", "--silent", "--no-audit", *tarballs, folder=project)
    execute("npm", "ci", "--loglevel=error", "--no-audit", "--no-fund", folder=project)
    site = project / "site"
    execute(VENV / "bin/pip", "install", "--quiet", f"--prefix={site}", *dist.glob("*.whl"))
    os.environ["PYTHONPATH"] = str(next(site.glob("lib/*/site-packages")))


def add_manual(project: Path) -> None:
    """Makes tests of the examples in docs/testing.md, with the clients that it leaves out."""
    page = (
        (ROOT / "docs/testing.md").read_text().replace('"refresh", "time"', '"refresh/server-503"')
    )
    for language, client, name in (
        ("python", "from my_client import MyClient", "test_manual.py"),
        ("ts", 'import { connect } from "./sdk.ts";', "manual.test.ts"),
    ):
        examples = re.findall(rf"```{language}\n(.*?)```", page, re.DOTALL)
        (project / name).write_text("\n".join([client, *examples]))


def main() -> None:
    parser = argparse.ArgumentParser(prog="tests/packages/run", description=__doc__)
    parser.add_argument("--dist", type=Path, help="test what packages/build wrote to this folder")
    dist = parser.parse_args().dist
    install.pip(HERE / "requirements.txt", VENV)
    install.npm(HERE, HERE)
    with tempfile.TemporaryDirectory() as scratch:
        project = Path(scratch, "project")
        shutil.copytree(HERE, project, symlinks=True)
        add_manual(project)
        if dist:
            use_packages(project, dist.resolve())
        else:
            lint()
            use_source(project)
        execute("node_modules/.bin/tsc", folder=project)
        alone = (ISOLATED, "env", f"HOME={scratch}")
        execute(*alone, VENV / "bin/python", "-m", "pytest", "--quiet", folder=project)
        execute(*alone, "node", "--test", "--test-reporter=spec", "*.test.ts", folder=project)
        execute(*alone, "node_modules/.bin/vitest", "run", "vitest.spec.ts", folder=project)


if __name__ == "__main__":
    try:
        main()
    except SetupError as error:
        sys.exit(f"error: {error}")
