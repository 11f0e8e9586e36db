import os
from dataclasses import replace

from bridge.providers import Verdict
from tests.providers.samples import NOTE, provider_with, send


def test_a_repeat_leaves_the_first_file_as_it_was(tmp_path):
    provider = provider_with(type="files", folder=tmp_path)
    first = send(provider)

    second = send(provider, replace(NOTE, subject="Changed"))

    assert second == first
    assert [provider.thaw(file.read_bytes()) for file in tmp_path.iterdir()] == [NOTE]


def test_no_key_leads_out_of_the_folder_or_onto_another_keys_file(tmp_path):
    provider = provider_with(type="files", folder=tmp_path / "mail")
    keys = ["../../escape", "/", "a:b", "a/b", "A:B", "k" * 255]

    names = {send(provider, key=key).provider_id.lower() for key in keys}

    assert len(names) == len(keys) == len(list((tmp_path / "mail").glob("*.eml")))
    assert [path.name for path in tmp_path.iterdir()] == ["mail"]


def test_a_full_disk_defers_the_mail_and_leaves_no_file(tmp_path, monkeypatch):
    def fail(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", fail)

    outcome = send(provider_with(type="files", folder=tmp_path))

    assert outcome.verdict is Verdict.DEFERRED and "No space left" in outcome.detail
    assert list(tmp_path.iterdir()) == []


def test_another_folder_is_another_store_of_keys(tmp_path):
    here, there = (provider_with(type="files", folder=tmp_path / name) for name in ("here", "there"))

    assert here.identity != there.identity
    assert list(tmp_path.iterdir()) == [], "building a provider touches no file"
