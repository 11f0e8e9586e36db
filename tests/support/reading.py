"""A mail as its reader sees it."""

import html
import re

_FLAW = re.compile(r"\bNone\b|\bUndefined\b|\bFalse\b|\b1970\b|\{\{|\{%|[$€](?!\d)|\w [.,](?!\w)|\(\)")


def visible(markup):
    without_head = re.sub(r"<head>.*?</head>|<!--.*?-->", "", markup, flags=re.S)
    inline_tags_gone = re.sub(r"</?(a|strong)\b[^>]*>", "", without_head)
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", inline_tags_gone)).split())


def says(email, *phrases):
    """Whether both bodies have every phrase. The text part's "Label: value" is two cells in HTML."""
    links = " ".join(re.findall(r'href="([^"]*)"', email.html))
    parts = [" ".join(email.text.split()), f"{visible(email.html)} {html.unescape(links)}"]
    return all(phrase.replace(": ", " ") in part.replace(": ", " ") for part in parts for phrase in phrases)


def flaws(email):
    """Traces of a value that was not there."""
    found = _FLAW.findall("\n".join([email.subject, email.text, visible(email.html)]))
    return (
        found + re.findall(r'(?:href|src)="(?:mailto:)?"', email.html) + re.findall(r": *$", email.text, re.M)
    )
