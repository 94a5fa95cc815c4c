import re
from pathlib import Path

import pytest

from lastro.payments import events, states
from lastro_payments.domain.lifecycle import INBOUND, OUTBOUND, SENT_BACK

DOCS = Path(__file__).parents[2] / "docs"


def drawn(page, title):
    """The arrows of the Mermaid diagram that has the comment `%% title`."""
    text = (DOCS / page).read_text("utf-8")
    (diagram,) = re.findall(rf"%% {title}\n(.*?)```", text, re.DOTALL)
    return set(re.findall(r"(\w+|\[\*\]) --> (\w+)", diagram))


def declared(lifecycle):
    """The manual tells in words of the transitions that follow only a restore."""
    return {
        ("[*]" if state == states.NEW else states.name_of(state), states.name_of(next_state))
        for (state, event), next_state in lifecycle.table.items()
        if event != events.HISTORY_LOST
    }


@pytest.mark.parametrize(
    ("page", "title", "lifecycle"),
    [
        ("pix.md", "Pix out", OUTBOUND),
        ("pix.md", "Pix in", INBOUND),
        ("boleto.md", "Boleto in", SENT_BACK),
    ],
)
def test_a_diagram_draws_exactly_the_declared_transitions(page, title, lifecycle):
    assert drawn(page, title) == declared(lifecycle)


def test_a_boleto_is_drawn_with_some_of_the_transitions_of_an_outgoing_payment():
    arrows = drawn("boleto.md", "Boleto out")
    assert arrows and arrows <= declared(OUTBOUND)
