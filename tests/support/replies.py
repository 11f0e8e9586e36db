"""Reading the bridge's replies, from the test client or from a socket."""

import json
from concurrent.futures import ThreadPoolExecutor


def body(reply):
    return json.loads(reply.text)


def told(reply):
    """The status, then each message's state, with its reason if it has one."""
    listed = body(reply)["messages"]
    return reply.status_code, *((m["state"], m["reason"]) if m["reason"] else m["state"] for m in listed)


def at_once(post, items):
    items = list(items)
    with ThreadPoolExecutor(len(items)) as pool:
        return list(pool.map(post, items))
