"""pacs.002: what became of payments and returns."""

from collections.abc import Sequence
from datetime import date, datetime
from typing import Self

from msgspec import Struct

from lastro_rails import fields
from lastro_rails.errors import Malformed
from lastro_rails.safe_xml import Element, TransactionFields, children, escape, tag
from lastro_rails.spi.body import Body, Header
from lastro_rails.spi.ids import END_TO_END_ID, OPERATION_ID

ACCEPTED = "ACSP"
"""From the receiving bank. The SPI can still reject."""
CREDITED = "ACCC"
"""Settled, as told to the receiving bank."""
SETTLED = "ACSC"
"""Settled, as told to the paying bank."""
REJECTED = "RJCT"

_STATUS_CODE = fields.TextFormat(f"{ACCEPTED}|{CREDITED}|{SETTLED}|{REJECTED}")


class Status(Struct, frozen=True):
    operation_id: str
    """The EndToEndId of a payment, or the RtrId of a return. Correlate on this."""
    end_to_end_id: str
    """Always the original payment's."""
    code: str
    reason: str = ""
    """The first reason code. Even a rejection may lack one."""
    detail: str = ""
    settle_time: datetime | None = None
    accounting_date: date | None = None

    def __post_init__(self) -> None:
        OPERATION_ID.check(self.operation_id, "OrgnlInstrId")
        END_TO_END_ID.check(self.end_to_end_id, "OrgnlEndToEndId")
        _STATUS_CODE.check(self.code, "TxSts")
        fields.CODE.check_if_given(self.reason, "the reason code")

    @property
    def is_return(self) -> bool:
        return self.operation_id[0] == "D"


class StatusReport(Body, frozen=True):
    KIND = "pacs.002"
    VERSION = "1.18"
    ROOT = "FIToFIPmtStsRpt"

    statuses: Sequence[Status]

    def __post_init__(self) -> None:
        if not self.statuses:
            raise Malformed("a status report has no transaction")

    def to_xml(self, header: Header) -> str:
        return tag("GrpHdr", header.identification()) + "".join(map(_write, self.statuses))

    @classmethod
    def from_xml(cls, root: Element) -> Self:
        return cls([_read(element) for element in children(root, "TxInfAndSts")])


def _write(s: Status) -> str:
    return (
        f"<TxInfAndSts><OrgnlInstrId>{s.operation_id}</OrgnlInstrId>"
        f"<OrgnlEndToEndId>{s.end_to_end_id}</OrgnlEndToEndId><TxSts>{s.code}</TxSts>"
        f"{tag('StsRsnInf', tag('Rsn/Cd', s.reason) + tag('AddtlInf', escape(s.detail, 105)))}"
        f"{tag('FctvIntrBkSttlmDt/DtTm', fields.write_time(s.settle_time))}"
        f"{tag('OrgnlTxRef/IntrBkSttlmDt', fields.write_date(s.accounting_date))}</TxInfAndSts>"
    )


_STATUS = TransactionFields(
    operation_id="OrgnlInstrId",
    end_to_end_id="OrgnlEndToEndId",
    code="TxSts",
    reason="StsRsnInf/Rsn/Cd",
    detail="StsRsnInf/AddtlInf",
    settle_time="FctvIntrBkSttlmDt/DtTm",
    accounting_date="OrgnlTxRef/IntrBkSttlmDt",
)


def _read(element: Element) -> Status:
    f = _STATUS(element)
    return Status(
        f["operation_id"],
        f["end_to_end_id"],
        f["code"],
        f["reason"],
        f["detail"],
        fields.read_optional_time(f["settle_time"], "FctvIntrBkSttlmDt"),
        fields.read_optional_date(f["accounting_date"], "IntrBkSttlmDt"),
    )
