"""Gathers the licences of the crates that are linked into the program."""

import json
import subprocess
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
HEADING = "Authstage's program includes these Rust crates, under the licences that follow.\n"
LICENCE_NAMES = ("LICENSE", "LICENCE", "COPYING", "NOTICE", "UNLICENSE")


def cargo(*words: str) -> str:
    return subprocess.check_output(["cargo", *words, "--locked"], cwd=ROOT, text=True)


def licence_texts(folder: Path) -> set[str]:
    """A crate that wraps a C library keeps that library's licence one folder down."""
    files = (*folder.glob("*"), *folder.glob("*/*"))
    wanted = (file for file in files if file.name.upper().startswith(LICENCE_NAMES))
    return {file.read_text(errors="replace").strip() for file in wanted if file.is_file()}


def notices(triple: str) -> str:
    tree = ("tree", "--package=authstage", "--edges=normal,no-proc-macro", "--prefix=none")
    linked = {tuple(line.split()[:2]) for line in cargo(*tree, f"--target={triple}").splitlines()}
    metadata = json.loads(cargo("metadata", "--format-version=1", f"--filter-platform={triple}"))
    lines, users = [HEADING], defaultdict(list)
    for crate in metadata["packages"]:
        if crate["source"] and (crate["name"], f"v{crate['version']}") in linked:
            name = f"{crate['name']} {crate['version']}"
            lines.append(f"{name}: {crate['license']} ({crate['repository'] or 'no repository'})")
            for text in sorted(licence_texts(Path(crate["manifest_path"]).parent)):
                users[text].append(name)
    lines += [f"\n{'=' * 80}\n{', '.join(names)}\n\n{text}" for text, names in users.items()]
    return "\n".join(lines) + "\n"
