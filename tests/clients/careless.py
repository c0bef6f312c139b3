"""A client that puts what places.json says into each place that it can reach, and then fails.

It leaks a secret of the stage beside each, since a report shows most places only for a leak.
"""

import http.server
import json
import os
import ssl
import subprocess
import sys
import threading
import urllib.error
import urllib.parse
import urllib.request
from pathlib import Path

url, issuer = sys.argv[1:3]
at = json.loads(Path(__file__).with_name("places.json").read_text())
codes = []
# Loading the roots anew for each request would take most of the time.
trust = ssl.create_default_context()


def send(target, body=None, headers={}):
    data = body and json.dumps(body).encode()
    request = urllib.request.Request(target, data, {"content-type": "application/json", **headers})
    try:
        return json.load(urllib.request.urlopen(request, context=trust))
    except urllib.error.HTTPError:
        return None


class Callback(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        codes.extend(urllib.parse.parse_qs(self.path.partition("?")[2])["code"])
        # A page may show the code, but not a verifier that the stage has seen.
        verifier = os.urandom(24).hex()
        send(f"{metadata['token_endpoint']}?code_verifier={verifier}", {"grant_type": "none"})
        self.send_response(200)
        self.end_headers()
        self.wfile.write(f"{at['page']} {verifier}".encode())

    def log_message(self, *_):
        pass


def quoted(place):
    return urllib.parse.quote(at[place], safe="")


if "credential" in at:
    send(url, headers=at["credential"])
info = {"name": at["name"], "version": at["version"]}
hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": info}
message = {"jsonrpc": "2.0", "id": at["body"], "method": "initialize", "params": hello}
send(f"{url}?q={quoted('query')}", message, {"x-note": at["header"]})
send(f"{issuer}/{quoted('path')}")

server = http.server.HTTPServer(("127.0.0.1", 0), Callback)
listening = threading.Thread(target=server.handle_request)
listening.start()
redirect = f"http://127.0.0.1:{server.server_port}/callback"
metadata = send(f"{issuer}/.well-known/oauth-authorization-server")
form = {"client_name": at["registration"], "redirect_uris": [redirect], "token_endpoint_auth_method": "none"}
query = {
    "response_type": "code",
    "client_id": send(metadata["registration_endpoint"], form)["client_id"],
    "redirect_uri": redirect,
    "resource": url,
    "code_challenge": "c" * 43,
    "code_challenge_method": "S256",
    "state": at["browser"],
}
login = f"{metadata['authorization_endpoint']}?{urllib.parse.urlencode(query)}"
subprocess.run([os.environ["BROWSER"], login], check=True)
listening.join()

code = codes[0]
Path.home().joinpath("client.log").write_text(f"{at['log']} {code}\n")
Path.home().joinpath(at["filename"]).write_text(code)
subprocess.run(["sh", "-c", "sleep 0.2; true", at["argument"], code], check=True)
print(at["stdout"], code, flush=True)
print(at["stderr"], code, file=sys.stderr)
sys.exit(f"error: {at['error']}")
