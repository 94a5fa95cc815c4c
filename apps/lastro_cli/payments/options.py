"""The arguments and options of payment commands."""

from typing import Annotated

import typer

from lastro.payments.v1 import resources_pb2 as pb
from lastro_cli.arguments import enum_value

PaymentId = Annotated[
    str, typer.Argument(metavar="ID", help="A payment id, an EndToEndId or an RtrId.")
]
Operator = Annotated[str, typer.Option("--as", metavar="OPERATOR", help="Who answers for it.")]
Wait = Annotated[bool, typer.Option("--wait", help="Wait for the outcome, and exit 1 if it fails.")]
Timeout = Annotated[int, typer.Option(min=1, max=10**6, help="Seconds to --wait before exiting 4.")]
KeyType = Annotated[
    str, typer.Option(metavar="TYPE", help="cpf, cnpj, phone, email or evp, if the key may be two.")
]
WAIT_SECONDS = 180


def parse_key_type(typed: str) -> pb.PixKeyType.ValueType:
    return (
        enum_value(pb.PixKeyType, "PIX_KEY_TYPE_", typed) if typed else pb.PIX_KEY_TYPE_UNSPECIFIED
    )
