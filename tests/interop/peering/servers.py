"""Starts oidc-provider and the fake authorization server."""

import json
import select
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

from install import SetupError

from .flows import Server

START_LIMIT = 30
# The peer serves this one as well, so that it is refused only for lying outside a grant.
SECOND_RESOURCE = "https://second.test/mcp"
STAGE = """
summary = "A stage with the features of the peer"
step = [{{ do = "login" }}]

[as]
grants = ["authorization-code", "client-credentials", "device"]
scopes = ["read", "write"]
iss = "advertised"
refuse = {refuse}
"""


@contextmanager
def started(*command: str | Path) -> Iterator[dict[str, str]]:
    """Runs a server that prints a line of JSON when it is ready."""
    with (
        TemporaryFile("w+") as log,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log) as process,
    ):
        try:
            assert process.stdout
            is_ready = select.select([process.stdout], [], [], START_LIMIT)[0]
            if not (line := is_ready and process.stdout.readline()):
                log.seek(0)
                raise SetupError(f"{command[0]} did not start:\n{log.read()}")
            yield json.loads(line)
        finally:
            process.kill()


@contextmanager
def peer(provider: Path, resource: str) -> Iterator[Server]:
    with started("node", provider / "main.mts", resource, SECOND_RESOURCE) as ready:
        yield Server(ready["issuer"], resource)


@contextmanager
def fake(binary: Path, refuse: list[str]) -> Iterator[Server]:
    with TemporaryDirectory() as folder:
        stage = Path(folder, "peer.toml")
        stage.write_text(STAGE.format(refuse=json.dumps(refuse)))
        with started(binary, "serve", stage, "--http", "--json") as ready:
            yield Server(ready["issuer"], ready["mcp_url"])
