"""What the user has told the client. An empty variable counts as unset."""

import os
import sys

COMMAND, NAME, URL = (sys.argv[1:] + ["", "", ""])[:3]
ARGUMENTS = sys.argv[4:]

CLIENT_ID = os.environ.get("FIELD_CLIENT_ID", "")
CLIENT_SECRET = os.environ.get("FIELD_CLIENT_SECRET", "")
CLIENT_METADATA_URL = os.environ.get("FIELD_CLIENT_METADATA_URL", "")
REDIRECT_URI = os.environ.get("FIELD_REDIRECT_URI", "")
SCOPE = os.environ.get("FIELD_SCOPE", "")
HEADER_NAME, _, HEADER_VALUE = map(str.strip, os.environ.get("FIELD_HEADER", "").partition(":"))
HEADER_IS_AUTHORIZATION = HEADER_NAME.lower() == "authorization"

REVISION = "2025-11-25"
