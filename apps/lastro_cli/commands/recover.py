from typing import TYPE_CHECKING, Annotated

import typer

from lastro.errors import InvalidRequest
from lastro_cli.arguments import connect
from lastro_cli.output import ExitCode, emit, table, tell

if TYPE_CHECKING:
    from lastro_cli.recovery import Report

app = typer.Typer()

_CALL_SECONDS = 120


@app.command()
async def recover(
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only show what each store lacks, and who has it.")
    ] = False,
    accept_loss: Annotated[
        str,
        typer.Option(
            metavar="REASON",
            help="Agree to go on without what nobody kept. Two people must, each with --as.",
        ),
    ] = "",
    person: Annotated[str, typer.Option("--as", help="Who you are.")] = "",
    checks: Annotated[
        bool,
        typer.Option(help="Verify every log and reconcile before callers are let back in."),
    ] = True,
) -> None:
    """Refill the stores that came back short, and lift their fences."""
    from lastro_cli.recovery import Recovery

    if accept_loss and not person:
        raise InvalidRequest("--accept-loss needs --as, with your name")
    async with connect(person) as bank:
        recovery = Recovery(bank.with_options(timeout_seconds=_CALL_SECONDS))
        report = recovery.report
        tell("Asking each service what its log lacks...")
        await recovery.inspect()
        if dry_run or not report.fenced:
            return _show(report, *_gap_lines(report))
        tell(*_gap_lines(report))
        await recovery.refill()
        if report.awaiting_people and accept_loss:
            await recovery.accept_losses(accept_loss)
        if report.awaiting_people:
            _show(report, *_loss_lines(report))
            raise typer.Exit(ExitCode.FAILED)
        await recovery.resume()
        if checks:
            await recovery.verify()
            await recovery.reconcile()
        await recovery.lift()
    _show(report, *_summary_lines(report))


def _show(report: "Report", *lines: str) -> None:
    result = {
        "fenced": report.fenced,
        "logs": report.logs,
        "refilled_count": report.refilled_count,
        "lost_count": report.lost_count,
        "open_break_count": report.open_break_count,
        "notes": report.notes,
    }
    emit(result, *lines)


def _gap_lines(report: "Report") -> list[str]:
    if not report.fenced:
        lines = ["No store is fenced, and none lacks a fact that anybody has read."]
    else:
        lines = [f"{name} is fenced: {report.logs[name].fence_reason}" for name in report.fenced]
    rows = [
        {
            "store": service,
            "lacks": sum(gap.seen_position - gap.kept_position for gap in log.gaps),
            "audit_can_refill": sum(gap.refillable_count for gap in log.gaps),
            "cannot_be_refilled": sum(gap.lost_count for gap in log.gaps),
            "written_over": any(gap.kept_position < gap.head_position for gap in log.gaps),
            "read_by": sorted({witness for gap in log.gaps for witness in gap.witnesses}),
        }
        for service, log in report.logs.items()
        if log.gaps
    ]
    if rows:
        lines += ["", *table(rows, *rows[0])]
    if silent := sorted({name for log in report.logs.values() for name in log.silent_witnesses}):
        lines.append(f"No answer from {', '.join(silent)}, which may have read further.")
    return lines


def _loss_lines(report: "Report") -> list[str]:
    lines = [f"Refilled {report.refilled_count:,} facts. The fences stay up:"]
    for service in report.awaiting_people:
        log = report.logs[service]
        count = sum(gap.lost_count for gap in log.gaps)
        agreed = f" {' and '.join(log.accepted_by)} has agreed." if log.accepted_by else ""
        lines.append(f"  {count:,} facts of {service} cannot be put back.{agreed}")
    return [
        *lines,
        "Restore a later copy if there is one. To go on without them, two people each run:",
        '  lastro recover --accept-loss "REASON" --as NAME',
    ]


def _summary_lines(report: "Report") -> list[str]:
    lines = [f"Refilled {report.refilled_count:,} facts."]
    if report.lost_count:
        lines.append(f"Accepted the loss of {report.lost_count:,} facts.")
    lines += [*report.notes, "Every fence is lifted."]
    if report.open_break_count:
        lines.append(f"Open breaks: {report.open_break_count:,}. See `lastro reconcile breaks`.")
    return lines
