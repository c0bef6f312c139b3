"""Builds one binary, and packs it as a wheel, as npm packages and as an archive with a checksum.

Needs Rust, Python 3.11 and npm. It installs maturin and Zig under the target folder.
"""

import argparse
import hashlib
import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import tomllib
import zipfile
from pathlib import Path
from typing import Any

from notices import notices

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent
TARGET = Path(os.environ.get("CARGO_TARGET_DIR") or ROOT / "target").resolve()
VERSION: str = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]["package"]["version"]
# maturin puts files of these names into the wheel, if they stand beside pyproject.toml.
LICENSE, NOTICE = HERE / "python/LICENSE", HERE / "python/NOTICE"
# Rust's name for each platform, and Node's.
PLATFORMS = {
    "x86_64-unknown-linux-gnu": ("linux", "x64"),
    "aarch64-unknown-linux-gnu": ("linux", "arm64"),
    "x86_64-apple-darwin": ("darwin", "x64"),
    "aarch64-apple-darwin": ("darwin", "arm64"),
}
# Zig links against glibc 2.17, and maturin refuses a binary that needs a later one.
OLD_GLIBC = ("--zig", "--compatibility=manylinux2014")


def execute(*command: str | Path, folder: Path = ROOT) -> None:
    subprocess.run(command, cwd=folder, stdout=sys.stderr, check=True)


def build_wheel(triple: str, into: Path) -> Path:
    tools = TARGET / "packaging-tools"
    execute(sys.executable, "-m", "venv", tools)
    execute(tools / "bin/pip", "install", "--quiet", "-r", HERE / "requirements.txt")
    os.environ["PATH"] = f"{tools / 'bin'}{os.pathsep}{os.environ['PATH']}"
    options = OLD_GLIBC if "linux" in triple else ()
    command = ("maturin", "build", "--release", f"--target={triple}", f"--out={into}")
    execute(*command, *options, folder=HERE / "python")
    (wheel,) = into.glob("*.whl")
    return wheel


def unpack_binary(wheel: Path, into: Path) -> Path:
    binary = into / "scenario"
    with zipfile.ZipFile(wheel) as packed:
        (name,) = (name for name in packed.namelist() if name.endswith("/scripts/scenario"))
        binary.write_bytes(packed.read(name))
    binary.chmod(0o755)
    return binary


def pack_archive(binary: Path, triple: str, out: Path) -> None:
    archive = out / f"authstage-{triple}.tar.gz"
    with tarfile.open(archive, "w:gz") as packed:
        for file in (binary, LICENSE, NOTICE, ROOT / "README.md"):
            packed.add(file, file.name)
    checksum = hashlib.sha256(archive.read_bytes()).hexdigest()
    Path(f"{archive}.sha256").write_text(f"{checksum}  {archive.name}\n")


def pack_npm(manifest: dict[str, Any], files: list[Path], out: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        for file in (*files, LICENSE):
            copy = shutil.copytree if file.is_dir() else shutil.copy
            copy(file, Path(folder, file.name))
        # npm takes provenance only from a package that names the repository that built it.
        if repository := os.environ.get("GITHUB_REPOSITORY"):
            manifest = manifest | {"repository": f"github:{repository}"}
        manifest = {"name": manifest["name"], "version": VERSION} | manifest
        Path(folder, "package.json").write_text(json.dumps(manifest, indent=2) + "\n")
        execute("npm", "pack", "--silent", f"--pack-destination={out}", folder=Path(folder))


def pack_npm_packages(binary: Path, triple: str, out: Path) -> None:
    source = HERE / "node"
    shutil.rmtree(source / "dist", ignore_errors=True)
    execute("npm", "ci", "--silent", "--no-audit", "--no-fund", folder=source)
    execute("node_modules/.bin/tsc", folder=source)
    launcher = json.loads((source / "package.json").read_text())
    del launcher["devDependencies"]
    system, cpu = PLATFORMS[triple]
    name = f"authstage-{system}-{cpu}"
    # `packages/publish` adds the other platforms that were built.
    launcher["optionalDependencies"] = {name: VERSION}
    pack_npm(launcher, [source / "dist", source / "README.md"], out)

    platform = {
        "name": name,
        "description": f"The program of the package authstage, for {system} on {cpu}",
        "license": launcher["license"],
        "os": [system],
        "cpu": [cpu],
        "preferUnplugged": True,
    }
    pack_npm(platform | ({"libc": ["glibc"]} if system == "linux" else {}), [binary, NOTICE], out)


def main() -> None:
    parser = argparse.ArgumentParser(prog="packages/build", description=__doc__)
    parser.add_argument("--out", type=Path, default=ROOT / "dist", help="default: dist")
    options = parser.parse_args()
    out = options.out.resolve()
    triple = subprocess.check_output(["rustc", "--print=host-tuple"], text=True).strip()
    if triple not in PLATFORMS:
        parser.error(f"{triple} is none of {', '.join(PLATFORMS)}")
    out.mkdir(parents=True, exist_ok=True)
    shutil.copy(ROOT / "LICENSE", LICENSE)
    NOTICE.write_text(notices(triple))
    with tempfile.TemporaryDirectory() as scratch:
        wheel = build_wheel(triple, Path(scratch))
        shutil.copy(wheel, out)
        binary = unpack_binary(wheel, Path(scratch))
        pack_archive(binary, triple, out)
        pack_npm_packages(binary, triple, out)
    print(*sorted(out.glob("authstage-*")), sep="\n")


if __name__ == "__main__":
    try:
        main()
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"error: {error}")
