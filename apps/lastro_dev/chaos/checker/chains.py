"""Each log's positions and hashes, verified by what docs/log.md says."""

import struct
from collections import Counter
from collections.abc import Iterator
from hashlib import sha256

from lastro_dev.chaos.checker.evidence import Evidence
from lastro_dev.chaos.checker.logs import Row


def every_log_is_gapless_and_chained(evidence: Evidence) -> Iterator[str]:
    for service, log in evidence.logs.items():
        positions: Counter[int] = Counter()
        last: dict[str, tuple[int, bytes]] = {}
        for row in log.rows:
            version, previous_hash = last.get(row.key, (0, b""))
            expected = positions[row.partition] + 1, version + 1, _hash_of(row, previous_hash)
            if (row.position, row.version, row.hash) != expected:
                yield f"{service}/{row.partition}/{row.position} does not follow what is before it"
            positions[row.partition] = row.position
            last[row.key] = row.version, row.hash


def _hash_of(row: Row, previous_hash: bytes) -> bytes:
    numbers = struct.pack(
        ">qqqqqBB",
        *(row.position, row.version, row.record_microseconds, row.effective_microseconds),
        *(row.amount_cents, len(row.digest), len(row.trace)),
    )
    texts = row.key, row.type, row.counterparty, row.subject, row.cause, row.caller, row.person
    ended_texts = "".join(f"{text}\0" for text in texts).encode()
    content = numbers + ended_texts + row.digest + row.trace + row.body
    return sha256(b"\0" + previous_hash + content).digest()
