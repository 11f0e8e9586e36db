import json
from datetime import UTC, datetime

import pytest
from requests.structures import CaseInsensitiveDict

from bridge.config import SourceSettings
from bridge.net.incoming import BadSignature
from bridge.sources import build_source
from tests.support.needs import shared


@pytest.mark.parametrize("name", ["standard-webhooks", "svix-docs", "stripe-dotnet"])
def test_published_signatures_verify_and_fail_on_a_changed_body(monkeypatch, name):
    vectors = json.loads(shared("contracts/vectors.json").read_text())["vectors"]
    (vector,) = [vector for vector in vectors if vector["name"] == name]
    moment, content = vector["timestamp"], vector["body"].encode()

    class Then(datetime):
        @classmethod
        def now(cls, tz=UTC):
            return cls.fromtimestamp(moment, tz)

    monkeypatch.setattr("standardwebhooks.webhooks.datetime", Then)
    monkeypatch.setattr("time.time", lambda: moment)
    if vector["scheme"] == "stripe":
        kind, headers = "stripe", {"stripe-signature": vector["signature"]}
    else:
        kind, headers = (
            "clerk",
            {f"Svix-{part}": str(vector[part]) for part in ("id", "timestamp", "signature")},
        )
    source = build_source(kind, SourceSettings(type=kind, secret=vector["secret"]))

    assert source.verify(CaseInsensitiveDict(headers), content) == vector.get("id")
    with pytest.raises(BadSignature):
        source.verify(CaseInsensitiveDict(headers), content + b" ")
