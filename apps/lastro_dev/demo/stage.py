"""What the scenes share."""

from dataclasses import dataclass, field
from typing import Any

from lastro.bank import Bank
from lastro.errors import LastroError
from lastro.money import format_reais
from lastro_cli.output import printable, tell, wants_json
from lastro_dev.stack.stack import Stack


class DemoFailed(LastroError):
    """The bank did not do what the story says."""


@dataclass
class Stage:
    stack: Stack
    bank: Bank
    account_id: str = "ext:demo"
    scenes: list[dict[str, Any]] = field(default_factory=list)

    def title(self, text: str) -> None:
        self.scenes.append({"title": text, "lines": []})
        _narrate("", f"{len(self.scenes)}. {text}")

    def say(self, *lines: str) -> None:
        self.scenes[-1]["lines"] += lines
        _narrate(*(f"   {line}" for line in lines))

    def require(self, holds: object, claim: str) -> None:
        if not holds:
            raise DemoFailed(f"the demo expected that {claim}")

    async def show_balance(self) -> tuple[int, int]:
        """Once every service has caught up. Returns the cents posted and held."""
        await self.stack.caught_up()
        balance = await self.bank.accounts.get_balance(account_id=self.account_id)
        posted, held = balance.posted_cents, balance.held_cents
        self.say(
            f"Balance {format_reais(posted)}, held {format_reais(held)}, "
            f"available {format_reais(balance.available_cents)}."
        )
        return posted, held


def _narrate(*lines: str) -> None:
    if wants_json.get():
        tell(*lines)
    else:
        print(*map(printable, lines), sep="\n", flush=True)
