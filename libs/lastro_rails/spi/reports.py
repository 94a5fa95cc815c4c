"""camt.052, camt.053 and camt.054: what the SPI says about the Conta PI."""

from collections.abc import Sequence
from datetime import date, datetime
from typing import Self

from msgspec import Struct

from lastro_rails import fields
from lastro_rails.errors import Malformed
from lastro_rails.fields import TextFormat, read_amount
from lastro_rails.safe_xml import Element, Fields, children, only_child, tag
from lastro_rails.spi.body import MEMBER, Body, Header, amount_tag
from lastro_rails.spi.ids import MESSAGE_ID, OPERATION_ID, STR_NUMBER

UNSOLICITED = "0" * 32
FILE_HASH = TextFormat("[0-9A-Fa-f]{64}")

_ACCOUNT = "Acct/Id/Othr/Id"
_LIST = Fields(
    query_id="Id", ispb=_ACCOUNT, count="TxsSummry/TtlNtries/NbOfNtries", hash="AddtlRptInf"
)
_BALANCES = Fields(
    query_id="Id",
    ispb=_ACCOUNT,
    available="Bal[Tp/CdOrPrtry/Prtry='SADP']/Amt",
    blocked="Bal[Tp/CdOrPrtry/Prtry='SABK']/Amt",
    time="Bal[Tp/CdOrPrtry/Prtry='SADP']/Dt/DtTm",
)
_DETAILS = "Ntry/NtryDtls/TxDtls"
_ENTRY = Fields(
    query_id="Id",
    ispb=_ACCOUNT,
    amount="Ntry/Amt",
    currency="Ntry/Amt/@Ccy",
    side="Ntry/CdtDbtInd",
    status="Ntry/Sts/Cd",
    accounting_date="Ntry/BookgDt/Dt",
    settle_time="Ntry/ValDt/DtTm",
    instruction_id=f"{_DETAILS}/Refs/InstrId",
    end_to_end_id=f"{_DETAILS}/Refs/EndToEndId",
    str_number=f"{_DETAILS}/Refs/ClrSysRef",
    family="Ntry/BkTxCd/Domn/Fmly/SubFmlyCd",
    debtor_ispb=f"{_DETAILS}/RltdAgts/DbtrAgt/{MEMBER}",
    creditor_ispb=f"{_DETAILS}/RltdAgts/CdtrAgt/{MEMBER}",
    reason="Ntry/AddtlNtryInf",
)


class EntryListNotice(Body, frozen=True):
    """An entry list is ready to download."""

    KIND = "camt.052"
    VERSION = "1.3"
    ROOT = "BkToCstmrAcctRpt"

    query_id: str
    ispb: str
    entry_count: int
    file_hash: str
    """Also the file's name."""

    def __post_init__(self) -> None:
        MESSAGE_ID.check(self.query_id, "Rpt/Id")
        fields.ISPB.check(self.ispb, "Acct")
        FILE_HASH.check(self.file_hash, "the file's hash")

    def to_xml(self, header: Header) -> str:
        return tag("GrpHdr", header.identification()) + tag(
            "Rpt",
            tag("Id", self.query_id)
            + tag(_ACCOUNT, self.ispb)
            + tag("TxsSummry/TtlNtries/NbOfNtries", str(self.entry_count))
            + tag("AddtlRptInf", self.file_hash),
        )

    @classmethod
    def from_xml(cls, root: Element) -> Self:
        values = _LIST(only_child(root, "Rpt"))
        TextFormat("[0-9]{1,15}").check(values["count"], "NbOfNtries")
        return cls(values["query_id"], values["ispb"], int(values["count"]), values["hash"].strip())


class BalanceReport(Body, frozen=True):
    KIND = "camt.053"
    VERSION = "1.4"
    ROOT = "BkToCstmrStmt"

    query_id: str
    ispb: str
    available_cents: int
    blocked_cents: int
    """By payments in flight. The total is the sum of the two."""
    balance_time: datetime

    def __post_init__(self) -> None:
        if self.query_id != UNSOLICITED:
            MESSAGE_ID.check(self.query_id, "Stmt/Id")
        fields.ISPB.check(self.ispb, "Acct")
        fields.check_amount(self.available_cents)
        fields.check_amount(self.blocked_cents)

    def to_xml(self, header: Header) -> str:
        time = tag("Dt/DtTm", fields.write_time(self.balance_time))
        balances = "".join(
            f"<Bal>{tag('Tp/CdOrPrtry/Prtry', kind)}{amount_tag('Amt', cents)}"
            f"<CdtDbtInd>CRDT</CdtDbtInd>{time}</Bal>"
            for kind, cents in (("SADP", self.available_cents), ("SABK", self.blocked_cents))
        )
        statement = tag("Id", self.query_id) + tag(_ACCOUNT, self.ispb) + balances
        return tag("GrpHdr", header.identification()) + tag("Stmt", statement)

    @classmethod
    def from_xml(cls, root: Element) -> Self:
        values = _BALANCES(only_child(root, "Stmt"))
        available, blocked = read_amount(values["available"]), read_amount(values["blocked"] or "0")
        return cls(
            values["query_id"],
            values["ispb"],
            available,
            blocked,
            fields.read_time(values["time"], "Dt"),
        )


class Entry(Struct, frozen=True, kw_only=True):
    """One operation on a Conta PI. It has settled only if `booked`."""

    query_id: str
    ispb: str
    operation_id: str
    """An EndToEndId, a RtrId, or the STR's number for a liquidity movement."""
    end_to_end_id: str
    """The original's, for a return. Starts with `L` for a liquidity movement."""
    amount_cents: int
    credit: bool
    booked: bool
    reason: str = ""
    """The pacs.002 code of a rejection. Unbooked without a code is not a rejection."""
    settle_time: datetime | None = None
    accounting_date: date | None = None
    debtor_ispb: str = ""
    creditor_ispb: str = ""

    def __post_init__(self) -> None:
        MESSAGE_ID.check(self.query_id, "Ntfctn/Id")
        if not self.is_liquidity:
            OPERATION_ID.check(self.operation_id, "the entry's id")
        TextFormat("[EL][0-9a-zA-Z]{31}").check(self.end_to_end_id, "EndToEndId")
        fields.check_amount(self.amount_cents)
        fields.CODE.check_if_given(self.reason, "AddtlNtryInf")
        fields.ISPB.check(self.ispb, "Acct")
        fields.ISPB.check_if_given(self.debtor_ispb, "DbtrAgt")
        fields.ISPB.check_if_given(self.creditor_ispb, "CdtrAgt")

    @property
    def is_liquidity(self) -> bool:
        return bool(STR_NUMBER.matches(self.operation_id))


class EntryReport(Body, frozen=True):
    KIND = "camt.054"
    VERSION = "1.16"
    ROOT = "BkToCstmrDbtCdtNtfctn"

    entries: Sequence[Entry]

    def __post_init__(self) -> None:
        if not self.entries:
            raise Malformed("an entry report has no entry")

    def to_xml(self, header: Header) -> str:
        return tag("GrpHdr", header.identification()) + "".join(map(_write_entry, self.entries))

    @classmethod
    def from_xml(cls, root: Element) -> Self:
        return cls([_read_entry(element) for element in children(root, "Ntfctn")])


def _write_entry(entry: Entry) -> str:
    references = tag("EndToEndId", entry.end_to_end_id)
    domain, family = "PMNT", "RRCT" if entry.credit else "IRCT"
    if entry.is_liquidity:
        domain, family = "CAMT", "MCOP" if entry.credit else "MDOP"
        kind, origin = "NTAV", "LPI0001" if entry.credit else "LPI0003"
        references += tag("ClrSysRef", entry.operation_id)
    elif entry.operation_id[0] == "D":
        kind, origin = "RRTN", "pacs.004"
        references = tag("InstrId", entry.operation_id) + references
    else:
        kind, origin = "DMCT", "pacs.008"
    code = tag("Cd", domain) + tag("Fmly", tag("Cd", family) + tag("SubFmlyCd", kind))
    agents = tag(f"DbtrAgt/{MEMBER}", entry.debtor_ispb) + tag(
        f"CdtrAgt/{MEMBER}", entry.creditor_ispb
    )
    return (
        f"<Ntfctn><Id>{entry.query_id}</Id>{tag(_ACCOUNT, entry.ispb)}"
        f"<Ntry>{amount_tag('Amt', entry.amount_cents)}"
        f"{tag('CdtDbtInd', 'CRDT' if entry.credit else 'DBIT')}"
        f"{tag('Sts/Cd', 'BOOK' if entry.booked else 'INFO')}"
        f"{tag('BookgDt/Dt', fields.write_date(entry.accounting_date))}"
        f"{tag('ValDt/DtTm', fields.write_time(entry.settle_time))}"
        f"{tag('BkTxCd/Domn', code)}{tag('AddtlInfInd/MsgNmId', origin)}"
        f"<NtryDtls><TxDtls><Refs>{references}</Refs><RltdAgts>{agents}</RltdAgts></TxDtls></NtryDtls>"
        f"{tag('AddtlNtryInf', entry.reason)}</Ntry></Ntfctn>"
    )


def _read_entry(element: Element) -> Entry:
    values = _ENTRY(element)
    TextFormat("CRDT|DBIT").check(values["side"], "CdtDbtInd")
    TextFormat("BOOK|INFO").check(values["status"], "Sts/Cd")
    own_id = {"RRTN": values["instruction_id"], "NTAV": values["str_number"]}
    return Entry(
        query_id=values["query_id"],
        ispb=values["ispb"],
        operation_id=own_id.get(values["family"], values["end_to_end_id"]),
        end_to_end_id=values["end_to_end_id"],
        amount_cents=read_amount(values["amount"], values["currency"]),
        credit=values["side"] == "CRDT",
        booked=values["status"] == "BOOK",
        reason=values["reason"],
        settle_time=fields.read_optional_time(values["settle_time"], "ValDt"),
        accounting_date=fields.read_optional_date(values["accounting_date"], "BookgDt"),
        debtor_ispb=values["debtor_ispb"],
        creditor_ispb=values["creditor_ispb"],
    )
