"""Reads from Stripe's API through the `stripe` package, on our bounded transport."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any
from urllib.parse import quote

import stripe

from bridge.config import SourceSettings
from bridge.net.http import HttpClient, HttpFailure
from bridge.net.incoming import storable
from bridge.sources.base import Event, Json, LookupFailed, first_text

stripe.enable_telemetry = False  # It would write an id file to the home folder.

_PAGE_TIMEOUT = 30
_MOST_TYPES_IN_A_FILTER = 20


class _Gone(LookupFailed):
    pass


class _Transport(stripe.HTTPClient):
    name = "requests"

    def __init__(self, client: HttpClient, timeout: float) -> None:
        super().__init__()
        self._client, self._timeout = client, timeout

    def request(
        self, method: str, url: str, headers: Mapping[str, str] | None, post_data: Any = None, **_: Any
    ) -> tuple[str, int, Mapping[str, str]]:
        reply = self._client.request(
            method.upper(), url, headers=headers, timeout=self._timeout, largest_reply=50_000_000
        )
        return reply.body.decode(errors="replace"), reply.status, reply.headers


class StripeApi:
    def __init__(self, source: str, settings: SourceSettings) -> None:
        self._setting = f"sources.{source}.api_key"
        self._settings = settings
        self._http = HttpClient(keep_alive=True)

    def retrieve(self, kind: str, object_id: str, event: Event, timeout: float) -> Json:
        options = {"stripe_account": event.account}
        if not event.account:
            options = {"stripe_context": first_text(event.payload.get("context"))}
        try:
            found = self._get(f"/v1/{kind}s/{quote(object_id, safe='')}", timeout, **options)
        except _Gone:
            return {}
        if "id" not in found:
            raise LookupFailed(f"Stripe's reply holds no {kind}.")
        return found

    def events_since(self, start: float, types: Sequence[str]) -> Iterator[Json]:
        """Newest first. Stripe keeps events for 30 days."""
        query: Json = {"created": {"gte": int(start)}, "limit": 100}
        if len(types) <= _MOST_TYPES_IN_A_FILTER:
            query["types"] = list(types)
        while True:
            page = self._get("/v1/events", _PAGE_TIMEOUT, **query)
            events = page.get("data")
            if not isinstance(events, list) or not all(isinstance(event, dict) for event in events):
                raise LookupFailed("Stripe's reply holds no list of events.")
            yield from events
            if not page.get("has_more") or not events:
                return
            query["starting_after"] = events[-1].get("id")

    def _get(self, path: str, timeout: float, **params: Any) -> Json:
        client = stripe.StripeClient(
            self._settings.api_key,
            base_addresses={"api": self._settings.api_base or stripe.DEFAULT_API_BASE},
            http_client=_Transport(self._http, timeout),
            max_network_retries=0,
        )
        try:
            found = client.raw_request("get", path, **params).data
        except HttpFailure as failure:
            raise LookupFailed(f"Stripe's API: {failure}.") from None
        except stripe.StripeError as error:
            raise self._failure(error) from None
        return storable(found) if isinstance(found, dict) else {}

    def _failure(self, error: stripe.StripeError) -> LookupFailed:
        # Stripe's own text is left out: it quotes part of the key.
        if "similar object exists" in str(error):
            return LookupFailed(f"{self._setting} is for the other mode, test or live, than this event.")
        if error.code == "resource_missing":
            return _Gone("Stripe has no such object.")
        if error.http_status in (401, 403):
            return LookupFailed(f"Stripe refused {self._setting} ({error.http_status}). Check its access.")
        return LookupFailed(f"Stripe's API answered {error.http_status}.")
