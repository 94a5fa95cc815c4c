import asyncio
from contextlib import suppress
from datetime import UTC, datetime
from itertools import pairwise

import iso8583
import pytest
from hypothesis import given
from hypothesis import strategies as st
from iso8583.specs import default_ascii
from msgspec.structs import replace

from lastro_cards.adapters.numbers import draw_number
from lastro_rails.errors import Malformed
from lastro_rails.iso8583 import (
    MAX_FRAME_BYTES,
    Balances,
    Kind,
    Request,
    Response,
    Unacceptable,
    frame,
    read_frames,
)

NOW = datetime(2026, 12, 25, 15, 4, 5, tzinfo=UTC)
NUMBER = "4000001234567899"
ELEMENTS = {"t": "0100", "2": NUMBER, "3": "000000", "4": "000000012345", "11": "000042"}
ELEMENTS |= {"37": "635915000042", "49": "986"}


def digits(count):
    return st.integers(0, 10**count - 1).map(lambda value: f"{value:0{count}}")


cents = st.integers(1, 10**12 - 1)
common = {"trace_number": digits(6), "retrieval_reference": digits(12), "number": digits(16)}
requests = st.builds(
    Request,
    kind=st.sampled_from([Kind.AUTHORIZATION, Kind.CAPTURE, Kind.REFUND]),
    amount_cents=cents,
    expiry=digits(4),
    security_code=digits(3),
    merchant_name=st.text("AZaz09çãé&*", max_size=40),
    final=st.booleans(),
    **common,
) | st.builds(
    Request,
    kind=st.just(Kind.REVERSAL),
    original_trace_number=digits(6),
    remaining_cents=st.just(0) | cents,
    **common,
)


def written(**changes):
    """By the library alone, so that our own writer is not the only witness."""
    elements = ELEMENTS | {name.removeprefix("e"): value for name, value in changes.items()}
    return bytes(iso8583.encode({k: v for k, v in elements.items() if v}, default_ascii)[0])


async def frames_of(stream, cuts=()):
    reader, found = asyncio.StreamReader(), []

    async def feed():
        edges = sorted({0, len(stream), *(cut % (len(stream) + 1) for cut in cuts)})
        for start, end in pairwise(edges):
            reader.feed_data(stream[start:end])
            await asyncio.sleep(0)
        reader.feed_eof()

    feeding = asyncio.create_task(feed())
    try:
        found += [message async for message in read_frames(reader)]
    finally:
        await feeding
    return found


@given(st.lists(st.binary(min_size=1, max_size=300), max_size=8), st.lists(st.integers(0, 3000)))
async def test_frames_come_out_as_they_went_in_however_the_stream_is_cut(messages, cuts):
    assert await frames_of(b"".join(map(frame, messages)), cuts) == messages


@given(st.binary(min_size=1, max_size=300), st.integers(0))
async def test_a_stream_that_ends_inside_a_frame_is_refused(message, length):
    with pytest.raises(Malformed, match="ended inside"):
        await frames_of(frame(message)[: 1 + length % (len(message) + 1)])


async def test_the_largest_frame_is_read_and_one_byte_more_is_refused_on_its_length():
    assert await frames_of(frame(bytes(MAX_FRAME_BYTES))) == [bytes(MAX_FRAME_BYTES)]
    with pytest.raises(Malformed, match=f"from 1 to {MAX_FRAME_BYTES} bytes"):
        await frames_of((MAX_FRAME_BYTES + 1).to_bytes(2))


@given(requests, st.booleans())
def test_a_request_reads_back_as_it_was_written(request_, repeat):
    read = Request.decode(request_.encode(NOW, repeat=repeat))
    assert (replace(read, type=""), read.match_key) == (request_, request_.match_key)
    assert read.type.endswith("1") == repeat


@given(st.integers(-(10**12) + 1, 10**12 - 1), st.integers(-(10**12) + 1, 10**12 - 1))
def test_balances_keep_their_signs(posted, available):
    response = Response("0110", "635915000042", "000042", "00", "", Balances(posted, available))
    assert Response.decode(response.encode()) == response


@given(requests, st.lists(st.tuples(st.integers(0), st.binary(max_size=3)), min_size=1, max_size=4))
def test_a_damaged_message_is_read_or_refused_and_no_refusal_quotes_the_number(request_, damage):
    message = bytearray(replace(request_, number=NUMBER).encode(NOW))
    for place, patch in damage:
        place %= len(message)
        message[place : place + 1] = patch
    try:
        shown = repr(Request.decode(bytes(message)))
    except Malformed as error:
        shown = repr(error)
        with suppress(AttributeError):
            error.response.encode()
    assert NUMBER not in shown


def test_a_message_is_laid_out_as_the_standard_says():
    message = b"0100" + b"7020000008008000" + b"16" + NUMBER.encode()
    message += b"000000" + b"000000012345" + b"000042" + b"635915000042" + b"986"
    read = Request.decode(message)
    assert (read.kind, read.amount_cents) == (Kind.AUTHORIZATION, 123_45)
    assert read.reference == "635915000042-000042"


def test_a_purchase_abroad_is_billed_in_reais():
    assert Request.decode(written(e49="840", e6="000000067000", e51="986")).amount_cents == 670_00


def test_control_characters_in_a_merchants_name_become_spaces():
    assert Request.decode(written(e43="BAR\0DO\nZE".ljust(40))).merchant_name == "BAR DO ZE"


@pytest.mark.parametrize(
    ("changes", "code"),
    [
        ({"e4": "-00000012345"}, "30"),
        ({"e2": ""}, "30"),
        ({"e49": "840"}, "30"),
        ({"t": "0220", "e4": "000000000000"}, "13"),
        ({"t": "0200"}, "12"),
        ({"e3": "010000"}, "12"),
        ({"t": "0420", "e90": "0220".ljust(42, "0")}, "12"),
    ],
)
def test_what_the_profile_lacks_is_answered_with_its_code(changes, code):
    with pytest.raises(Unacceptable) as refusal:
        Request.decode(written(**changes))
    assert (refusal.value.response.trace_number, refusal.value.response.code) == ("000042", code)


@pytest.mark.parametrize("odd", [{"e14": "    "}, {"e18": "N/A "}, {"e48": "private data"}])
def test_an_odd_detail_turns_down_an_authorization_but_nothing_that_has_already_happened(odd):
    with pytest.raises(Unacceptable):
        Request.decode(written(**odd))
    reversal = {"t": "0420", "e90": "0100000042".ljust(42, "0")}
    for advice in ({"t": "0220"}, {"t": "0220", "e3": "200000"}, reversal):
        assert Request.decode(written(**advice, **odd)) == Request.decode(written(**advice))


@pytest.mark.parametrize("card_bin", ["999001", "99900123"])
def test_card_numbers_pass_the_luhn_check(card_bin):
    doubled = (0, 2, 4, 6, 8, 1, 3, 5, 7, 9)
    for number in (draw_number(card_bin) for _ in range(200)):
        total = sum(doubled[int(d)] for d in number[::2]) + sum(map(int, number[1::2]))
        assert (len(number), number.startswith(card_bin), total % 10) == (16, True, 0)
