"""Opens a door when the station recognises someone who may enter.

    SIDELONG_LINK=$(sidelong link --config rig.toml) python examples/open_door.py "Ann Lee" "Bo Chen"

It only listens. Something else asks for the attempt: the dashboard, or a bell push that posts to /api/identify.
"""

import json
import os
import sys
from datetime import datetime, timezone
from urllib.request import ProxyHandler, Request, build_opener

FRESH_S = 2  # a match that reaches us later than this opens nothing


def unlock(name):
    print(f"Door open for {name}", flush=True)  # drive the relay here


address, token = os.environ["SIDELONG_LINK"].strip().split("/?token=")
request = Request(f"{address}/api/events", headers={"Authorization": f"Bearer {token}"})
with build_opener(ProxyHandler({})).open(request, timeout=15) as stream:
    for line in stream:
        if line.startswith(b":"):
            print("Listening", file=sys.stderr, flush=True)
        elif line.startswith(b"data:"):
            event = json.loads(line[5:])
            age = datetime.now(timezone.utc) - datetime.fromisoformat(event["time"])
            if event["outcome"] == "match" and event["name"] in sys.argv[1:] and age.total_seconds() < FRESH_S:
                unlock(event["name"])
