import pytest

from lastro_audit.domain.throttle import Pace


def test_a_verification_gives_way_only_while_the_ledger_grows():
    ledger = [0]
    pace = Pace(1000, lambda: len(ledger))
    assert pace.delay_seconds(4000, now=10) == 0

    ledger.append(0)
    assert pace.delay_seconds(200, now=11) == pytest.approx(0.2)
    assert pace.delay_seconds(300, now=11.1) == pytest.approx(0.4), "a second lane waits its turn"

    assert pace.delay_seconds(4000, now=12.5) == 0


def test_a_quiet_spell_earns_no_burst():
    ledger = []
    pace = Pace(1000, lambda: len(ledger))
    for now in 0, 1000:
        ledger.append(0)
        assert pace.delay_seconds(500, now) == pytest.approx(0.5)
