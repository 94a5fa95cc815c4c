import pytest

from lastro.reconciler.v1 import resources_pb2 as pb
from lastro_reconciler.domain.matching import ItemTotals, MatchStatus, judge


def tally(theirs, ours, **fields):
    counts = len(theirs), sum(theirs), len(ours), sum(ours)
    return ItemTotals(*counts, **{"due_count": len(ours)} | fields)


@pytest.mark.parametrize(
    ("item", "verdict"),
    [
        (tally([-100], [-100]), MatchStatus.MATCHED),
        (tally([], [], failed=True), MatchStatus.MATCHED),
        (tally([-100], [], under_way=True), MatchStatus.IN_FLIGHT),
        (tally([], [-100], due_count=0), MatchStatus.IN_FLIGHT),
        (tally([-100], [-100, -100], due_count=1), MatchStatus.IN_FLIGHT),
        (tally([-100], []), pb.BREAK_KIND_MISSING_HERE),
        (tally([-100, 100], [-100]), pb.BREAK_KIND_MISSING_HERE),
        (tally([], [100]), pb.BREAK_KIND_MISSING_THERE),
        (tally([-100], [-101]), pb.BREAK_KIND_AMOUNT),
        (tally([100], [-100]), pb.BREAK_KIND_AMOUNT),
        (tally([-100, -100], [-100]), pb.BREAK_KIND_DUPLICATE),
        (tally([100], [100, 100]), pb.BREAK_KIND_DUPLICATE),
        (tally([-100], [], failed=True), pb.BREAK_KIND_OUTCOME),
        (tally([-100], [-100], contradicted=True), pb.BREAK_KIND_OUTCOME),
    ],
)
def test_each_way_of_differing_has_its_name(item, verdict):
    assert judge(item) == verdict
