"""Statements as files: CSV for spreadsheets, and OFX for accounting programs."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import TextIO
from xml.sax.saxutils import escape

from lastro.accounts.posting_ids import suffix_of
from lastro.accounts.v1 import resources_pb2 as resources
from lastro.brasilia import BRASILIA
from lastro.money import format_decimal
from lastro.spreadsheets.writing import reais, write_rows

_CSV_COLUMNS = (
    *("date", "time", "type", "description", "counterparty", "rail_reference", "posting_id"),
    *("amount", "balance"),
)
_OFX_HEADER = """<?xml version="1.0" encoding="UTF-8" standalone="no"?>
<?OFX OFXHEADER="200" VERSION="211" SECURITY="NONE" OLDFILEUID="NONE" NEWFILEUID="NONE"?>
"""
_OFX_SUCCESS = "<STATUS><CODE>0</CODE><SEVERITY>INFO</SEVERITY></STATUS>"
_OFX_KINDS = {
    resources.ACCOUNT_KIND_SAVINGS: "SAVINGS",
    resources.ACCOUNT_KIND_CREDIT: "CREDITLINE",
}
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def write_csv(file: TextIO, entries: Iterable[resources.Entry]) -> None:
    rows = (
        (
            entry.accounting_date,
            f"{entry.effective_time.ToDatetime(BRASILIA):%H:%M:%S}",
            *(entry.type, entry.description, entry.counterparty, entry.rail_reference),
            *(entry.posting_id, reais(entry.amount_cents), reais(entry.balance_cents)),
        )
        for entry in entries
    )
    write_rows(file, _CSV_COLUMNS, rows)


def write_ofx(
    file: TextIO,
    account: resources.Account,
    entries: Iterable[resources.Entry],
    *,
    bank_id: str,
    start: datetime,
    end: datetime,
    opening_balance_cents: int,
) -> None:
    """OFX 2.1.1. An entry's id is the same in every export, so programs skip those they have."""
    balance_cents, kind = opening_balance_cents, _OFX_KINDS.get(account.kind, "CHECKING")
    identity = _elements(
        BANKID=bank_id,
        BRANCHID=account.branch,
        ACCTID=account.number or account.account_id,
        ACCTTYPE=kind,
    )
    file.write(
        f"{_OFX_HEADER}<OFX>\n<SIGNONMSGSRSV1><SONRS>{_OFX_SUCCESS}"
        f"{_elements(DTSERVER=_time(datetime.now(UTC)), LANGUAGE='POR')}</SONRS></SIGNONMSGSRSV1>\n"
        f"<BANKMSGSRSV1><STMTTRNRS><TRNUID>0</TRNUID>{_OFX_SUCCESS}\n"
        f"<STMTRS><CURDEF>BRL</CURDEF><BANKACCTFROM>{identity}</BANKACCTFROM>\n"
        f"<BANKTRANLIST>{_elements(DTSTART=_time(start), DTEND=_time(end))}\n"
    )
    for entry in entries:
        balance_cents = entry.balance_cents
        fields = _elements(
            TRNTYPE="CREDIT" if entry.amount_cents > 0 else "DEBIT",
            DTPOSTED=_time(entry.effective_time.ToDatetime(UTC)),
            TRNAMT=format_decimal(entry.amount_cents),
            FITID=_entry_id(account, entry),
            REFNUM=entry.rail_reference if len(entry.rail_reference) <= 32 else "",
            MEMO=entry.description or entry.type,
        )
        file.write(f"<STMTTRN>{fields}</STMTTRN>\n")
    closing = _elements(BALAMT=format_decimal(balance_cents), DTASOF=_time(end))
    file.write(
        f"</BANKTRANLIST>\n<LEDGERBAL>{closing}</LEDGERBAL>\n"
        "</STMTRS></STMTTRNRS></BANKMSGSRSV1>\n</OFX>\n"
    )


def _entry_id(account: resources.Account, entry: resources.Entry) -> str:
    """After a restore, an entry may have the version of a lost one that was already exported."""
    entry_id, suffix = f"{account.account_id}-{entry.version}", suffix_of(entry.posting_id)
    return f"{entry_id}-{suffix}" if suffix else entry_id


def _elements(**texts: str) -> str:
    clean = ((tag, escape(_NOT_IN_XML.sub(" ", text))) for tag, text in texts.items() if text)
    return "".join(f"<{tag}>{text}</{tag}>" for tag, text in clean)


def _time(moment: datetime) -> str:
    local = moment.astimezone(BRASILIA)
    return f"{local:%Y%m%d%H%M%S}.000[{int(f'{local:%z}'[:3])}:BRT]"
