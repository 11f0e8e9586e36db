"""Turns Stripe and Clerk webhooks into transactional email. `create_app` is the whole Python interface."""

from pathlib import Path
from typing import TYPE_CHECKING

from bridge.version import __version__

if TYPE_CHECKING:
    from flask import Flask

__all__ = ["__version__", "create_app"]


def create_app(config: str | Path | None = None) -> "Flask":
    """The WSGI application, with its background sender running: `gunicorn "bridge:create_app()"`."""
    from bridge.web.start_up import standalone_app  # So that importing any module does not load them all.

    return standalone_app(config)
