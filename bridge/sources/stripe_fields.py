"""Facts that Stripe spells differently before and after API version 2025-03-31 (basil)."""

from bridge.sources.base import Json, Recipient, dig, first_text


def id_of(value: object) -> str | None:
    """A reference is an id, or the whole object when it was expanded."""
    return first_text(value.get("id") if isinstance(value, dict) else value)


def customer_as_recipient(customer: Json) -> Recipient:
    return Recipient(
        first_text(customer.get("email")),
        first_text(customer.get("name")),
        first_text(dig(customer, "preferred_locales", 0)),
    )


def subscription_id(data: Json) -> str | None:
    if data.get("object") == "subscription":
        return id_of(data)
    return id_of(data.get("subscription") or dig(data, "parent", "subscription_details", "subscription"))


def current_period_end(subscription: Json) -> object:
    """With items on different intervals, Stripe's own "period end" for cancelling is the earliest."""
    ends = [dig(item, "current_period_end") for item in _listed(subscription, "items")]
    earliest = min((end for end in ends if isinstance(end, int)), default=None)
    return subscription.get("current_period_end") or earliest


def service_period(invoice: Json) -> Json | None:
    """What an invoice pays for: its longest subscription line. Its own `period_end` looks backwards."""
    periods = [
        (line["period"].get("start"), line["period"].get("end"))
        for line in _listed(invoice, "lines")
        if isinstance(dig(line, "period"), dict) and not _is_one_off(line)
    ]
    spans = [(end - start, start, end) for start, end in periods if _is_span(start, end)]
    if not spans:
        return None
    length, start, end = max(spans)
    return {"start": start, "end": end, "days": round(length / 86400)}


def set_to_cancel(subscription: Json) -> bool:
    return bool(subscription.get("cancel_at_period_end") or subscription.get("cancel_at"))


def _listed(data: Json, name: str) -> list[Json]:
    items = dig(data, name, "data")
    return items if isinstance(items, list) else []


def _is_one_off(line: Json) -> bool:
    return bool(
        line.get("proration")
        or line.get("type") == "invoiceitem"
        or dig(line, "parent", "type") == "invoice_item_details"
        or dig(line, "parent", "subscription_item_details", "proration")
    )


def _is_span(start: object, end: object) -> bool:
    return isinstance(start, int) and isinstance(end, int) and 0 < start < end < 10**11
