"""LPI0001 and LPI0003: money between a bank's reserve account and its Conta PI.

They go to the STR, the central bank's system for reserves, and not to the SPI. In production they
travel over a message queue, whose adapter must implement `LpiPort`.
"""

import ssl
from datetime import date, datetime, timedelta, timezone
from typing import Protocol, Self

from lxml import etree
from msgspec import Struct

from lastro_rails import fields, http, safe_xml
from lastro_rails.errors import Malformed
from lastro_rails.safe_xml import Element, Fields, only_child, tag
from lastro_rails.spi.ids import SPI_ISPB, STR_NUMBER
from lastro_rails.unconfirmed import LPI_PURPOSE, LPI_SETTLED

CONTROL_NUMBER = fields.TextFormat("[0-9A-Za-z]{1,20}")
_STR_TIME_ZONE = timezone(timedelta(hours=-3))
_FIELDS = Fields(
    control="NumCtrlIF|NumCtrlPSPI",
    ispb="ISPBIF|ISPBPSPI",
    amount="VlrLanc",
    day="DtMovto",
    str_number="NumCtrlSTR",
    situation="SitLancSTR",
    time="DtHrSit",
)


class LiquidityTransfer(Struct, frozen=True):
    control_number: str
    """Ours, of up to 20 letters and digits. A repeat gets the first answer."""
    ispb: str
    amount_cents: int
    to_conta_pi: bool
    """LPI0001 if true, otherwise LPI0003."""
    day: date

    def __post_init__(self) -> None:
        CONTROL_NUMBER.check(self.control_number, "the control number")
        fields.ISPB.check(self.ispb, "the ISPB")
        fields.check_amount(self.amount_cents)

    @property
    def code(self) -> str:
        return "LPI0001" if self.to_conta_pi else "LPI0003"

    def to_xml(self) -> bytes:
        if self.to_conta_pi:
            accounts = tag("ISPBPSPI", self.ispb)
        else:
            accounts = tag("ISPBIFCredtd", self.ispb) + tag("FinlddLPI", LPI_PURPOSE)
        amount = tag("VlrLanc", fields.write_amount(self.amount_cents))
        return _document(self, self.code, self.ispb, SPI_ISPB, accounts + amount)

    @classmethod
    def from_xml(cls, raw: bytes) -> Self:
        message = _message(raw, ("LPI0001", "LPI0003"))
        values = _FIELDS(message)
        if (day := fields.read_optional_date(values["day"], "DtMovto")) is None:
            raise Malformed("DtMovto is missing")
        inward = etree.QName(message).localname == "LPI0001"
        return cls(
            values["control"], values["ispb"], fields.read_amount(values["amount"]), inward, day
        )


class LiquidityAnswer(Struct, frozen=True):
    """An LPI0001R1 or an LPI0003R1. The STR settles or rejects at once; it never queues."""

    str_number: str
    """Names the movement in the Conta PI's entries."""
    situation: str
    time: datetime

    def __post_init__(self) -> None:
        STR_NUMBER.check(self.str_number, "NumCtrlSTR")
        fields.TextFormat("[0-9]{1,3}").check(self.situation, "SitLancSTR")

    @property
    def settled(self) -> bool:
        return self.situation == LPI_SETTLED

    def to_xml(self, transfer: LiquidityTransfer) -> bytes:
        local = self.time.astimezone(_STR_TIME_ZONE).isoformat()[:19]
        content = tag("NumCtrlSTR", self.str_number) + tag("SitLancSTR", self.situation)
        content += tag("DtHrSit", local)
        return _document(transfer, f"{transfer.code}R1", SPI_ISPB, transfer.ispb, content)

    @classmethod
    def from_xml(cls, raw: bytes, transfer: LiquidityTransfer) -> Self:
        values = _FIELDS(_message(raw, (f"{transfer.code}R1",)))
        if values["control"] != transfer.control_number:
            raise Malformed("the STR answered about another transfer")
        time = fields.read_time(f"{values['time']}-03:00", "DtHrSit")
        return cls(values["str_number"], values["situation"], time)


class LpiPort(Protocol):
    async def transfer(self, transfer: LiquidityTransfer) -> LiquidityAnswer:
        """Raises `NotStored` or `FateUnknown`. After either, repeat the same transfer."""

    async def close(self) -> None: ...


class HttpLpi(http.Endpoint):
    """The port as the sandbox serves it."""

    def __init__(self, url: str, tls: ssl.SSLContext | None = None) -> None:
        super().__init__(url, tls, timeout_seconds=10)

    async def transfer(self, transfer: LiquidityTransfer) -> LiquidityAnswer:
        headers = {"Content-Type": http.XML}
        async with self._request("POST", "/str/lpi", headers, transfer.to_xml()) as response:
            return LiquidityAnswer.from_xml(await http.content(response), transfer)


def _document(
    transfer: LiquidityTransfer, code: str, sender: str, recipient: str, content: str
) -> bytes:
    who = "IF" if transfer.to_conta_pi else "PSPI"
    sequence = int(transfer.control_number, 36) % 10**7
    head = (
        tag("IdentdEmissor", sender)
        + tag("IdentdDestinatario", recipient)
        + tag("DomSist", "SPB01")
        + tag("NUOp", f"{transfer.ispb}{transfer.day:%Y%m%d}{sequence:07}")
    )
    named = (
        tag("CodMsg", code)
        + tag(f"NumCtrl{who}", transfer.control_number)
        + tag(f"ISPB{who}", transfer.ispb)
    )
    message = tag(f"SISMSG/{code}", named + content + tag("DtMovto", transfer.day.isoformat()))
    return (
        f'{safe_xml.DECLARATION}<DOC xmlns="http://www.bcb.gov.br/SPB/{transfer.code}.xsd">'
        f"{tag('BCMSG', head)}{message}</DOC>"
    ).encode()


def _message(raw: bytes, codes: tuple[str, ...]) -> Element:
    for message in only_child(safe_xml.parse(raw), "SISMSG"):
        if message.tag in {f"{{http://www.bcb.gov.br/SPB/{c[:7]}.xsd}}{c}" for c in codes}:
            return message
    raise Malformed(f"expected {' or '.join(codes)}")
