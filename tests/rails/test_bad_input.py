"""Whatever a parser is given, it answers with a value or with `Malformed`."""

import gzip
from contextlib import suppress
from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import etree
from msgspec.structs import replace

from lastro_rails import lpi, safe_xml, spi, unconfirmed
from lastro_rails.dict_api import KeyEntry, entries
from lastro_rails.errors import Malformed
from lastro_rails.icom import multipart
from tests.rails.specimens import BODIES, HEADER, NOW, TRANSFER, US

AWKWARD = [
    "",
    " ",
    "0",
    "-1",
    "9" * 5000,
    "é²",
    "<&",
    "0001-01-01",
    "9999-12-31T23:59:59.999-23:00",
]
TOP_UP = lpi.LiquidityTransfer("A1", US, 1, True, NOW.date())


def variants(raw, within=".//{*}Document"):
    """The message with each element in turn removed, repeated, or holding an awkward value."""
    root = etree.fromstring(raw)
    for element in list(root.find(within).iterdescendants()):
        parent, text = element.getparent(), element.text
        index = parent.index(element)
        parent.remove(element)
        yield etree.tostring(root)
        parent.insert(index, element)
        parent.append(twin := etree.fromstring(etree.tostring(element)))
        yield etree.tostring(root)
        parent.remove(twin)
        for value in () if len(element) else AWKWARD:
            element.text = value
            yield etree.tostring(root)
        element.text = text


def outcomes(read, raws):
    found = set()
    for raw in raws:
        try:
            read(raw)
            found.add("read")
        except Malformed:
            found.add("refused")
    return found


@pytest.mark.parametrize("body", BODIES, ids=lambda body: body.KIND)
def test_a_document_with_any_element_wrong_is_read_or_refused(body, signer):
    raws = variants(spi.write(body, HEADER, signer))
    assert outcomes(spi.read_unverified, raws) == {"read", "refused"}


def test_the_quick_reader_of_transactions_agrees_with_xpath(signer):
    paths = {"id": "PmtId", "name": "Dbtr/Nm", "currency": "IntrBkSttlmAmt/@Ccy", "none": "Tax"}
    quick, plain = safe_xml.TransactionFields("CdtTrfTxInf", **paths), safe_xml.Fields(**paths)
    debtor = replace(TRANSFER.debtor, name="João")
    raw = spi.write(spi.PaymentOrder([replace(TRANSFER, debtor=debtor)]), HEADER, signer)
    odd = [
        raw.replace(b"<Nm>", b"<Nm>" + text)
        for text in (b"a<b>c</b>", b"<![CDATA[ >]]>", b"\n", b"&lt;&amp;&#xD;")
    ]
    for each in (*variants(raw), *odd, raw.replace(b"><", b">\n <"), raw.replace(b"BRL", b"a>b")):
        for order in safe_xml.parse(each).iter("{*}FIToFICstmrCdtTrf"):
            assert quick(order) == [*map(plain, safe_xml.children(order, "CdtTrfTxInf"))]


def test_no_wrong_element_of_a_header_or_signature_passes(signer, certificates):
    raw = spi.write(spi.EchoReply("eco"), HEADER, signer)
    raws = (each for each in variants(raw, "{*}AppHdr") if canonical(each) != canonical(raw))
    assert outcomes(lambda raw: spi.read(raw, certificates, NOW), raws) == {"refused"}


def canonical(raw):
    return etree.tostring(etree.fromstring(raw), method="c14n")


def test_a_dict_entry_or_an_lpi_with_any_element_wrong_is_read_or_refused():
    entry = entries.write_entry(KeyEntry("a@example.test", TRANSFER.debtor, NOW, NOW))
    answer = lpi.LiquidityAnswer("STR20261226abcdefghi", "1", NOW + timedelta(hours=1))
    for read, raw in [
        (lambda raw: entries.read_entry(safe_xml.parse(raw)), f"<A>{entry}</A>"),
        (lpi.LiquidityTransfer.from_xml, TOP_UP.to_xml()),
        (lambda raw: lpi.LiquidityAnswer.from_xml(raw, TOP_UP), answer.to_xml(TOP_UP)),
    ]:
        assert outcomes(read, variants(raw, ".")) == {"read", "refused"}


@settings(max_examples=200)
@given(data=st.data())
def test_damaged_bytes_never_read_as_another_message(data, signer, certificates):
    body = data.draw(st.sampled_from(BODIES))
    raw = spi.write(body, HEADER, signer)
    start = int(data.draw(st.integers(0, 9999)) / 10_000 * len(raw))
    damaged = (
        raw[:start] + data.draw(st.binary(max_size=4)) + raw[start + data.draw(st.integers(0, 9)) :]
    )
    with suppress(Malformed):
        assert spi.read(damaged, certificates, NOW).body == body


@pytest.mark.parametrize(
    ("raw", "why"),
    [
        (b'<!DOCTYPE a [<!ENTITY e "e">]><a>&e;</a>', "DTD"),
        (b'\xef\xbb\xbf<?xml version="1.0"?>\n<!-- --><!DOCTYPE a><a/>', "DTD"),
        ("<!DOCTYPE a><a/>".encode("utf-16"), "UTF-8"),
        (b"<a>" * 33 + b"</a>" * 33, "nested"),
        (b"<a>" * 100_000, "nested"),
        (b"<a" + b"".join(b' x%d=""' % n for n in range(33)) + b"/>", "attributes"),
        (b"<a>" + b" " * unconfirmed.MAX_MESSAGE_BYTES + b"</a>", "larger"),
        (b"", "well-formed"),
    ],
)
def test_xml_past_a_limit_is_refused_with_its_cause(raw, why):
    with pytest.raises(Malformed, match=why):
        safe_xml.parse(raw)


def test_xml_at_the_limits_is_read():
    attributes = b"".join(b' x%d=""' % n for n in range(32))
    assert len(safe_xml.parse((b"<a" + attributes + b">") * 32 + b"</a>" * 32).attrib) == 32


@pytest.mark.parametrize(
    ("compressed", "why"),
    [
        (gzip.compress(bytes(unconfirmed.MAX_BODY_BYTES + 1), 1), "after gunzip"),
        (gzip.compress(b"cut short")[:-3], "whole"),
        (gzip.compress(b"a") + b"more", "whole"),
        (b"plain", "not valid"),
    ],
)
def test_bad_gzip_is_refused(compressed, why):
    with pytest.raises(Malformed, match=why):
        safe_xml.gunzip(compressed)


parts = st.builds(
    multipart.Delivery,
    st.text("ab+/9", max_size=32),
    st.lists(st.sampled_from([b"\r\n", b"--", b"<a/>", b"\xff"])).map(b"".join),
)


@given(st.lists(parts, min_size=1, max_size=10), st.integers(3, 200))
def test_multipart_keeps_every_byte_and_notices_a_cut(deliveries, cut):
    content_type, body = multipart.pack(deliveries)
    assert multipart.unpack(content_type, body) == deliveries
    with pytest.raises(Malformed):
        multipart.unpack(content_type, body[:-cut])


def test_an_eleventh_part_is_refused():
    with pytest.raises(Malformed, match="1 to 10"):
        multipart.unpack(*multipart.pack([multipart.Delivery("", b"<a/>")] * 11))
