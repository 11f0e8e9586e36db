"""A small project of one route, for trying the rule language."""

from bridge.config import load_config
from bridge.project import build_project
from tests.support.planning import NOW, plan

_CONFIG = """
[mail]
from = "Acme <hello@acme.example>"
{mail}
[sources.app]
type = "standard"
[routes.note]
on = "app:note"
{route}
"""


class OneRoute:
    """The route `note`. `files` are laid over a plain template; None removes one."""

    def __init__(self, folder, route="", *, mail="", body="Hello", files=None):
        for name, content in ({"subject.txt": "Note", "body.txt": body} | (files or {})).items():
            if content is not None:
                path = folder / "templates" / (name if "/" in name else f"note/{name}")
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content if isinstance(content, bytes) else content.encode())
        (folder / "config.toml").write_text(_CONFIG.format(mail=mail, route=route), encoding="utf-8")
        self.project = build_project(load_config(folder / "config.toml", {}))

    def drafts(self, **data):
        payload = {"type": "note", "timestamp": NOW, "data": {"email": "customer@example.com"} | data}
        return plan(self.project, "note", payload, look_up=lambda kind: {})

    def draft(self, **data):
        (draft,) = self.drafts(**data)
        return draft

    def text(self, **data):
        """The text part, with every kind of space as a plain one."""
        draft = self.draft(**data)
        assert draft.email, draft.detail
        return " ".join(draft.email.text.split())
