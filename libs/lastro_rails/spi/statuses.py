"""pacs.002: what became of payments and returns."""

from collections.abc import Sequence
from datetime import date, datetime
from typing import Self

from msgspec import Struct

from lastro_rails import fields
from lastro_rails.errors import Malformed
from lastro_rails.safe_xml import Element, TransactionFields, escape, tag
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
        return cls([_read(values) for values in _STATUSES(root)])


def _write(status: Status) -> str:
    reason = tag("Rsn/Cd", status.reason) + tag("AddtlInf", escape(status.detail, 105))
    return (
        f"<TxInfAndSts><OrgnlInstrId>{status.operation_id}</OrgnlInstrId>"
        f"<OrgnlEndToEndId>{status.end_to_end_id}</OrgnlEndToEndId><TxSts>{status.code}</TxSts>"
        f"{tag('StsRsnInf', reason)}"
        f"{tag('FctvIntrBkSttlmDt/DtTm', fields.write_time(status.settle_time))}"
        f"{tag('OrgnlTxRef/IntrBkSttlmDt', fields.write_date(status.accounting_date))}"
        "</TxInfAndSts>"
    )


_STATUSES = TransactionFields(
    "TxInfAndSts",
    operation_id="OrgnlInstrId",
    end_to_end_id="OrgnlEndToEndId",
    code="TxSts",
    reason="StsRsnInf/Rsn/Cd",
    detail="StsRsnInf/AddtlInf",
    settle_time="FctvIntrBkSttlmDt/DtTm",
    accounting_date="OrgnlTxRef/IntrBkSttlmDt",
)


def _read(values: dict[str, str]) -> Status:
    return Status(
        values["operation_id"],
        values["end_to_end_id"],
        values["code"],
        values["reason"],
        values["detail"],
        fields.read_optional_time(values["settle_time"], "FctvIntrBkSttlmDt"),
        fields.read_optional_date(values["accounting_date"], "IntrBkSttlmDt"),
    )
