"""The shipped receipt, rendered by the bridge's own engine, so that no baseline pays more for it."""

import os
import time

from bridge.project import load_project

_project = load_project()
_template = _project.router.routes["receipt"].template
SECRET = os.environ["STRIPE_WEBHOOK_SECRET"]
URL = os.environ["MAIL_BASE_URL"] + "/emails"
HEADERS = {"Authorization": f"Bearer {os.environ['MAIL_API_KEY']}", "Content-Type": "application/json"}


def receipt(payload):
    scope = _project.router.scope(_project.sources["stripe"].read(payload, None, time.time()), time.time())
    content = _template.render(scope.variables, "en")
    mail = {"from": _project.config.mail.sender, "to": [scope.stated.email], "subject": content.subject}
    return mail | {"html": content.html, "text": content.text}
