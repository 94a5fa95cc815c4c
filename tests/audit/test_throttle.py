import pytest

from lastro_audit.domain.throttle import Throttle


def test_a_verification_gives_way_only_while_the_ledger_grows():
    throttle = Throttle(1000, ledger_size=1)
    assert throttle.delay_seconds(4000, ledger_size=1, now=10) == 0

    assert throttle.delay_seconds(200, ledger_size=2, now=11) == pytest.approx(0.2)
    waits_its_turn = throttle.delay_seconds(300, ledger_size=2, now=11.1)
    assert waits_its_turn == pytest.approx(0.4)

    assert throttle.delay_seconds(4000, ledger_size=2, now=12.5) == 0


def test_a_quiet_spell_earns_no_burst():
    throttle = Throttle(1000, ledger_size=0)
    for ledger_size, now in (1, 0), (2, 1000):
        assert throttle.delay_seconds(500, ledger_size, now) == pytest.approx(0.5)
