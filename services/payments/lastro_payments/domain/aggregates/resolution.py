"""A Pix key that was looked up for a payer, who may then pay the owner that they were shown."""

from datetime import datetime

from msgspec import Struct

from lastro.payments.v1.resources_pb2 import PixDetails


class Resolution(Struct, frozen=True, tag=True):
    pix: PixDetails
    expire_time: datetime
    used: bool = False
