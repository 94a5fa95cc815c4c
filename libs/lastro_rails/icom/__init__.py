"""ICOM, the SPI's transport. The participant is only ever the client."""

from lastro_rails.icom.bucket import STATUS_TOKENS, TokenBucket, cost
from lastro_rails.icom.client import MAX_STREAMS, FileClient, IcomClient, Stream
from lastro_rails.icom.multipart import MAX_MESSAGES, Delivery

__all__ = [
    "MAX_MESSAGES",
    "MAX_STREAMS",
    "STATUS_TOKENS",
    "Delivery",
    "FileClient",
    "IcomClient",
    "Stream",
    "TokenBucket",
    "cost",
]
