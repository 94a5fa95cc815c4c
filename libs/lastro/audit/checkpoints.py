"""A checkpoint: the size and root of every partition's Merkle tree, signed by audit."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Annotated, Self

import msgspec

from lastro.audit.documents import Count, Document, Hash, Name, Time, microseconds
from lastro.audit.signatures import Signature, Trusted
from lastro.audit.v1 import resources_pb2 as pb


class TreeHead(Document, frozen=True):
    service: Name
    partition: Annotated[int, msgspec.Meta(ge=0, lt=16)]
    size: Count
    root: Hash


class Checkpoint(Document, frozen=True):
    number: Count
    sign_time: Time
    trees: list[TreeHead]
    signature: Signature

    @classmethod
    def from_proto(cls, message: pb.Checkpoint) -> Self:
        trees = [TreeHead(t.service, t.partition, t.size, t.root) for t in message.trees]
        sign_time = message.sign_time.ToDatetime(UTC)
        return cls(message.number, sign_time, trees, Signature.from_proto(message.signature))

    def to_proto(self) -> pb.Checkpoint:
        return pb.Checkpoint(
            number=self.number,
            sign_time=self.sign_time,
            trees=[pb.TreeHead(**msgspec.structs.asdict(tree)) for tree in self.trees],
            signature=self.signature.to_proto(),
        )

    @property
    def text(self) -> bytes:
        return checkpoint_text(self.number, self.sign_time, self.trees)

    def tree(self, service: str, partition: int) -> TreeHead | None:
        """None if the partition had no fact yet."""
        wanted = service, partition
        return next((t for t in self.trees if (t.service, t.partition) == wanted), None)

    def check(self, trusted: Trusted) -> None:
        self.signature.check(self.text, trusted, f"checkpoint {self.number}")


def checkpoint_text(number: int, sign_time: datetime, trees: Iterable[TreeHead]) -> bytes:
    """What a checkpoint's signature covers."""
    heads = "".join(f"{t.service} {t.partition} {t.size} {t.root}\n" for t in trees)
    return f"lastro checkpoint v1\n{number}\n{microseconds(sign_time)}\n{heads}".encode()


def account_text(
    account_id: str, version: int, last_hash: str, checkpoint: Checkpoint, *, masked: bool = False
) -> bytes:
    """What audit signs to say that, under this checkpoint, an account has no later fact."""
    title = "lastro masked account v1" if masked else "lastro account v1"
    return f"{title}\n{account_id} {version} {last_hash}\n".encode() + checkpoint.text
