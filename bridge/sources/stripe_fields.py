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
    """What an invoice pays for: the subscription line that ends last. `period_end` looks backwards."""
    periods = [
        (line["period"].get("start"), line["period"].get("end"))
        for line in _listed(invoice, "lines")
        if isinstance(dig(line, "period"), dict) and not _is_one_off(line)
    ]
    spans = [(end, end - start) for start, end in periods if _is_span(start, end)]
    if not spans:
        return None
    end, length = max(spans)
    return {"start": end - length, "end": end, "days": round(length / 86400)}


def totals(invoice: Json) -> Json | None:
    """Figures that always add up: subtotal - discount - credit + shipping + tax = total."""
    total = invoice.get("total")
    if invoice.get("object") != "invoice" or not isinstance(total, int):
        return None
    tax, included_tax = _taxes(invoice)
    shipping = _amount(invoice, "amount_shipping")
    discount = sum(_amount(entry) for entry in _entries(invoice, "total_discount_amounts"))
    credits = _entries(invoice, "total_pretax_credit_amounts")  # Repeats the discounts.
    credit = sum(_amount(entry) for entry in credits if entry.get("type") != "discount")
    # Stripe's own subtotal has the discounts on single lines taken off already. This one has not.
    subtotal = total - tax - shipping + discount + credit
    unexplained = max(_amount(invoice, "subtotal") - subtotal, 0) if "subtotal" in invoice else 0
    if invoice.get("discount") and not discount:  # Old versions name the coupon, but no amount.
        discount = unexplained
    else:
        credit += unexplained
    due = invoice.get("amount_due")
    return {
        "subtotal": subtotal + unexplained,
        "discount": discount,
        "credit": credit,
        "shipping": shipping,
        "tax": tax,
        "included_tax": included_tax,
        "total": total,
        "balance": due - total if isinstance(due, int) else 0,
    }


def set_to_cancel(subscription: Json) -> bool:
    return bool(subscription.get("cancel_at_period_end") or subscription.get("cancel_at"))


def _listed(data: Json, name: str) -> list[Json]:
    items = dig(data, name, "data")
    return items if isinstance(items, list) else []


def _entries(data: Json, name: str) -> list[Json]:
    entries = data.get(name)
    return [entry for entry in entries if isinstance(entry, dict)] if isinstance(entries, list) else []


def _amount(data: Json, name: str = "amount") -> int:
    amount = data.get(name)
    return amount if isinstance(amount, int) else 0


def _taxes(invoice: Json) -> tuple[int, int]:
    """What was added to the prices, and what they included."""
    taxes = _entries(invoice, "total_taxes") or _entries(invoice, "total_tax_amounts")
    if not taxes:
        return _amount(invoice, "tax"), 0
    included = sum(
        _amount(tax) for tax in taxes if tax.get("inclusive") or tax.get("tax_behavior") == "inclusive"
    )
    return sum(map(_amount, taxes)) - included, included


def _is_one_off(line: Json) -> bool:
    return bool(
        line.get("proration")
        or line.get("type") == "invoiceitem"
        or dig(line, "parent", "type") == "invoice_item_details"
        or dig(line, "parent", "subscription_item_details", "proration")
    )


def _is_span(start: object, end: object) -> bool:
    return isinstance(start, int) and isinstance(end, int) and 0 < start < end < 10**11
