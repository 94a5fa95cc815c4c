"""Each parser that reads outsiders' bytes, with good samples. It may only read them or refuse."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from datetime import date, datetime
from functools import cache
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryDirectory
from typing import NamedTuple

from lastro.audit.bundle import Bundle
from lastro.audit.documents import parse
from lastro.audit.errors import BadEvidence
from lastro.audit.verifier import verify_bundle
from lastro.errors import InvalidRequest
from lastro.money import format_reais, parse_reais
from lastro.spreadsheets import cells
from lastro.spreadsheets.reading import read_rows
from lastro_rails import brcode, iso8583, spi
from lastro_rails.boleto import codes
from lastro_rails.errors import Malformed
from lastro_rails.signatures import Signer
from lastro_rails.spi.envelope import read_unverified
from lastro_runtime.rpc.paging import Int64, Text, decode_token, encode_token
from lastro_sandbox.pix.keys import Keys
from lastro_sandbox.pix.parties import BANK_ISPB
from tests.audit.vectors import BUNDLE, EARLIER, KEYS
from tests.rails.specimens import BODIES, HEADER, NOW

COLUMNS = {"id": cells.identifier(10), "date": cells.moment, "amount": cells.amount}
TOKEN = tuple[datetime, Text, Int64]
TODAY = date(2026, 12, 25)


class Target(NamedTuple):
    read: Callable[[bytes], object]
    refusal: type[Exception]
    samples: Callable[[], list[bytes]]

    def feed(self, data):
        with suppress(self.refusal):
            self.read(data)


def text(data):
    return data.decode(errors="replace")


@cache
def spi_messages():
    with TemporaryDirectory() as folder:
        signer = Signer(Keys(Path(folder)).ensure().key_file(BANK_ISPB))
        return [spi.write(body, HEADER, signer) for body in BODIES]


def read_br_code(data):
    """Under a right checksum, or nothing but the checksum would ever be tried."""
    code = f"{text(data)}6304"
    brcode.decode(code + brcode._checksum(code))


def br_codes():
    code = brcode.BrCode(key="ok@sandbox.test", name="Loja", city="Brasilia", amount_cents=38050)
    return [brcode.encode(code)[:-8].encode()]


def read_boleto(data):
    boleto = codes.decode(text(data))
    boleto.due_date(TODAY)
    assert codes.decode(boleto.line) == boleto and boleto.amount_cents >= 0


def boletos():
    both = codes.for_bank("999", 38050, TODAY, "1" * 25), codes.for_utility(2, 100, "1" * 29)
    return [spelling.encode() for each in both for spelling in (each.line, each.barcode)]


def read_card_stream(data):
    async def read():
        stream = asyncio.StreamReader()
        stream.feed_data(data)
        stream.feed_eof()
        async for message in iso8583.read_frames(stream):
            iso8583.Request.decode(message)

    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        runner.run(read())


def card_streams():
    fields = {"trace_number": "000001", "retrieval_reference": "1" * 12, "amount_cents": 100}
    fields |= {"number": "4000001234567899", "merchant_name": "Loja"}
    kinds = iso8583.Kind.AUTHORIZATION, iso8583.Kind.CAPTURE, iso8583.Kind.REFUND
    return [iso8583.frame(iso8583.Request(kind=k, **fields).encode(NOW)) * 2 for k in kinds]


def read_csv(data):
    with NamedTemporaryFile() as file:
        file.write(data)
        file.flush()
        list(read_rows(Path(file.name), COLUMNS))


def csv_files():
    return [
        b'id,date,amount\na,2024-02-03T10:00:00-03:00,1234.50\n"b",2024-12-31,1.23450E+03\n',
        b"ID;Date;Amount\r\na;03/02/2024 23:59;R$ 1.234,5\r\nb;31/12/2024;(7,00)\r\n",
    ]


def read_amount(data):
    cents = parse_reais(text(data))
    assert parse_reais(format_reais(cents)) == cents


TARGETS = {
    "spi": Target(read_unverified, Malformed, spi_messages),
    "br-code": Target(read_br_code, Malformed, br_codes),
    "boleto": Target(read_boleto, Malformed, boletos),
    "iso8583": Target(read_card_stream, Malformed, card_streams),
    "csv": Target(read_csv, InvalidRequest, csv_files),
    "amount": Target(read_amount, InvalidRequest, lambda: [b"R$ 1.234,56", b"380.50"]),
    "cursor": Target(
        lambda data: decode_token(text(data), TOKEN),
        InvalidRequest,
        lambda: [encode_token([NOW, "key", 7]).encode()],
    ),
    "bundle": Target(
        lambda data: verify_bundle(parse(data, Bundle), KEYS, EARLIER),
        BadEvidence,
        lambda: [BUNDLE],
    ),
}
