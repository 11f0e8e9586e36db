import os
from contextlib import ExitStack

import pytest

from tests.support.certificates import authority  # noqa: F401
from tests.support.providers import simulator


@pytest.fixture(autouse=True)
def no_real_aws(monkeypatch):
    """Keeps the credential chain away from the developer's own account and from any metadata service."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
        monkeypatch.setenv(name, os.devnull)


@pytest.fixture
def simulate(monkeypatch):
    """Starts a simulator that lasts as long as the test."""
    with ExitStack() as running:

        def start(type, **switches):
            sim = running.enter_context(simulator(type, **switches))
            for name, value in sim.env.items():
                monkeypatch.setenv(name, value)
            return sim

        yield start
