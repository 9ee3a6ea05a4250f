"""Has a running station record a short session, and saves it. Ask the subject first.

SIDELONG_LINK=$(sidelong link --config rig.toml) python examples/record_a_session.py SUBJECT OUT.zip
"""

import json
import os
import sys
import time
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

address, token = os.environ["SIDELONG_LINK"].strip().split("/?token=")
os.umask(0o077)  # the file will hold pictures of an eye


def call(path, body=None):
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    request = Request(f"{address}/api/{path}", body and json.dumps(body).encode(), headers)
    with build_opener(ProxyHandler({})).open(request) as answer:
        return answer.read()


plan = {"subject": sys.argv[1], "eye": "left", "consent": True, "angles": [-30, 0, 30], "frames": 2}
session = json.loads(call("captures", plan))["id"]
while (state := json.loads(call("state"))["capture"]["state"]) in ("moving", "capturing"):
    time.sleep(0.2)
Path(sys.argv[2]).write_bytes(call(f"captures/{session}/archive.zip"))
print(state)
