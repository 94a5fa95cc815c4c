"""admi.002, admi.004 and the pibr echo: messages about the channel, not about money."""

from datetime import datetime
from typing import Self

from lastro_rails.errors import Malformed
from lastro_rails.fields import TextFormat, read_optional_time, write_time
from lastro_rails.safe_xml import Element, Fields, escape, tag
from lastro_rails.spi.body import Body, Header

_SHORT_TEXT = TextFormat("(?s).{1,35}")
_REFUSAL = Fields(
    reference="RltdRef/Ref",
    reason="Rsn/RjctgPtyRsn",
    time="Rsn/RjctnDtTm",
    description="Rsn/RsnDesc",
    data="Rsn/AddtlData",
)
_NOTICE = Fields(text="EvtInf/EvtDesc")
_ECHO = Fields(data="EchoTxInf/Data", original="EchoTxInf/OrgnlData")


class MessageRefusal(Body, frozen=True):
    """The SPI refused a message. That says nothing about the payments in it."""

    KIND = "admi.002"
    VERSION = "1.5"
    ROOT = "admi.002.001.01"

    reference: str
    """The refused MsgId or, if it was unreadable, the PI-ResourceId, perhaps after an `R`."""
    reason: str
    description: str = ""
    data: str = ""
    refuse_time: datetime | None = None

    def __post_init__(self) -> None:
        if not self.reference or not self.reason:
            raise Malformed("RltdRef/Ref or RjctgPtyRsn is missing")

    @property
    def refused_id(self) -> str:
        """A MsgId or a PI-ResourceId, as it was given."""
        return self.reference[-32:]

    def to_xml(self, header: Header) -> str:
        return tag("RltdRef/Ref", escape(self.reference, 33)) + tag(
            "Rsn",
            tag("RjctgPtyRsn", escape(self.reason, 35))
            + tag("RjctnDtTm", write_time(self.refuse_time))
            + tag("RsnDesc", escape(self.description, 350))
            + tag("AddtlData", escape(self.data, 1000)),
        )

    @classmethod
    def from_xml(cls, root: Element) -> Self:
        values = _REFUSAL(root)
        return cls(refuse_time=read_optional_time(values.pop("time"), "RjctnDtTm"), **values)


class SystemNotice(Body, frozen=True):
    KIND = "admi.004"
    VERSION = "1.2"
    ROOT = "SysEvtNtfctn"

    text: str

    def __post_init__(self) -> None:
        if not self.text:
            raise Malformed("EvtDesc is missing")

    def to_xml(self, header: Header) -> str:
        return tag("EvtInf", tag("EvtCd", "SPI") + tag("EvtDesc", escape(self.text, 1000)))

    @classmethod
    def from_xml(cls, root: Element) -> Self:
        return cls(_NOTICE(root)["text"])


class EchoRequest(Body, frozen=True):
    KIND = "pibr.001"
    VERSION = "1.3"
    ROOT = "EchoReq"

    data: str

    def __post_init__(self) -> None:
        _SHORT_TEXT.check(self.data, "Data")

    def to_xml(self, header: Header) -> str:
        return tag("GrpHdr", header.identification()) + tag("EchoTxInf/Data", escape(self.data))

    @classmethod
    def from_xml(cls, root: Element) -> Self:
        return cls(_ECHO(root)["data"])


class EchoReply(Body, frozen=True):
    KIND = "pibr.002"
    VERSION = "1.3"
    ROOT = "EchoRpt"

    data: str
    """The request's, and the only link to it."""

    def __post_init__(self) -> None:
        _SHORT_TEXT.check(self.data, "OrgnlData")

    def to_xml(self, header: Header) -> str:
        data = tag("EchoTxInf/OrgnlData", escape(self.data))
        return tag("GrpHdr", header.identification()) + data

    @classmethod
    def from_xml(cls, root: Element) -> Self:
        return cls(_ECHO(root)["original"])
