"""Becomes the `scenario` program, so that signals and the exit code are its own."""

import os
import sys

from .binary import binary


def main() -> None:
    try:
        program = os.fspath(binary())
        os.execv(program, [program, *sys.argv[1:]])
    except OSError as error:
        print(f"error: cannot start `scenario`: {error}", file=sys.stderr)
        sys.exit(2)


if __name__ == "__main__":
    main()
