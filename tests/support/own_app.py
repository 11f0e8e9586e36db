"""A small configuration with one `standard` source, for tests of the outbox itself."""

from tests.support.harness import EXAMPLE
from tests.support.webhooks import STANDARD_SECRET

CONFIG = EXAMPLE.partition("[routes.")[0] + (
    f'[sources.app]\ntype = "standard"\nsecret = "{STANDARD_SECRET}"\n\n[routes.note]\non = "app:note"\n'
)
TEMPLATES = {"note/subject.txt": "{{ data.subject }}", "note/body.txt": "Text of {{ data.subject }}"}


def note(subject="Hello", *, type="note", at=None, **data):
    data = {"id": subject, "email": "reader@example.com", "subject": subject, **data}
    return {"type": type, "timestamp": at, "data": data}


def notes_bridge(make, route=None, *, settings=None, templates=None, **options):
    """`route` holds more keys for routes.note."""
    own = {f"routes.note.{name}": value for name, value in (route or {}).items()}
    settings = {"retry.backoff": "5ms"} | own | (settings or {})
    return make(CONFIG, settings=settings, templates=TEMPLATES | (templates or {}), **options)


def subjects(bridge):
    return [mail.subject for mail in bridge.provider.delivered]
