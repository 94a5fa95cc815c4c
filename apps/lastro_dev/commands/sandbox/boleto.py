from typing import TYPE_CHECKING, Annotated

import typer

from lastro.brasilia import parse_date
from lastro.errors import InvalidRequest
from lastro_cli.arguments import Line, positive_cents
from lastro_cli.output import emit
from lastro_dev.commands.sandbox.address import sandbox_url

if TYPE_CHECKING:
    from lastro_sandbox.boleto.control import Fate

_FATES = "ok, refused, flaky, late, lost, silent, mute, returned, paid or unregistered."

AmountBound = Annotated[
    int | None, typer.Option(metavar="AMOUNT", parser=positive_cents, help="Lets the payer choose.")
]

app = typer.Typer()


@app.command("boleto")
async def issue(
    amount: Annotated[
        int | None,
        typer.Argument(metavar="AMOUNT", parser=positive_cents, help="Left out, it is open."),
    ] = None,
    fate: Annotated[str, typer.Option(help=_FATES)] = "ok",
    due: Annotated[str, typer.Option(metavar="DATE", help="In a week, by default.")] = "",
    limit: Annotated[str, typer.Option(metavar="DATE", help="The last day to pay it.")] = "",
    min_amount: AmountBound = None,
    max_amount: AmountBound = None,
    utility: Annotated[bool, typer.Option("--utility", help="A 48-digit utility bill.")] = False,
) -> None:
    """Register a boleto with the clearing house, and print the line to pay."""
    from lastro_rails.boleto import codes
    from lastro_sandbox.boleto.control import BoletoControl, Issue

    terms = Issue(
        amount or 0,
        _fate(fate),
        due_date=parse_date(due) if due else None,
        limit_date=parse_date(limit) if limit else None,
        min_cents=min_amount or 0,
        max_cents=max_amount or 0,
        utility=utility,
    )
    async with BoletoControl(sandbox_url()) as control:
        (line,) = await control.issue(terms)
    emit({"line": line, "barcode": codes.decode(line).barcode, "fate": terms.fate}, line)


@app.command("boleto-fate")
async def set_fate(line: Line, fate: Annotated[str, typer.Argument(help=_FATES)]) -> None:
    """Change what becomes of a boleto's payment. `ok` ends a silence."""
    from lastro_sandbox.boleto.control import BoletoControl

    chosen = _fate(fate)
    async with BoletoControl(sandbox_url()) as control:
        await control.set_fate(" ".join(line), chosen)
    emit({"fate": chosen})


@app.command("boleto-return")
async def send_back(line: Line) -> None:
    """Have the clearing house send a boleto's payment back."""
    from lastro_sandbox.boleto.control import BoletoControl

    async with BoletoControl(sandbox_url()) as control:
        emit({"rail_reference": await control.send_back(" ".join(line))})


def _fate(typed: str) -> "Fate":
    from lastro_sandbox.boleto.control import Fate

    try:
        return Fate(typed.strip().lower())
    except ValueError:
        raise InvalidRequest(f"{typed[:40]!r} is not a fate: use {_FATES}") from None
