"""From a `PaymentFilter` to SQL. Lists and summaries share it, so that they always agree."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from lastro.payments import states
from lastro.payments.v1 import resources_pb2 as pb
from lastro.payments.v1.payments_pb2 import PaymentFilter
from lastro_payments.domain.payment import requested_id
from lastro_payments.domain.queues import ANSWERS, ORDERS
from lastro_payments.store.payments import Conditions

LATE_AFTER = timedelta(minutes=10)
"""A payment that changes state this long after its creation has `late_state_time` set.

An index on `state_time` would get an entry at every change of every payment. Instead, the few late
ones have an index of their own, and the rest are found by when they were created.
"""
_LATE_AFTER = f"interval '{LATE_AFTER.total_seconds():.0f} seconds'"

# No index has the state, but whatever has not ended is in the small work queue. As an array, its
# keys are looked up one by one. As a join, stale statistics could have every payment read.
_UNFINISHED = "payment_id = any(array(SELECT key FROM agenda))"
_QUEUED = "payment_id = any(array(SELECT key FROM agenda WHERE queue = any({0})))"


def _has_ended_sql() -> str:
    known = states.FAILED_STATES | states.SUCCEEDED_STATES
    by_direction = (
        f"direction = {direction:d} AND state IN "
        f"({', '.join(str(each) for each in sorted(known) if states.has_ended(direction, each))})"
        for direction in (pb.DIRECTION_OUT, pb.DIRECTION_IN)
    )
    return f"({' OR '.join(by_direction)})"


HAS_ENDED = _has_ended_sql()
NOT_ENDED = f"NOT {HAS_ENDED} AND {_UNFINISHED}"
CHANGED_PROMPTLY_SINCE = (
    f"late_state_time IS NULL AND create_time >= {{0}}::timestamptz - {_LATE_AFTER}"
)
CHANGED_LATE_SINCE = "late_state_time >= {0}"


class Search(NamedTuple):
    """A filter, with what had to be looked up or decoded for it."""

    chosen: PaymentFilter
    """With its account id resolved, its tax id cleaned, and its boleto's line as a barcode."""
    now: datetime
    references: Sequence[str] | None = None
    """The spellings of its `rail_reference` that payments have."""
    account_ids: Sequence[str] | None = None
    """For a customer, the accounts that they may read."""

    @property
    def changed_since(self) -> datetime | None:
        chosen = self.chosen
        has_it = chosen.HasField("state_start_time")
        return chosen.state_start_time.ToDatetime(UTC) if has_it else None

    @property
    def may_have_ended(self) -> bool:
        """Whether it can match a payment that has ended."""
        if self.chosen.under_way:
            return False
        wanted = self._wanted_states()
        return wanted is None or any(states.has_ended(pb.DIRECTION_OUT, each) for each in wanted)

    @property
    def matches_few(self) -> bool:
        """Whether sorting all its matches beats walking the history until a page is full."""
        return self.chosen.HasField("party") or self.chosen.queued or not self.may_have_ended

    @property
    def _matches_only_failures(self) -> bool:
        wanted = self._wanted_states()
        return wanted is not None and states.FAILED_STATES.issuperset(wanted)

    def conditions(self) -> Conditions:
        conditions = {**self.group_conditions(), **self._exact_values(), **self._times()}
        chosen = self.chosen
        if self.references is not None:
            conditions["rail_reference = any({0})"] = self.references
        if self.account_ids is not None:
            conditions["account_id = any({0})"] = self.account_ids
        if chosen.queued:
            channels = [chosen.channel] if chosen.channel else list(ORDERS)
            queues = [by_channel[each] for by_channel in (ORDERS, ANSWERS) for each in channels]
            conditions[_QUEUED] = queues
        if chosen.under_way:
            conditions["state <> all({0})"] = [states.SCHEDULED, states.BLOCKED]
        if not self.may_have_ended:
            conditions[NOT_ENDED] = None
        if self._matches_only_failures:
            conditions["has_failed"] = None  # It changes no result, and lets an index be used.
        if chosen.request_id:  # A payment's id follows from it. A return's needs its original's.
            made = requested_id(chosen.account_id, chosen.request_id) if chosen.account_id else ""
            term = "(payment_id = ({0}::text[])[1] OR return_request_id = ({0}::text[])[2])"
            conditions[term] = [made, chosen.request_id]
        return conditions

    def group_conditions(self) -> Conditions:
        """Those on the columns by which a summary groups payments."""
        chosen = self.chosen
        given: dict[str, Any] = {
            "rail = {0}": chosen.rail,
            "direction = {0}": chosen.direction,
            "reason_code = {0}": chosen.reason_code,
        }
        conditions = {term: value for term, value in given.items() if value}
        if (wanted := self._wanted_states()) is not None:
            conditions["state = any({0})"] = wanted
        return conditions

    def _wanted_states(self) -> list[states.State] | None:
        chosen = self.chosen
        if not chosen.states and not chosen.outcome:
            return None
        return [
            state
            for state in chosen.states or pb.PaymentState.values()
            if 0 < state < 2**15  # What the column can hold.
            and chosen.outcome in (pb.OUTCOME_UNSPECIFIED, states.outcome_of(state))
        ]

    def _exact_values(self) -> Conditions:
        chosen = self.chosen
        # A Pix that we accepted names its account's holder, so only the others store their payee.
        carried_tax_id = f"""direction = {pb.DIRECTION_IN:d} AND rail = {pb.RAIL_PIX:d} AND (
            payer_tax_id = {{0}} OR refused_payee_tax_id = {{0}} OR account_id = any(
                array(SELECT account_id FROM customers WHERE tax_id = {{0}})))"""
        given: dict[str, Any] = {
            "account_id = {0}": chosen.account_id,
            "amount_cents >= {0}": chosen.min_amount_cents,
            "amount_cents <= {0}": chosen.max_amount_cents,
            "original_id = {0} AND original_id <> ''": chosen.original_payment_id,
            "channel = {0}": chosen.channel,
            "txid = {0}": chosen.txid,
            "barcode = {0}": chosen.boleto_line,
            carried_tax_id: chosen.party.tax_id,
        }
        return {term: value for term, value in given.items() if value}

    def _times(self) -> Conditions:
        chosen = self.chosen
        terms = {
            "start_time": "create_time >= {0}",
            "end_time": "create_time < {0}",
            "state_start_time": (
                f"state_time >= {{0}} AND ({CHANGED_PROMPTLY_SINCE} OR {CHANGED_LATE_SINCE})"
            ),
            # The second term lets an index be used. Its margin is for replicas' clocks.
            "state_end_time": (
                f"state_time < {{0}} AND create_time < {{0}}::timestamptz + {_LATE_AFTER}"
            ),
        }
        given = {field.name: value for field, value in chosen.ListFields()}
        conditions = {
            term: given[name].ToDatetime(UTC) for name, term in terms.items() if name in given
        }
        if chosen.HasField("min_age"):
            conditions["state_time <= {0}"] = self.now - chosen.min_age.ToTimedelta()
        return conditions


def where(conditions: Conditions, arguments: list[Any]) -> str:
    """The clause. Its values are added to `arguments`. A term that takes no value has None."""
    terms = ["true"]
    for term, value in conditions.items():
        if value is not None:
            arguments.append(value)
        terms.append(term.format(f"${len(arguments)}"))
    return " AND ".join(terms)
