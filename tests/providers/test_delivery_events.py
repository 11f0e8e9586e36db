"""What holds for the events of every provider that has them."""

import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from requests.structures import CaseInsensitiveDict

from bridge.net.incoming import Refused
from bridge.providers import Delivery
from tests.providers.samples import provider_for, send
from tests.support.needs import shared
from tests.support.providers import EVENT_KINDS, WITH_EVENTS

SAMPLES = {
    "resend": {
        "sent": None,
        "delivered": "delivered",
        "delivery_delayed": "delayed",
        "hard_bounced": "bounced",
        "suppressed": "bounced",  # An older payload: a bounce with no type.
        "complained": "complained",
    },
    "postmark": {"delivered": "delivered", "bounce": "bounced", "spam": "complained"},
    "ses": {
        "send": None,
        "delivery": "delivered",
        "deliverydelay": "delayed",
        "bounce": "bounced",
        "complaint": "complained",
        "reject": "dropped",
        "rendering_failure": "dropped",
    },
}
json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=2), inner, max_size=2),
    max_leaves=3,
) | st.just("x" * 1000)


def paths_in(value, path=()):
    yield path
    children = (
        value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    )
    for step, child in children:
        yield from paths_in(child, (*path, step))


def replaced(value, path, new):
    if not path:
        return new
    copy = value.copy()
    copy[path[0]] = replaced(value[path[0]], path[1:], new)
    return copy


@pytest.fixture(params=WITH_EVENTS)
def sim(request, simulate):
    sim = simulate(request.param)
    send(provider_for(sim))
    return sim


def test_each_kind_of_event_names_its_mail_and_has_an_id_of_its_own(sim):
    provider, (mail,) = provider_for(sim), sim.delivered
    posts = [sim.delivery_event(mail, kind) for kind in EVENT_KINDS]

    events = [provider.read_delivery(*posted) for posted in posts]

    assert [event.delivery for event in events] == [
        None,
        "delivered",
        "delayed",
        "delayed",
        "bounced",
        "complained",
    ]
    assert {(event.provider_id, event.correlation) for event in events} == {(mail.id, mail.correlation)}
    assert len({event.id for event in events}) == len(events)
    assert not any(mail.to in event.id for event in events)
    assert [provider.read_delivery(*posted) for posted in posts] == events


def test_events_are_taken_only_once_they_can_be_verified(sim):
    unprepared = provider_for(sim, webhook_secret="", topic_arn="")

    assert provider_for(sim).takes_delivery_events and not unprepared.takes_delivery_events
    with pytest.raises(Refused):
        unprepared.read_delivery(*sim.delivery_event(sim.delivered[0], "bounced"))


def test_an_event_meant_for_another_endpoint_is_refused(sim):
    other = {"webhook_secret": "whsec_b3RoZXI=", "topic_arn": "arn:aws:sns:eu-west-1:123456789012:other"}

    with pytest.raises(Refused):
        provider_for(sim, **other).read_delivery(*sim.delivery_event(sim.delivered[0], "bounced"))


def test_a_forged_event_is_refused(sim):
    headers, body = sim.delivery_event(sim.delivered[0], "bounced")
    headers.pop("Authorization", None)  # Postmark signs nothing, so there a forger is one with no password.

    with pytest.raises(Refused):
        provider_for(sim).read_delivery(headers, body.replace(sim.delivered[0].id.encode(), b"victim"))


@pytest.mark.parametrize("type", ["resend", "mailblastr", "postmark"])
def test_either_secret_verifies_during_a_rotation(simulate, type):
    sim = simulate(type)
    provider = provider_for(sim, webhook_secret=f"whsec_bmV3,{sim.webhook_secret}")
    send(provider)

    event = provider.read_delivery(*sim.delivery_event(sim.delivered[0], "delivered"))

    assert event.delivery is Delivery.DELIVERED


@pytest.mark.parametrize("type", SAMPLES)
def test_the_providers_own_samples_read_to_the_right_value(simulate, type):
    files = sorted((shared("delivery-events") / type).glob("*.json"))
    sim = simulate(type)
    provider = provider_for(sim)

    events = {file.stem: provider.read_delivery(*sim.sign(file.read_bytes())) for file in files}

    assert {name: event.delivery for name, event in events.items()} == SAMPLES[type]
    assert len({event.id for event in events.values()}) == len(files)


def test_a_genuine_event_of_any_shape_is_read_or_refused(sim):
    provider = provider_for(sim)
    usual = json.loads(sim.delivery_event(sim.delivered[0], "bounced")[1])
    usual = json.loads(usual["Message"]) if sim.type == "ses" else usual

    @settings(max_examples=100, derandomize=True, deadline=None, database=None)
    @given(path=st.sampled_from(list(paths_in(usual))), value=json_values)
    def check(path, value):
        with suppress(Refused):
            if event := provider.read_delivery(*sim.sign(replaced(usual, path, value))):
                names = [event.id, event.provider_id, event.kind, event.correlation or "none"]
                assert all(name and name.isprintable() and len(name) < 400 for name in names)

    check()


def test_an_sns_envelope_with_any_field_spoilt_is_refused(simulate):
    sim = simulate("ses")
    provider, envelope = provider_for(sim), json.loads(sim.sign({})[1])

    @settings(max_examples=100, derandomize=True, deadline=None, database=None)
    @given(field=st.sampled_from(sorted(envelope)), value=json_values)
    def check(field, value):
        if value != envelope[field]:
            with pytest.raises(Refused):
                provider.read_delivery(CaseInsensitiveDict(), json.dumps(envelope | {field: value}).encode())

    check()
