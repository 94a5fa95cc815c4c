"""camt.060: questions about the Conta PI. An answer's `query_id` is the question's MsgId."""

from datetime import date, datetime, timedelta

from lastro_rails import fields
from lastro_rails.errors import Malformed
from lastro_rails.safe_xml import Element, Fields, tag
from lastro_rails.spi.body import MEMBER, Body, Header
from lastro_rails.spi.ids import OPERATION_ID, STR_NUMBER

MAX_ENTRY_LIST_PERIOD = timedelta(hours=24)
_TICK = timedelta(milliseconds=1)
_REQUEST = Fields(
    id="RptgReq/Id",
    answer="RptgReq/ReqdMsgNmId",
    ispb=f"RptgReq/AcctOwnr/Agt/{MEMBER}",
    from_date="RptgReq/RptgPrd/FrToDt/FrDt",
    to_date="RptgReq/RptgPrd/FrToDt/ToDt",
    from_time="RptgReq/RptgPrd/FrToTm/FrTm",
    to_time="RptgReq/RptgPrd/FrToTm/ToTm",
    type="RptgReq/ReqdBalTp/CdOrPrtry/Prtry",
)


class Query(Body, frozen=True):
    KIND = "camt.060"
    VERSION = "1.9"
    ROOT = "AcctRptgReq"

    ispb: str
    """Whose Conta PI."""

    def __post_init__(self) -> None:
        fields.ISPB.check(self.ispb, "AcctOwnr")

    @classmethod
    def from_xml(cls, root: Element) -> "Query":
        values = _REQUEST(root)
        match values["answer"], values["type"]:
            case "camt.054", "":
                return EntryQuery(values["ispb"], values["id"])
            case "camt.053", "CSA":
                return BalanceQuery(
                    values["ispb"], fields.read_optional_date(values["from_date"], "FrDt")
                )
            case "camt.052", "REL":
                first = fields.read_time(f"{values['from_date']}T{values['from_time']}", "FrTm")
                last = fields.read_time(
                    f"{values['to_date'] or values['from_date']}T{values['to_time']}", "ToTm"
                )
                return EntryListQuery(values["ispb"], first, last + _TICK)
        raise Malformed("only queries for a balance, an entry or an entry list are supported")

    def _request(
        self, header: Header, answer: str, *, entry: str = "", period: str = "", kind: str = ""
    ) -> str:
        return tag("GrpHdr", header.identification()) + tag(
            "RptgReq",
            tag("Id", entry)
            + tag("ReqdMsgNmId", answer)
            + tag(f"AcctOwnr/Agt/{MEMBER}", self.ispb)
            + tag("RptgPrd", period + tag("Tp", "ALLL") if period else "")
            + tag("ReqdBalTp/CdOrPrtry/Prtry", kind),
        )


class BalanceQuery(Query, frozen=True):
    day: date | None = None
    """For the balance at the close of an earlier day, in Brasília."""

    def to_xml(self, header: Header) -> str:
        period = tag("FrToDt/FrDt", fields.write_date(self.day))
        return self._request(header, "camt.053", period=period, kind="CSA")


class EntryQuery(Query, frozen=True):
    operation_id: str
    """An EndToEndId, a RtrId, or the STR's number for a liquidity movement."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not STR_NUMBER.matches(self.operation_id):
            OPERATION_ID.check(self.operation_id, "RptgReq/Id")

    def to_xml(self, header: Header) -> str:
        return self._request(header, "camt.054", entry=self.operation_id)


class EntryListQuery(Query, frozen=True):
    """For what settled from `start_time` up to, but not at, `end_time`. Both count in ms."""

    start_time: datetime
    end_time: datetime

    def __post_init__(self) -> None:
        super().__post_init__()
        if not _TICK <= self.end_time - self.start_time <= MAX_ENTRY_LIST_PERIOD:
            raise Malformed("an entry list covers more than nothing and at most 24 hours")

    def to_xml(self, header: Header) -> str:
        from_date, from_time = fields.write_time(self.start_time).split("T")
        to_date, to_time = fields.write_time(self.end_time - _TICK).split("T")
        days = tag("FrToDt", tag("FrDt", from_date) + tag("ToDt", to_date))
        times = tag("FrToTm", tag("FrTm", from_time) + tag("ToTm", to_time))
        return self._request(header, "camt.052", period=days + times, kind="REL")
