import json
import os
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from lastro.audit.bundle import Bundle
from lastro.audit.documents import MAX_FILE_BYTES, parse, read_file
from lastro.audit.errors import BadEvidence
from lastro.audit.signatures import read_public_keys
from lastro.audit.verifier import verify_bundle
from tests.audit.vectors import BUNDLE, EARLIER, KEYS

GENUINE = parse(BUNDLE, Bundle)
SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters())
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner, max_size=2), max_leaves=3)


def check(content, keys=KEYS, earlier=EARLIER):
    bundle = parse(content if isinstance(content, bytes) else json.dumps(content).encode(), Bundle)
    verify_bundle(bundle, keys, earlier)
    return bundle


def places(value, path=()):
    if isinstance(value, dict | list):
        for name in value if isinstance(value, dict) else range(len(value)):
            yield (*path, name)
            yield from places(value[name], (*path, name))


def opened_at(path):
    """A fresh bundle, and what holds the value at `path`."""
    holder = bundle = json.loads(BUNDLE)
    for name in path[:-1]:
        holder = holder[name]
    return bundle, holder


PLACES = list(places(json.loads(BUNDLE)))


def test_the_published_bundle_verifies():
    bundle = check(BUNDLE)
    assert (bundle.posted_cents, bundle.held_cents, bundle.holder_name) == (
        360_50,
        80_00,
        "Example",
    )
    assert [str(entry.accounting_date) for entry in bundle.entries[1:3]] == [
        "2026-01-01",
        "2026-01-02",
    ]


def test_nothing_in_a_bundle_can_be_nudged_or_left_out():
    for path in PLACES:
        bundle, holder = opened_at(path)
        if isinstance(value := holder[path[-1]], int | str):
            first = "1" if str(value)[:1] != "1" else "2"
            holder[path[-1]] = value + 1 if isinstance(value, int) else first + value[1:]
            with pytest.raises(BadEvidence):
                check(bundle)
        del holder[path[-1]]
        with pytest.raises(BadEvidence):
            check(bundle)


@settings(max_examples=400)
@given(st.sampled_from(PLACES), VALUES)
def test_any_value_anywhere_is_refused_unless_it_is_the_true_one(path, value):
    bundle, holder = opened_at(path)
    holder[path[-1]] = value
    with suppress(BadEvidence):
        assert check(bundle) == GENUINE


@settings(max_examples=400)
@given(st.integers(0, len(BUNDLE)), st.integers(0, 40), st.binary(max_size=4))
def test_damaged_bytes_are_refused_unless_they_mean_the_same(start, length, patch):
    with suppress(BadEvidence):
        assert check(BUNDLE[:start] + patch + BUNDLE[start + length :]) == GENUINE


@given(st.lists(st.integers(0, 3), max_size=6).filter(lambda order: order != [0, 1, 2, 3]))
def test_facts_cannot_be_dropped_repeated_or_reordered(order):
    bundle = json.loads(BUNDLE)
    bundle["entries"] = [bundle["entries"][place] for place in order]
    with pytest.raises(BadEvidence):
        check(bundle)


def test_a_history_cut_short_fails_even_with_every_total_made_to_fit():
    *kept, last = GENUINE.entries[:3]
    totals = {"posted_cents": last.posted_cents, "version": 3, "hash": last.fact.hash}
    with pytest.raises(BadEvidence, match="signature of the account's last version"):
        verify_bundle(replace(GENUINE, entries=[*kept, last], **totals))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_bundle_saved_again_by_an_editor_still_verifies(encoding):
    text = json.dumps(json.loads(BUNDLE), indent="\t", sort_keys=True, ensure_ascii=False)
    assert check(text.replace("\n", "\r\n").encode(encoding)) == GENUINE


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "Expecting value"),
        (b"[" * 100_000, "nested too deeply"),
        (BUNDLE.replace(b"{", b'{"posted_cents": 1,', 1), "'posted_cents' is given twice"),
        (BUNDLE.replace(b"{", b'{"balance": 1,', 1), "unknown field `balance`"),
        (BUNDLE.replace(b"{", b'{"\\ud800": 1,', 1), "not a valid bundle"),
        (BUNDLE.replace(b'"app"', b'"\\ud800"', 1), "not a valid bundle"),
        (BUNDLE.replace(b"2026-01-02T02:30:00.250000Z", b"0001-01-01T00:00:00+14:00"), "hash"),
    ],
    ids=["empty", "nested", "twice", "unknown", "broken name", "broken text", "year one"],
)
def test_a_malformed_bundle_is_refused_with_its_cause(content, cause):
    with pytest.raises(BadEvidence, match=cause):
        check(content)


def test_an_oversized_file_is_refused_unread(tmp_path):
    (file := tmp_path / "huge.json").touch()
    os.truncate(file, MAX_FILE_BYTES + 1)
    with pytest.raises(BadEvidence, match="larger than 512 MiB"):
        read_file(file)


def test_a_stream_without_end_is_refused_at_the_limit(monkeypatch):
    monkeypatch.setattr("lastro.audit.documents.MAX_FILE_BYTES", 2**20)
    with pytest.raises(BadEvidence, match="larger than 1 MiB"):
        read_file(Path("/dev/zero"))


def test_only_the_keys_that_the_auditor_brings_are_trusted():
    with pytest.raises(BadEvidence, match="not a trusted one"):
        check(BUNDLE, keys=["ab" * 32])
    with pytest.raises(BadEvidence, match="expected Ed25519 public keys"):
        read_public_keys("no key here")


def test_an_earlier_checkpoint_must_be_signed_earlier_and_have_its_proof():
    with pytest.raises(BadEvidence, match="signature of checkpoint 7"):
        check(BUNDLE, earlier=replace(EARLIER, number=7))
    with pytest.raises(BadEvidence, match="export it with --checkpoint"):
        verify_bundle(replace(GENUINE, consistency=[]), KEYS, EARLIER)
    verify_bundle(replace(GENUINE, consistency=[]), KEYS, GENUINE.checkpoint)
