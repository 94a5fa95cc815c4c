"""pacs.004: returns of settled payments."""

from collections.abc import Sequence
from typing import Self

from msgspec import Struct

from lastro_rails import fields
from lastro_rails.errors import Malformed
from lastro_rails.safe_xml import Element, Fields, TransactionFields, escape, tag
from lastro_rails.spi.body import MEMBER, Body, Header, amount_tag
from lastro_rails.spi.ids import END_TO_END_ID, RETURN_ID
from lastro_rails.spi.orders import check_count

RETURN_REASONS = ("MD06", "BE08", "FR01", "SL02")
_PRIORITY = fields.TextFormat("HIGH|NORM")


class Return(Struct, frozen=True, kw_only=True):
    return_id: str
    end_to_end_id: str
    """Of the payment being returned."""
    amount_cents: int
    debtor_ispb: str
    """The bank that sends the return."""
    creditor_ispb: str
    """The bank that gets the money back."""
    reason: str = "MD06"
    detail: str = ""
    description: str = ""
    priority: str = "HIGH"

    def __post_init__(self) -> None:
        RETURN_ID.check(self.return_id, "RtrId")
        END_TO_END_ID.check(self.end_to_end_id, "OrgnlEndToEndId")
        fields.check_amount(self.amount_cents)
        fields.ISPB.check(self.debtor_ispb, "DbtrAgt")
        fields.ISPB.check(self.creditor_ispb, "CdtrAgt")
        fields.CODE.check(self.reason, "the return reason")
        _PRIORITY.check(self.priority, "SttlmPrty")


class ReturnOrder(Body, frozen=True):
    KIND = "pacs.004"
    VERSION = "1.5"
    ROOT = "PmtRtr"

    returns: Sequence[Return]

    def __post_init__(self) -> None:
        if not self.returns:
            raise Malformed("a return order has no transaction")

    def to_xml(self, header: Header) -> str:
        return (
            f"<GrpHdr>{header.identification()}<NbOfTxs>{len(self.returns)}</NbOfTxs>"
            "<SttlmInf><SttlmMtd>CLRG</SttlmMtd></SttlmInf></GrpHdr>"
            + "".join(map(_write, self.returns))
        )

    @classmethod
    def from_xml(cls, root: Element) -> Self:
        returns = [_read(values) for values in _RETURNS(root)]
        check_count(_GROUP(root)["count"], returns)
        return cls(returns)


def _write(returned: Return) -> str:
    reason = tag("Rsn/Cd", returned.reason) + tag("AddtlInf", escape(returned.detail, 105))
    return (
        f"<TxInf><RtrId>{returned.return_id}</RtrId>"
        f"<OrgnlEndToEndId>{returned.end_to_end_id}</OrgnlEndToEndId>"
        f"{amount_tag('RtrdIntrBkSttlmAmt', returned.amount_cents)}"
        f"<SttlmPrty>{returned.priority}</SttlmPrty><ChrgBr>SLEV</ChrgBr>"
        f"<RtrRsnInf>{reason}</RtrRsnInf>"
        f"<OrgnlTxRef>{tag('RmtInf/Ustrd', escape(returned.description, 140))}"
        f"<DbtrAgt>{tag(MEMBER, returned.debtor_ispb)}</DbtrAgt>"
        f"<CdtrAgt>{tag(MEMBER, returned.creditor_ispb)}</CdtrAgt></OrgnlTxRef></TxInf>"
    )


_GROUP = Fields(count="GrpHdr/NbOfTxs")
_RETURNS = TransactionFields(
    "TxInf",
    return_id="RtrId",
    end_to_end_id="OrgnlEndToEndId",
    amount="RtrdIntrBkSttlmAmt",
    currency="RtrdIntrBkSttlmAmt/@Ccy",
    priority="SttlmPrty",
    reason="RtrRsnInf/Rsn/Cd",
    detail="RtrRsnInf/AddtlInf",
    description="OrgnlTxRef/RmtInf/Ustrd",
    debtor_ispb=f"OrgnlTxRef/DbtrAgt/{MEMBER}",
    creditor_ispb=f"OrgnlTxRef/CdtrAgt/{MEMBER}",
)


def _read(values: dict[str, str]) -> Return:
    return Return(
        amount_cents=fields.read_amount(values.pop("amount"), values.pop("currency")), **values
    )
