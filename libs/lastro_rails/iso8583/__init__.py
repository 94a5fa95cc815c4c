"""ISO 8583:1987 between a card network and an issuer. docs/card-network.md lists the fields."""

from lastro_rails.iso8583.elements import DataElements
from lastro_rails.iso8583.framing import MAX_FRAME_BYTES, FrameWriter, frame, read_frames
from lastro_rails.iso8583.requests import Kind, Request, Unacceptable
from lastro_rails.iso8583.responses import Balances, Code, Response

__all__ = [
    "MAX_FRAME_BYTES",
    "Balances",
    "Code",
    "DataElements",
    "FrameWriter",
    "Kind",
    "Request",
    "Response",
    "Unacceptable",
    "frame",
    "read_frames",
]
