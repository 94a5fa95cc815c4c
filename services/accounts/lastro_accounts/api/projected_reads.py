"""The reads that go to the projections, and so answer while the event store is down."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from lastro.accounts.catalog import ACCOUNTS
from lastro.accounts.posting_ids import with_suffix
from lastro.accounts.v1 import accounts_pb2 as pb
from lastro.accounts.v1 import facts_pb2 as facts
from lastro.accounts.v1 import resources_pb2 as resources
from lastro.brasilia import accounting_date, parse_date
from lastro.errors import InvalidRequest, StaleRead, Transient
from lastro.ids import resolve_account
from lastro.people import same_person
from lastro.tax_ids import clean_tax_id
from lastro_accounts.api.views import account_view, balance_view
from lastro_accounts.domain.account import Account
from lastro_accounts.store.queries import AccountFilter, ProjectedAccount, ReadSide
from lastro_runtime.clock import Clock
from lastro_runtime.domain import CallContext
from lastro_runtime.eventstore.store import EventStore
from lastro_runtime.rpc.paging import Int64, Text, decode_token, encode_token, page_size
from lastro_runtime.rpc.validation import read_time

PATIENCE_SECONDS = 5
_STORE_PATIENCE_SECONDS = 2
_MAX_ACCOUNTS_FOR_HOLDS = 1000
_BALANCES_PER_PAGE = 5000
_BEGINNING = datetime(1800, 1, 1, tzinfo=UTC)
_END = datetime(9999, 6, 1, tzinfo=UTC)


class _Bookmark(NamedTuple):
    """Where a statement's page ended."""

    account_id: Text
    max_version: Int64
    effective_time: datetime
    version: Int64
    balance_cents: Int64


class ProjectedReads:
    def __init__(self, read_side: ReadSide, store: EventStore[Account], clock: Clock) -> None:
        self._read_side = read_side
        self._store = store
        self._clock = clock

    async def get_balance(
        self, request: pb.GetBalanceRequest, context: CallContext
    ) -> pb.GetBalanceResponse:
        account_id, at_time = resolve_account(request.account_id), _time(request, "at_time")
        if request.consistent:
            if at_time:
                raise InvalidRequest("at_time cannot be combined with consistent")
            account, version = await self._store.read_state(account_id)
            account.require_customer(context)
            return balance_view(account, version, self._freshness(self._clock.now()))
        projected = await self._read_account(account_id, context, request.min_version, at_time)
        freshness = self._freshness(projected.complete_time)
        if at_time is None:
            return balance_view(projected.account, projected.version, freshness)
        return pb.GetBalanceResponse(
            account_id=account_id,
            posted_cents=projected.posted_before_cents,
            available_cents=projected.posted_before_cents,
            version=projected.version,
            freshness=freshness,
        )

    async def list_entries(
        self, request: pb.ListEntriesRequest, context: CallContext
    ) -> pb.ListEntriesResponse:
        account_id, size = resolve_account(request.account_id), page_size(request.page_size)
        start, end = _time(request, "start_time") or _BEGINNING, _time(request, "end_time") or _END
        backwards = request.newest_first
        if start > end:
            raise InvalidRequest("start_time must not be after end_time")
        if request.page_token:
            mark = decode_token(request.page_token, _Bookmark)
            if mark.account_id != account_id:
                raise InvalidRequest("page_token belongs to another account")
            projected = await self._read_account(account_id, context, mark.max_version)
        else:
            edge = end if backwards else start
            projected = await self._read_account(account_id, context, request.min_version, edge)
            mark = _Bookmark(account_id, projected.version, edge, 0, projected.posted_before_cents)

        place, bound = (mark.effective_time, mark.version), start if backwards else end
        rows = await self._read_side.entries(
            account_id, place, bound, mark.max_version, size + 1, backwards=backwards
        )
        response = pb.ListEntriesResponse(
            opening_balance_cents=mark.balance_cents,
            freshness=self._freshness(projected.complete_time),
        )
        for row in rows[:size]:
            beyond_cents = mark.balance_cents + row["amount_cents"] * (-1 if backwards else 1)
            after_cents = mark.balance_cents if backwards else beyond_cents
            response.entries.append(_entry(dict(row), after_cents))
            mark = _Bookmark(*mark[:2], row["effective_time"], row["version"], beyond_cents)
        if backwards:
            response.opening_balance_cents = mark.balance_cents
        if len(rows) > size:
            response.next_page_token = encode_token(mark)
        return response

    async def list_accounts(
        self, request: pb.ListAccountsRequest, context: CallContext
    ) -> pb.ListAccountsResponse:
        size, wanted = page_size(request.page_size), _account_filter(request, context)
        (after,) = decode_token(request.page_token, tuple[Text]) if request.page_token else ("",)
        found = await self._read_side.accounts(wanted, after, size + 1)
        return pb.ListAccountsResponse(
            accounts=[account_view(*account, context.customer) for account in found[:size]],
            next_page_token=encode_token(found[size - 1][:1]) if len(found) > size else "",
        )

    async def list_holds(
        self, request: pb.ListHoldsRequest, context: CallContext
    ) -> pb.ListHoldsResponse:
        account_ids: list[str] | None
        if request.account_id:
            account_id = resolve_account(request.account_id)
            projected = await self._read_account(account_id, context, request.min_version)
            account_ids, complete_time = [account_id], projected.complete_time
        else:
            complete_time = await self._read_side.complete_time()
            account_ids = await self._accounts_of(context.customer) if context.customer else None
        after = _BEGINNING, "", ""
        if request.page_token:
            after = decode_token(request.page_token, tuple[datetime, Text, Text])
        if not 0 <= request.min_age.seconds < 10**10:
            raise InvalidRequest("min_age must be between zero and 300 years")
        size, now = page_size(request.page_size), self._clock.now()
        placed_by = now - request.min_age.ToTimedelta() if request.HasField("min_age") else _END
        rows = await self._read_side.holds(account_ids, request.owner, placed_by, after, size + 1)
        response = pb.ListHoldsResponse(freshness=self._freshness(complete_time))
        for row in rows[:size]:
            response.holds.add(**dict(row), age=max(now - row["place_time"], timedelta()))
            after = row["place_time"], row["account_id"], row["reference"]
        if len(rows) > size:
            response.next_page_token = encode_token(after)
        return response

    async def get_trial_balance(
        self, request: pb.GetTrialBalanceRequest, _: CallContext
    ) -> pb.GetTrialBalanceResponse:
        asked = request.accounting_date
        day = parse_date(asked) if asked else accounting_date(self._clock.now())
        # While it catches up, the projection can have one leg of a posting and not the other.
        async for _attempt in _patiently():
            complete_time = await self._read_side.complete_time()
            books = [pb.BookTotals(**dict(row)) for row in await self._read_side.book_totals(day)]
            if not (total_cents := sum(book.closing_cents for book in books)):
                break
        return pb.GetTrialBalanceResponse(
            accounting_date=day.isoformat(),
            books=books,
            total_cents=total_cents,
            freshness=self._freshness(complete_time),
        )

    async def list_balances(
        self, request: pb.ListBalancesRequest, _: CallContext
    ) -> pb.ListBalancesResponse:
        (after,) = decode_token(request.page_token, tuple[Text]) if request.page_token else ("",)
        page = await self._read_side.shard_balances(request.shard, after, _BALANCES_PER_PAGE)
        response = pb.ListBalancesResponse(**dict(page))
        if len(response.account_ids) == _BALANCES_PER_PAGE:
            response.next_page_token = encode_token(response.account_ids[-1:])
        return response

    async def _read_account(
        self,
        account_id: str,
        context: CallContext,
        min_version: int,
        before: datetime | None = None,
    ) -> ProjectedAccount:
        async for _ in _patiently():
            projected = await self._read_side.account(account_id, before)
            await self._require_customer(projected.account, context)
            if projected.account.profile is None and not min_version:
                # It may be only moments old, and "not found" would then mislead.
                with suppress(Transient):
                    account, min_version = await self._store.read_state(account_id)
                    account.require_known()
            if projected.version >= min_version:
                projected.account.require_known()
                return projected
        raise StaleRead(version=projected.version, min_version=min_version)

    async def _require_customer(self, projected: Account, context: CallContext) -> None:
        """A holder never changes. A permission does, so the event store is asked if it answers."""
        profile, account = projected.profile, projected
        if not context.customer or (profile and same_person(profile.tax_id, context.customer)):
            return
        with suppress(Transient, TimeoutError):
            async with asyncio.timeout(_STORE_PATIENCE_SECONDS):
                account, _ = await self._store.read_state(projected.id)
        account.require_customer(context)

    async def _accounts_of(self, customer: str) -> list[str]:
        wanted = AccountFilter(customer=customer)
        found = await self._read_side.accounts(wanted, "", _MAX_ACCOUNTS_FOR_HOLDS + 1)
        if len(found) > _MAX_ACCOUNTS_FOR_HOLDS:
            raise InvalidRequest(
                f"account_id is needed with over {_MAX_ACCOUNTS_FOR_HOLDS} accounts"
            )
        return [account_id for account_id, _, _ in found]

    def _freshness(self, complete_time: datetime) -> resources.Freshness:
        staleness = max(self._clock.now() - complete_time, timedelta())
        return resources.Freshness(complete_time=complete_time, staleness=staleness)


async def _patiently() -> AsyncIterator[None]:
    clock, pause_seconds = asyncio.get_running_loop().time, 0.005
    deadline = clock() + PATIENCE_SECONDS
    yield
    while clock() < deadline:
        await asyncio.sleep(pause_seconds)
        pause_seconds = min(pause_seconds * 1.5, 0.1)
        yield


def _account_filter(request: pb.ListAccountsRequest, context: CallContext) -> AccountFilter:
    holder = request.holder
    if request.HasField("holder") and not holder.tax_id:
        raise InvalidRequest("holder needs a tax_id; for every holder, leave holder out")
    return AccountFilter(
        tax_id=holder.tax_id and clean_tax_id(holder.tax_id),
        name=holder.name,
        branch=request.branch and request.branch.zfill(4),
        number=request.number,
        customer=context.customer,
    )


def _time(request: Any, name: str) -> datetime | None:
    return read_time(getattr(request, name), name) if request.HasField(name) else None


def _entry(row: dict[str, Any], balance_cents: int) -> resources.Entry:
    leg = ACCOUNTS.decode(row["type"], row.pop("body"))
    memo = getattr(leg, "memo", facts.Memo())
    row["posting_id"] = with_suffix(row["posting_id"], leg, row["record_time"])
    del row["account_id"]
    return resources.Entry(
        **row,
        balance_cents=balance_cents,
        description=memo.description,
        rail_reference=memo.rail_reference,
        accounting_date=accounting_date(row["effective_time"]).isoformat(),
    )
