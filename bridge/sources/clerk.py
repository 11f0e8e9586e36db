"""Clerk, which sends through Svix. The body has no event id: `data.id` names the user."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

from bridge.sources.base import Event, Json, Recipient, dig, first_text, texts
from bridge.sources.standard import Standard

_CHANGES = "created updated deleted"
_TYPES = {
    "email": "created delivered delivery_delayed bounced complained failed suppressed",
    "organization": _CHANGES,
    "organizationDomain": _CHANGES,
    "organizationInvitation": "created accepted revoked",
    "organizationMembership": _CHANGES,
    "paymentAttempt": "created updated",
    "permission": _CHANGES,
    "role": _CHANGES,
    "session": "created pending ended removed revoked",
    "sms": "created",
    "subscription": "created updated active pastDue",
    "subscriptionItem": (
        "created updated active canceled upcoming ended abandoned incomplete pastDue freeTrialEnding"
    ),
    "user": f"{_CHANGES} merged",
    "waitlistEntry": "created updated",
}


class Clerk(Standard):
    header_prefix = "svix"

    def read(self, payload: Json, event_id: str | None, received: float) -> Event:
        event = super().read(_without_private_metadata(payload), event_id, received)
        return replace(
            event,
            instance_id=first_text(payload.get("instance_id")),
            sensitive=event.type in ("email.created", "sms.created"),  # They carry one-time codes.
        )

    def recipient(self, event: Event) -> Recipient:
        data = event.data
        user = data if "email_addresses" in data else data.get("user")
        if isinstance(user, dict):
            return _primary_address(user)
        person = data.get("payer") or data.get("public_user_data")
        address = first_text(
            data.get("to_email_address"),
            data.get("email_address"),
            data.get("affiliation_email_address"),
            dig(person, "email"),
            dig(person, "identifier"),
        )
        return Recipient(address, _full_name(person))

    def known_types(self) -> Collection[str]:
        return [f"{noun}.{verb}" for noun, verbs in _TYPES.items() for verb in verbs.split()]


def _primary_address(user: Json) -> Recipient:
    entries, primary_id = user.get("email_addresses"), user.get("primary_email_address_id")
    entries = entries if isinstance(entries, list) and primary_id else []
    primary = next((entry for entry in entries if dig(entry, "id") == primary_id), None)
    return Recipient(
        first_text(dig(primary, "email_address")),
        _full_name(user),
        first_text(user.get("locale")),
        dig(primary, "verification", "status") == "verified",
    )


def _full_name(person: object) -> str | None:
    return " ".join(texts([dig(person, "first_name"), dig(person, "last_name")])) or None


def _without_private_metadata(value: Any) -> Any:
    if isinstance(value, dict):
        return {k: _without_private_metadata(v) for k, v in value.items() if k != "private_metadata"}
    return [_without_private_metadata(item) for item in value] if isinstance(value, list) else value
