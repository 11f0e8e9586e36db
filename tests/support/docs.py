"""Reads examples out of the documentation, so that they cannot go stale."""

import re

from tests.support.needs import ROOT


def section(page, heading):
    """The text under a heading, up to the next heading of any level."""
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    return re.search(rf"^#+ {re.escape(heading)}\n(.*?)(?=^##+ |\Z)", text, re.M | re.S)[1]


def code(text, language):
    return re.search(rf"```{language}\n(.*?)```", text, re.S)[1]


def template_files(text):
    return dict(re.findall(r"`templates/(\S+)`\n\n```jinja\n(.*?)```", text, re.S))
