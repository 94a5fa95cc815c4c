"""The life of a break. One thing has one break, however often it comes and goes."""

from collections.abc import Sequence

from lastro.ids import derive_id
from lastro.money import format_reais
from lastro.reconciler import errors
from lastro.reconciler.v1 import facts_pb2 as facts
from lastro.reconciler.v1 import resources_pb2 as pb
from lastro_reconciler.domain.case import Case, CaseCommand, Cases, own, require_operator
from lastro_runtime.domain import Access, Command

_SUMMARIES = {
    pb.BREAK_KIND_MISSING_HERE: "they have {theirs}, which the ledger lacks",
    pb.BREAK_KIND_MISSING_THERE: "the ledger has {ours}, which they lack",
    pb.BREAK_KIND_AMOUNT: "they have {theirs}, and the ledger {ours}",
    pb.BREAK_KIND_OUTCOME: "one side says that it settled, and the other that it did not",
    pb.BREAK_KIND_DUPLICATE: "one side repeats it: they have {theirs}, and the ledger {ours}",
    pb.BREAK_KIND_BALANCE: "their balance is {difference} away from the ledger's",
    pb.BREAK_KIND_UNKNOWN_OUTCOME: "nothing shows whether {theirs} moved: two operators must say",
    pb.BREAK_KIND_ORPHAN_HOLD: "{ours} is held for no live payment or authorization",
    pb.BREAK_KIND_UNPOSTED: "{theirs} settled, and the ledger posted {ours}",
    pb.BREAK_KIND_IN_TRANSIT: "{ours} left the account, and has neither arrived nor come back",
    pb.BREAK_KIND_SUSPENSE: "{ours} lies in suspense",
    pb.BREAK_KIND_LOST_FACTS: "a restore lost facts: check what callers were told in that time",
    pb.BREAK_KIND_LOST_POSTING: "the ledger had posted {theirs}, and a restore lost it",
    pb.BREAK_KIND_MISSING_FILE: "no file covers all of this day, whose postings come to {ours}",
}


def summarize(found: pb.Difference | pb.Break) -> str:
    if found.kind == pb.BREAK_KIND_MISSING_HERE:
        ours, theirs = 0, found.their_cents - found.our_cents
    elif found.kind == pb.BREAK_KIND_MISSING_THERE:
        ours, theirs = found.our_cents - found.their_cents, 0
    else:
        ours, theirs = found.our_cents, found.their_cents
    return _SUMMARIES[found.kind].format(
        ours=format_reais(ours), theirs=format_reais(theirs), difference=format_reais(theirs - ours)
    )


def break_id(*about: object) -> str:
    return derive_id("break", *map(str, about))


def is_news(
    found: pb.Difference | None, state: int = 0, known: pb.Difference | None = None
) -> bool:
    """A break that people resolved stays so for as long as the difference is the same."""
    standing = known if state in (pb.BREAK_STATE_OPEN, pb.BREAK_STATE_RESOLVED) else None
    return _essence(standing) != _essence(found)


def report(key: str, found: pb.Difference | None, seen_position: int, occasion: str) -> CaseCommand:
    """What a comparison found once the log had reached `seen_position`. None means all is well."""

    def decide(cases: Cases) -> None:
        case = cases[key]
        # Whoever changed the break since then may have seen later evidence.
        if case.position <= seen_position and is_news(found, case.state, case.difference):
            fact = facts.BreakRaised(difference=found) if found else facts.BreakExplained()
            cases.record(key, fact)

    return own(key, occasion, decide)


def resolve_by_adjustment(key: str, posting_ids: Sequence[str]) -> CaseCommand:
    def decide(cases: Cases) -> None:
        if cases[key].state == pb.BREAK_STATE_OPEN:
            note = "ledger adjustments made up the whole difference"
            cases.record(key, facts.BreakResolved(note=note, posting_ids=posting_ids))

    return own(key, posting_ids[-1], decide)


def annotate(key: str, note: str, access: Access) -> CaseCommand:
    def decide(cases: Cases) -> None:
        require_operator(cases, access)
        _require_known(key, cases[key])
        cases.record(key, facts.BreakAnnotated(note=note))

    return Command([key], decide)


def resolve(key: str, note: str, posting_ids: Sequence[str], access: Access) -> CaseCommand:
    def decide(cases: Cases) -> None:
        require_operator(cases, access)
        difference = _require_known(key, cases[key])
        if cases[key].state != pb.BREAK_STATE_OPEN:
            raise errors.BreakClosed(break_id=key)
        if difference.kind == pb.BREAK_KIND_UNKNOWN_OUTCOME:
            raise errors.OutcomeRequired
        cases.record(key, facts.BreakResolved(note=note, posting_ids=posting_ids))

    return Command([key], decide)


def _require_known(key: str, case: Case) -> pb.Difference:
    if case.difference is None:
        raise errors.BreakNotFound(break_id=key)
    return case.difference


def _essence(difference: pb.Difference | None) -> tuple[int, int] | None:
    """Two balances that move together with each day's traffic are still the same difference."""
    if difference is None:
        return None
    return difference.kind, difference.their_cents - difference.our_cents
