"""The `pix` commands that need no stack."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lastro_cli.output import emit, outline
from lastro_cli.payments.errors import Unreadable
from lastro_rails.errors import Malformed, UnknownDefinition

if TYPE_CHECKING:
    from lastro_rails.safe_xml import Element

app = typer.Typer()


@app.command()
def decode(code: Annotated[str, typer.Argument(help="The Pix copia e cola text.")]) -> None:
    """Read a BR Code, offline. An amount of zero leaves it to the payer."""
    from msgspec.structs import asdict

    from lastro_rails import brcode

    try:
        read = brcode.decode(code)
    except Malformed as problem:
        raise Unreadable(str(problem)) from None
    result = asdict(read) | {"amount_cents": read.amount_cents or 0, "dynamic": read.dynamic}
    emit(result, *outline(result | {"amount_cents": read.amount_cents}))


@app.command()
def inspect(
    file: Annotated[Path, typer.Argument(metavar="MESSAGE.xml")],
    certificates: Annotated[
        Path | None,
        typer.Option(
            exists=True, file_okay=False, help="Check the signature against these <ISPB>.pem files."
        ),
    ] = None,
) -> None:
    """Print an SPI message, offline."""
    from lastro_rails.unconfirmed import MAX_MESSAGE_BYTES

    with file.open("rb") as opened:
        raw = opened.read(MAX_MESSAGE_BYTES + 1)
    try:
        result = _describe(raw.lstrip(), certificates)
    except Malformed as problem:
        raise Unreadable(f"{file}: {problem}") from None
    emit(result, *outline(_numbered(result)))


def _describe(raw: bytes, certificates: Path | None) -> dict[str, Any]:
    from msgspec import to_builtins

    from lastro_rails import safe_xml, spi
    from lastro_rails.certificates import CertificateStore

    try:
        message = spi.read_unverified(raw)
    except UnknownDefinition as unknown:
        if certificates:
            raise
        root = safe_xml.parse(raw)
        return {
            "type": unknown.definition[: len("pacs.008")],
            "definition": unknown.definition,
            "signature": "not checked",
            "elements": _elements(safe_xml.only_child(root, "Document")),
        }
    header = message.header
    if certificates:
        spi.read(raw, CertificateStore(certificates), header.create_time, sender=header.sender)
    return {
        "type": message.body.KIND,
        "definition": message.definition,
        **to_builtins(header),
        "signature": "valid" if certificates else "not checked",
        **to_builtins(message.body),
    }


def _elements(element: "Element") -> dict[str, Any]:
    """For a message that Lastro does not use, such as those of Pix Automático."""
    found, seen = {}, Counter[str]()
    for child in element:
        name = str(child.tag).rpartition("}")[2]
        seen[name] += 1
        label = name if seen[name] == 1 else f"{name} {seen[name]}"
        found[label] = _elements(child) if len(child) else child.text or ""
    return found


def _numbered(fields: dict[str, Any]) -> dict[str, Any]:
    """A transaction has too many fields for a table's row."""
    return {
        name: {f"#{n}": item for n, item in enumerate(value, 1)}
        if isinstance(value, list)
        else value
        for name, value in fields.items()
    }
