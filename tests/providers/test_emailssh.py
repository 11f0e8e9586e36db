from dataclasses import replace

import pytest

from bridge.providers import Verdict
from tests.providers.samples import NOTE, provider_for, provider_with, send
from tests.support.simulators.http import Response


@pytest.mark.parametrize(
    ("status", "body", "verdict"),
    [
        (422, {"error": "domain_not_verified"}, Verdict.ACCOUNT),
        (422, {"message": "Unverified sending domain"}, Verdict.ACCOUNT),
        (422, b"Please verify your sending domain first", Verdict.ACCOUNT),
        (422, {"error": "This idempotency key was used with a different body"}, Verdict.CONFLICT),
        (422, {"error": "idempotency_key is too long"}, Verdict.REJECTED),
        (409, {"error": "A request with this key is in progress"}, Verdict.UNKNOWN),
    ],
)
def test_errors_are_recognised_by_their_words_in_any_shape(simulate, status, body, verdict):
    sim = simulate("emailssh", next_response=Response(status, body))

    assert send(provider_for(sim)).verdict is verdict


def test_a_changed_payload_that_is_replayed_gets_the_first_receipt(simulate):
    sim = simulate("emailssh", refuses_changed_payload=False)
    first = send(provider_for(sim))

    assert send(provider_for(sim), replace(NOTE, subject="Changed")) == first
    assert len(sim.delivered) == 1


def test_keys_are_trusted_for_an_hour_unless_configured():
    assert provider_with(type="emailssh", api_key="k").key_lifetime == 3600
    assert provider_with(type="emailssh", api_key="k", key_lifetime="6h").key_lifetime == 6 * 3600
