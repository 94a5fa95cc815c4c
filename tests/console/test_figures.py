from datetime import UTC, datetime, timedelta

import pytest

from lastro.accounts.v1.resources_pb2 import Entry
from lastro.facts.v1.facts_pb2 import GetProgressResponse
from lastro.payments import states
from lastro.payments.events import HISTORY_LOST
from lastro.payments.v1.payments_pb2 import PaymentGroup
from lastro.payments.v1.resources_pb2 import DIRECTION_IN, DIRECTION_OUT, Payment
from lastro.tax_ids import mask_tax_ids_in
from lastro_console import chart, consumers, diagram, formats
from lastro_console.answers import Missing
from lastro_console.messages import excerpt
from lastro_console.payment_status import status_of
from lastro_payments.domain.lifecycle import MACHINES

NOON = datetime(2026, 3, 2, 15, tzinfo=UTC)


def moves(direction):
    return {
        (before, after)
        for (_, way), machine in MACHINES.items()
        for (before, event), after in machine.table.items()
        if way == direction and event != HISTORY_LOST
    }


@pytest.mark.parametrize("direction", [DIRECTION_OUT, DIRECTION_IN])
def test_the_diagram_has_the_arrows_of_the_real_machines_and_no_others(direction):
    real = {
        (states.name_of(before), states.name_of(after))
        for before, after in moves(direction)
        if before not in (states.NEW, after)
    }
    places = diagram.MACHINES[direction].items()

    assert {(name, to) for name, (_, _, targets) in places for to in targets.split()} == real


@pytest.mark.parametrize("direction", [DIRECTION_OUT, DIRECTION_IN])
def test_every_state_says_where_the_money_is(direction):
    for _, state in moves(direction):
        assert status_of(Payment(direction=direction, state=state), ()).stops, state


def test_the_ledger_has_the_last_word_on_where_the_money_is():
    rejected = Payment(direction=DIRECTION_OUT, state=states.REJECTED)
    credited = Payment(direction=DIRECTION_IN, state=states.CREDITED)

    assert status_of(rejected, {"HoldPlaced"}).headline.startswith("Held")
    assert not status_of(rejected, {"HoldPlaced", "HoldReleased"}).headline.startswith("Held")
    assert "suspense" in status_of(credited, {"SentToSuspense"}).headline


def test_only_a_state_that_should_have_been_left_is_marked_as_stuck():
    ages = {states.SENT: 61, states.RESERVED: 2, states.SCHEDULED: 900, states.SETTLED: 900}
    groups = [
        PaymentGroup(direction=DIRECTION_OUT, state=state, count=1, oldest_age={"seconds": seconds})
        for state, seconds in ages.items()
    ]

    drawn = diagram.draw(DIRECTION_OUT, groups, timedelta(minutes=1), upright=False)

    assert [box.state for box in drawn.boxes if box.tone == "stuck"] == ["SENT"]


def test_lag_is_unknown_while_the_producer_is_down_and_ignores_other_replicas():
    reported = [
        {"producer": "accounts", "positions": [4, -1, 9]},
        {"producer": "cards", "positions": [1, 1, 1]},
    ]
    accounts = GetProgressResponse(head_positions=[7, 5, 8], consumers=reported)

    readers = consumers.lags_of({"accounts": accounts, "cards": Missing("cards")})

    assert [reader.lags for reader in readers] == [[3, 0, 0], None]


@pytest.mark.parametrize("cents", [0, 1, -1, 2999_99, -380_50, 10**12])
def test_a_chart_encloses_the_balance_and_zero(cents):
    entry = Entry(amount_cents=cents, balance_cents=cents, effective_time=NOON)

    levels = chart.plot([entry], NOON).levels

    assert levels[-1] <= min(cents, 0) <= max(cents, 0) < levels[0] and len(levels) <= 6


def test_numbers_and_times_read_as_in_brazil():
    assert formats.number(1234567.89, 1) == "1.234.567,9"
    assert formats.moment(NOON - timedelta(hours=13)) == "01/03/2026 23:00:00"
    spans = [timedelta(seconds=seconds) for seconds in (-1, 0.25, 59, 61, 7200, 90_000)]
    assert [*map(formats.age, spans)] == ["0 ms", "250 ms", "59 s", "1 min 1 s", "2 h", "1 d 1 h"]


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("ANA LIMA 52998224725", "ANA LIMA ***.982.247-**"),
        ("cpf529.982.247-25.", "cpf***.982.247-**."),
        ("12.abc.345/01de-35", "**.***.345/01DE-**"),
        ("order 52998224726", "order 52998224726"),
    ],
)
def test_a_tax_id_is_masked_inside_any_text(written, shown):
    assert mask_tax_ids_in(written) == shown


def test_a_message_is_shown_without_other_customers_payments():
    order = "<CdtTrfTxInf><EndToEndId>{}</EndToEndId><Nm>{}</Nm><Id>52998224725</Id></CdtTrfTxInf>"
    orders = order.format("E1", "Ana") + order.format("E12", "Bruno")

    shown = excerpt(f'<Envelope xmlns="urn:x">{orders}</Envelope>'.encode(), "E1")

    assert "Ana" in shown and "Bruno" not in shown and "52998224725" not in shown
    assert "other payments left out: 1" in shown
