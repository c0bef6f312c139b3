"""The real clients, and how to install the pinned version of each."""

import hashlib
import os
import re
import shutil
import subprocess
import sys
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
CACHE = Path(
    os.environ.get("INTEROP_CACHE")
    or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "authstage-interop"
).resolve()
TARGET = Path(os.environ.get("CARGO_TARGET_DIR") or ROOT / "target").resolve()
OLDEST_NODE = (22, 18)  # The first that runs TypeScript without a flag.
CONDA_NODE = "nodejs=24.16"
HAS_VERDICTS = (0, 1, 3, 4)  # The exit codes of a `scenario run` that left verdicts to compare.


class SetupError(Exception):
    """Something that the run needs is missing or broken."""


def execute(*command: str | Path, folder: Path = ROOT) -> None:
    words = [str(word) for word in command]
    try:
        subprocess.run(words, cwd=folder, stdout=sys.stderr, check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        raise SetupError(f"`{' '.join(words)}` failed: {error}") from error


def put_first_on_path(folder: Path) -> None:
    os.environ["PATH"] = f"{folder}{os.pathsep}{os.environ['PATH']}"


def without_public_roots() -> dict[str, str]:
    """They are of no use on loopback, and some clients parse them anew for every request."""
    names_roots = re.compile("CERT|CA_BUNDLE|CAINFO").search
    kept = {name: value for name, value in os.environ.items() if not names_roots(name)}
    return kept | {"SSL_CERT_FILE": os.devnull}


def once(pins: Path, into: Path, install: Callable[[], None]) -> None:
    """Installs unless `into` already holds a finished install of these pins."""
    stamp = into / ".pins"
    digest = hashlib.sha256(pins.read_bytes()).hexdigest()
    if not stamp.exists() or stamp.read_text() != digest:
        print(f"installing {pins.relative_to(ROOT)}", file=sys.stderr)
        install()
        stamp.write_text(digest)


def node() -> None:
    """Puts a new enough Node on PATH: the user's own, or else conda-forge's."""
    if shutil.which("node"):
        version = subprocess.check_output(["node", "--version"], text=True)
        if tuple(map(int, version.lstrip("v").split(".")[:2])) >= OLDEST_NODE:
            return
    prefix = CACHE / "node"
    if not (prefix / "bin/node").exists():
        if not shutil.which("micromamba"):
            oldest = ".".join(map(str, OLDEST_NODE))
            raise SetupError(f"install Node {oldest} or later, or micromamba to fetch it")
        execute("micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge", CONDA_NODE)
    put_first_on_path(prefix / "bin")


def npm(source: Path, into: Path) -> None:
    def install() -> None:
        if into != source:
            shutil.copytree(source, into, dirs_exist_ok=True)
        execute("npm", "ci", "--no-audit", "--no-fund", "--loglevel=error", folder=into)

    node()
    once(source / "package-lock.json", into / "node_modules", install)


def pip(requirements: Path, into: Path) -> None:
    def install() -> None:
        execute(sys.executable, "-m", "venv", "--clear", into)
        execute(into / "bin/pip", "install", "--quiet", "-r", requirements)

    once(requirements, into, install)


def npm_program(name: str) -> None:
    npm(HERE / "pins" / name, CACHE / name)
    put_first_on_path(CACHE / name / "node_modules/.bin")


def pip_program(name: str) -> None:
    pip(HERE / "pins" / name / "requirements.txt", CACHE / name)
    put_first_on_path(CACHE / name / "bin")


def peer_provider(into: Path) -> None:
    """Copies the provider's source to where its imports resolve. Node wants them above it."""
    npm_program("peers")
    shutil.copytree(HERE / "peering/provider", into, dirs_exist_ok=True)
    (into / "node_modules").symlink_to(CACHE / "peers/node_modules")


def example(name: str) -> Path:
    return ROOT / "examples" / name.replace("-sdk", "-client")


def typescript_example(name: str) -> None:
    npm(example(name), example(name))


def python_example(name: str) -> None:
    pip(example(name) / "requirements.txt", example(name) / ".venv")


def rust_example(name: str) -> None:
    # The workspace's target folder already holds the slowest dependencies.
    folder = example(name)
    execute("cargo", "build", "--quiet", "--locked", "--target-dir", TARGET, folder=folder)
    program = folder / "target/debug" / folder.name
    program.parent.mkdir(parents=True, exist_ok=True)
    program.unlink(missing_ok=True)
    program.symlink_to(TARGET / "debug" / folder.name)


def scenario_binary() -> Path:
    if given := os.environ.get("SCENARIO"):
        if not (found := shutil.which(given)):
            raise SetupError(f"SCENARIO names no program: {given}")
        return Path(found).resolve()
    execute("cargo", "build", "--quiet", "--bin", "scenario")
    return TARGET / "debug/scenario"


@dataclass(frozen=True)
class Client:
    name: str
    install: Callable[[str], None]
    large: bool = False

    @property
    def profile(self) -> Path:
        built_in = ROOT / "runner/profiles" / f"{self.name}.toml"
        return built_in if built_in.exists() else example(self.name) / "scenario.toml"

    @property
    def version(self) -> str:
        return str(tomllib.loads(self.profile.read_text())["version"])


CLIENTS = [
    Client("typescript-sdk", typescript_example),
    Client("python-sdk", python_example),
    Client("rust-sdk", rust_example),
    Client("web-app", typescript_example),
    Client("mcp-remote", npm_program),
    Client("fastmcp", pip_program, large=True),
    Client("codex", npm_program, large=True),
    Client("opencode", npm_program, large=True),
    Client("claude-code", npm_program, large=True),
    Client("gemini", npm_program, large=True),
    Client("copilot", npm_program, large=True),
    Client("mcp-hub", npm_program, large=True),
    Client("inspector", typescript_example, large=True),
]
