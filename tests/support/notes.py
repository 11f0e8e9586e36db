"""A project of one plain route, for tests that are about the server and not about the mail."""

import threading
import time
from contextlib import suppress

import requests

from tests.support.harness import eventually
from tests.support.webhooks import STANDARD_SECRET

NOTES = {
    "config": f"""
[server]
database = "${{DATABASE_URL}}"
[mail]
from = "Acme <hello@acme.example>"
[sources.app]
type = "standard"
secret = "{STANDARD_SECRET}"
[providers.main]
type = "${{MAIL_PROVIDER}}"
api_key = "${{MAIL_API_KEY}}"
base_url = "${{MAIL_BASE_URL}}"
[routes.note]
on = "app:note"
order_key = "{{{{ data.line }}}}"
""",
    "templates": {"note/subject.txt": "{{ data.number }}", "note/body.txt": "Hello"},
}


def post_note(bridge, number, **data):
    """The same number is the same event."""
    data = {"email": f"customer{number}@example.com", "number": number, **data}
    return bridge.post("app", {"type": "note", "timestamp": time.time(), "data": data}, f"note_{number}")


def deliver_note(bridge, number, **data):
    """Posts until it is acknowledged, as Stripe would. Returns every status that it saw."""
    statuses = []

    def is_acknowledged():
        with suppress(requests.RequestException):
            statuses.append(post_note(bridge, number, **data).status_code)
            if statuses[-1] < 300:
                return True
        time.sleep(0.1)
        return False

    eventually(is_acknowledged, 120)
    return statuses


def notes_delivered(provider):
    return [int(mail.subject) for mail in provider.delivered]


class HeldReplies:
    """The provider delivers each mail at once, but replies only after `release`."""

    def __init__(self, provider):
        released = threading.Event()
        self.release = released.set
        provider.wait_out_latency = lambda: released.wait(120)
