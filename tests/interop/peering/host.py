"""Runs the reference client's commands, and plays its user."""

import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from .flows import approve_device
from .web import Browser, Request, Unexpected

SERVER = "peer"


@dataclass(frozen=True)
class Host:
    binary: Path
    home: str
    grant: str

    def run(self, command: str, *arguments: str) -> str:
        settings = {"ALLOW_HTTP": "true", "GRANT": self.grant}
        settings |= dict.fromkeys(("TIMEOUT", "CALL_TIMEOUT", "LOGIN_TIMEOUT"), "20")
        # A fault passes through, to show that these checks catch one.
        settings["FAULT"] = os.environ.get("AUTHSTAGE_REFERENCE_FAULT", "")
        env = {f"AUTHSTAGE_REFERENCE_{name}": value for name, value in settings.items()}
        env |= {"HOME": self.home, "PATH": os.defpath, "BROWSER": "true"}
        words = [str(self.binary), "reference", "mcp", command, SERVER, *arguments]
        pipe = subprocess.PIPE
        with subprocess.Popen(words, env=env, stdout=pipe, stderr=pipe, text=True) as process:
            assert process.stdout and process.stderr
            said = ""
            try:
                for line in process.stderr:
                    said += line
                    if command == "login" and (page := re.search(r"open (http://\S+)", line)):
                        self.consent(page[1])
                output = process.stdout.read()
                if process.wait() != 0:
                    raise Unexpected(f"`mcp {command}` exited {process.returncode}: {said.strip()}")
            finally:
                process.kill()
        return output.strip()

    def consent(self, page: str) -> None:
        if self.grant == "device_code":
            return approve_device(page)
        reply = Browser().visit(Request(page, method="GET"))
        if "Location" not in reply.headers:
            raise Unexpected(f"the peer showed the user a page with status {reply.status}")
        Request(reply.headers["Location"], method="GET").send()
