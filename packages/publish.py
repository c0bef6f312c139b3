"""Publishes the packages in a folder to GitHub, PyPI or npm.

It skips whatever is published already and replaces nothing, so it can be run again after a failure.
It needs gh, uv or npm, which find their credentials and a registry as they usually do.
"""

import argparse
import json
import os
import subprocess
import sys
import tarfile
import tempfile
import urllib.error
import urllib.request
from pathlib import Path

from build import PLATFORMS, VERSION, execute

IS_PRERELEASE = "-" in VERSION


def answer(*command: str) -> str:
    """What a query prints, which is nothing for something that does not exist."""
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False).stdout.strip()


def to_github(dist: Path) -> None:
    tag = f"v{VERSION}"
    listing = answer("gh", "release", "view", tag, "--json=assets")
    if not listing:
        kind = ["--prerelease"] if IS_PRERELEASE else []
        execute("gh", "release", "create", tag, "--verify-tag", "--generate-notes", *kind)
    present = {asset["name"] for asset in json.loads(listing)["assets"]} if listing else set()
    for archive in sorted(dist.glob("*.tar.gz")):
        # A build is not reproducible, so a checksum is good only for the archive that it came with.
        if archive.name not in present:
            execute("gh", "release", "upload", tag, f"{archive}.sha256", "--clobber")
            execute("gh", "release", "upload", tag, archive)
    for package in sorted((*dist.glob("*.whl"), *dist.glob("*.tgz"))):
        if package.name not in present:
            execute("gh", "release", "upload", tag, package)


def to_pypi(dist: Path) -> None:
    index = os.environ.get("PYPI_INDEX", "https://pypi.org/simple")
    try:
        with urllib.request.urlopen(f"{index}/authstage/", timeout=60) as reply:
            listing = reply.read().decode()
    except urllib.error.HTTPError as error:
        if error.code != 404:
            raise
        listing = ""
    for wheel in sorted(dist.glob("*.whl")):
        if wheel.name not in listing:
            execute("uv", "publish", wheel)


def is_on_npm(name: str) -> bool:
    return answer("npm", "view", "--silent", f"{name}@{VERSION}", "version") == VERSION


def npm_publish(package: Path) -> None:
    tag = "next" if IS_PRERELEASE else "latest"
    execute("npm", "publish", package, "--access=public", f"--tag={tag}", "--loglevel=warn")


def to_npm(dist: Path) -> None:
    published = []
    for name in (f"authstage-{system}-{cpu}" for system, cpu in PLATFORMS.values()):
        package = dist / f"{name}-{VERSION}.tgz"
        if is_on_npm(name):
            published.append(name)
        elif package.exists():
            npm_publish(package)
            published.append(name)
    if is_on_npm("authstage"):
        return
    with tempfile.TemporaryDirectory() as scratch:
        with tarfile.open(dist / f"authstage-{VERSION}.tgz") as packed:
            packed.extractall(scratch, filter="data")
        manifest = Path(scratch, "package/package.json")
        # `npm ci` refuses a lock file that lacks a package, even an optional one.
        platforms = {"optionalDependencies": dict.fromkeys(published, VERSION)}
        manifest.write_text(json.dumps(json.loads(manifest.read_text()) | platforms, indent=2))
        npm_publish(manifest.parent)


def main() -> None:
    targets = {"github": to_github, "pypi": to_pypi, "npm": to_npm}
    parser = argparse.ArgumentParser(prog="packages/publish", description=__doc__)
    parser.add_argument("target", choices=targets)
    parser.add_argument("dist", type=Path, help="the packages of every platform that was built")
    options = parser.parse_args()
    if not any(options.dist.glob("authstage-*")):
        parser.error(f"{options.dist} has no packages")
    targets[options.target](options.dist.resolve())


if __name__ == "__main__":
    try:
        main()
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"error: {error}")
