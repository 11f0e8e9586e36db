"""Turns a sample event into the shape that Stripe sent before API version 2025-03-31 (basil)."""


def before_basil(payload):
    payload["api_version"] = "2020-08-27"
    data = payload["data"]["object"]
    if data["object"] == "invoice":
        _invoice(data)
    elif data["object"] == "subscription":
        for item in data["items"]["data"]:
            data |= {name: item.pop(name) for name in ("current_period_start", "current_period_end")}
    elif data["object"] == "charge":
        before = payload["data"].get("previous_attributes", {}).get("amount_refunded", 0)
        data["refunds"] = {"data": [{"object": "refund", "amount": data["amount_refunded"] - before}]}
    elif data["object"] == "checkout.session":
        del data["invoice_creation"]
    return payload


def _invoice(invoice):
    parent, taxes = invoice.pop("parent"), invoice.pop("total_taxes")
    invoice["subscription"] = parent and parent["subscription_details"]["subscription"]
    invoice["tax"] = sum(tax["amount"] for tax in taxes) or None
    invoice["total_tax_amounts"] = [
        {"amount": tax["amount"], "inclusive": tax["tax_behavior"] == "inclusive"} for tax in taxes
    ]
    for line in invoice["lines"]["data"]:
        one_off = line.pop("parent", {}).get("type") == "invoice_item_details"
        line["type"] = "invoiceitem" if one_off else "subscription"
