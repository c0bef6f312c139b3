"""The client that the examples of docs/testing.md leave to the reader."""

import json
import os
import subprocess
import tempfile

from authstage import binary


class MyClient:
    def __init__(self, url):
        self.home = tempfile.TemporaryDirectory()
        self.run("add", "mine", url)
        self.run("login", "mine")

    def call(self, tool, arguments):
        self.run("call", "mine", tool, json.dumps(arguments))

    def run(self, *words):
        command = [binary(), "reference", "mcp", *words]
        subprocess.run(command, env={**os.environ, "HOME": self.home.name}, check=True)
