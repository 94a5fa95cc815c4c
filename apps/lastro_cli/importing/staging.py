"""The two files in a scratch database on disk, which sorts and cross-checks them in flat memory."""

import sqlite3
from collections.abc import Iterable, Iterator
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

from lastro.accounts.numbers import DEFAULT_BRANCH
from lastro.accounts.v1 import accounts_pb2 as pb
from lastro.accounts.v1.resources_pb2 import ACCOUNT_KIND_CHECKING
from lastro.ids import EXTERNAL_PREFIX
from lastro.spreadsheets.summaries import StatedBalance
from lastro.type.v1.party_pb2 import Party
from lastro_cli.importing.columns import account_of

Rows = Iterable[tuple[int, list[Any]]]

POSTING_PREFIX = "import:"
OPENING_DESCRIPTION = "Opening balance"

# A `bare_id` is an id of digits without its leading zeros, and NULL for any other id.
# `unmatched_*` have the rows that the bank does not have yet, with its refusal if it gave one.
_TABLES = """
    PRAGMA journal_mode = OFF;
    PRAGMA cache_size = -32000;
    CREATE TABLE accounts (line INTEGER PRIMARY KEY,
        external_id, name, tax_id, kind, branch, number, limit_cents, opening_cents, balance_cents,
        bare_id AS (iif(external_id GLOB '*[^0-9]*', NULL, ltrim(external_id, '0'))));
    CREATE TABLE history (line INTEGER PRIMARY KEY,
        id, external_id, microseconds, amount_cents, description, balance_cents,
        bare_id AS (iif(id GLOB '*[^0-9]*', NULL, ltrim(id, '0'))));
    CREATE TABLE stated_balances (line INTEGER PRIMARY KEY,
        external_id, cents, is_opening, is_daily);
    CREATE TABLE unmatched_accounts (line INTEGER PRIMARY KEY, refusal);
    CREATE TABLE unmatched_postings (line INTEGER PRIMARY KEY, refusal);"""
IS_OF_NEW_ACCOUNT = """external_id IN
    (SELECT external_id FROM accounts JOIN unmatched_accounts USING (line))"""


class Totals(NamedTuple):
    """To compare with the other ledger's own."""

    account_count: int
    posting_count: int
    opening_balance_cents: int
    credits_cents: int
    debits_cents: int
    closing_balance_cents: int


class Item(NamedTuple):
    """A request, and the line of a file that it comes from."""

    path: Path
    line: int
    request: Any


class Staging:
    def __init__(self, accounts_path: Path, history_path: Path) -> None:
        self.accounts_path = accounts_path
        self.history_path = history_path
        # With no name, SQLite keeps it in a private file that vanishes however this process ends.
        self.db = sqlite3.connect("", check_same_thread=False)
        self.db.executescript(_TABLES)

    def close(self) -> None:
        self.db.close()

    def add_accounts(self, rows: Rows) -> None:
        self.db.executemany(
            """INSERT INTO accounts (line, external_id, name, tax_id, kind, branch, number,
                   limit_cents, opening_cents, balance_cents)
               VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)""",
            ((line, *cells) for line, cells in rows),
        )
        self.db.execute("CREATE INDEX accounts_by_id ON accounts (external_id)")
        self.db.execute("CREATE INDEX accounts_by_bare_id ON accounts (bare_id)")

    def add_history(self, rows: Rows) -> int:
        """Returns how many rows were left out because they move no money."""
        self.db.executemany(
            """INSERT INTO history (line, id, external_id, microseconds, amount_cents, description,
                   balance_cents)
               VALUES (?, ?, ?, ?, ?, ?, ?)""",
            ((line, *cells) for line, cells in rows),
        )
        zero_count = self.db.execute("DELETE FROM history WHERE amount_cents = 0").rowcount
        self.db.execute("CREATE INDEX history_by_id ON history (external_id, bare_id)")
        return zero_count

    def add_stated_balance(self, balance: StatedBalance) -> None:
        row = balance.row
        self.db.execute(
            """INSERT INTO stated_balances (line, external_id, cents, is_opening, is_daily)
               VALUES (?, ?, ?, ?, ?)""",
            [row.line, account_of(row), balance.cents, balance.is_opening, balance.is_daily],
        )

    def totals(self) -> Totals:
        ((accounts, opening),) = self.db.execute(
            "SELECT count(*), coalesce(sum(opening_cents), 0) FROM accounts"
        )
        ((postings, credits, debits),) = self.db.execute(
            """SELECT count(*), coalesce(sum(max(amount_cents, 0)), 0),
                   coalesce(-sum(min(amount_cents, 0)), 0) FROM history"""
        )
        return Totals(accounts, postings, opening, credits, debits, opening + credits - debits)

    def count_opening_balances(self) -> int:
        return self._count("SELECT count(*) FROM accounts WHERE opening_cents <> 0")

    def count_new_accounts(self) -> int:
        return self._count("SELECT count(*) FROM unmatched_accounts")

    def count_new_postings(self) -> int:
        return self._count(
            f"""SELECT count(*) FROM history
                WHERE {IS_OF_NEW_ACCOUNT} OR line IN (SELECT line FROM unmatched_postings)"""
        )

    def record_accounts(self, matched: Iterable[int], unmatched: Iterable[tuple[int, str]]) -> None:
        self._record("unmatched_accounts", matched, unmatched)

    def record_postings(self, matched: Iterable[int], unmatched: Iterable[tuple[int, str]]) -> None:
        self._record("unmatched_postings", matched, unmatched)

    def refused_accounts(self) -> Iterator[tuple[int, str]]:
        return self.db.execute("SELECT line, refusal FROM unmatched_accounts WHERE refusal <> ''")

    def refused_postings(self) -> Iterator[tuple[int, str]]:
        return self.db.execute("SELECT line, refusal FROM unmatched_postings WHERE refusal <> ''")

    def leave_out_opening_balance(self, line: int) -> None:
        self.db.execute("UPDATE accounts SET opening_cents = NULL WHERE line = ?", [line])

    def leave_out_posting(self, line: int) -> None:
        self.db.execute("DELETE FROM history WHERE line = ?", [line])

    def accounts(self, *, only_unmatched: bool = False) -> Iterator[Item]:
        for row in self.db.execute(
            """SELECT line, external_id, name, tax_id, kind, branch, number, limit_cents
               FROM accounts WHERE NOT ? OR line IN (SELECT line FROM unmatched_accounts)""",
            [only_unmatched],
        ):
            line, external_id, name, tax_id, kind, branch, number, limit_cents = row
            request = pb.OpenAccountRequest(
                holder=Party(name=name, tax_id=tax_id),
                kind=kind,
                external_id=external_id,
                branch=branch,
                number=number,
                limit_cents=limit_cents,
                imported=True,
            )
            # A row that was refused and then corrected must be a new request.
            kind, branch = kind or ACCOUNT_KIND_CHECKING, branch or DEFAULT_BRANCH
            content = tax_id, name, kind, branch, number, limit_cents or 0
            digest = sha256("\0".join(map(str, content)).encode()).hexdigest()
            request.request_id = f"import-account:{digest[:16]}"
            yield Item(self.accounts_path, line, request)

    def opening_balances(self, *, skip_new: bool = False) -> Iterator[Item]:
        """They take effect a second before the history begins, or now if there is none."""
        ((earliest,),) = self.db.execute("SELECT min(microseconds) FROM history")
        for line, external_id, cents in self.db.execute(
            f"""SELECT line, external_id, opening_cents FROM accounts
                WHERE opening_cents <> 0 AND NOT (? AND {IS_OF_NEW_ACCOUNT})""",
            [skip_new],
        ):
            request = pb.ImportPostingRequest(
                request_id="import-opening-balance",
                account_id=EXTERNAL_PREFIX + external_id,
                amount_cents=cents,
                description=OPENING_DESCRIPTION,
                opening_balance=True,
            )
            if earliest is not None:
                request.effective_time.FromMicroseconds(earliest - 1_000_000)
            yield Item(self.accounts_path, line, request)

    def postings(self, *, skip_new: bool = False) -> Iterator[Item]:
        """An account at a time, so that the service loads each only once."""
        for row in self.db.execute(
            f"""SELECT line, id, external_id, microseconds, amount_cents, description
                FROM history WHERE NOT (? AND {IS_OF_NEW_ACCOUNT})
                ORDER BY external_id, microseconds, line""",
            [skip_new],
        ):
            yield self.posting(*row)

    def posting(
        self,
        line: int,
        posting_id: str,
        external_id: str,
        microseconds: int,
        amount_cents: int,
        description: str | None,
    ) -> Item:
        request = pb.ImportPostingRequest(
            request_id=POSTING_PREFIX + posting_id,
            account_id=EXTERNAL_PREFIX + external_id,
            amount_cents=amount_cents,
            description=description or "",
        )
        request.effective_time.FromMicroseconds(microseconds)
        return Item(self.history_path, line, request)

    def _count(self, query: str) -> int:
        ((count,),) = self.db.execute(query)
        return int(count)

    def _record(
        self, table: str, matched: Iterable[int], unmatched: Iterable[tuple[int, str]]
    ) -> None:
        self.db.executemany(f"DELETE FROM {table} WHERE line = ?", ([line] for line in matched))
        self.db.executemany(f"REPLACE INTO {table} (line, refusal) VALUES (?, ?)", unmatched)
