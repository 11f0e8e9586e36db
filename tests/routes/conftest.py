import pytest

from tests.support.stripe_api import StripeApiSimulator


@pytest.fixture
def stripe_api():
    with StripeApiSimulator() as api:
        api.default_email = "customer@example.com"
        yield api


@pytest.fixture
def bridge(make_bridge, stripe_api):
    """The example configuration, with lookups."""
    return make_bridge(
        env={
            "STRIPE_API_KEY": stripe_api.api_key,
            "STRIPE_API_BASE": stripe_api.url,
            "TEST_EVENTS": "send",
            "OPERATOR_EMAIL": "operator@example.com",
        }
    )
