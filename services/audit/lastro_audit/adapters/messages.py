"""The raw messages that payments keeps, checked against the hashes in its facts."""

from collections.abc import Iterable
from hashlib import sha256

from lastro.audit.v1.resources_pb2 import DossierStep, SignedMessage
from lastro.bank import Bank
from lastro.errors import NotFound, Transient

MAX_PAGE_BYTES = 2_000_000


async def with_messages(bank: Bank, steps: Iterable[DossierStep]) -> list[DossierStep]:
    """As many steps as fit in a page, each with its message."""
    page, page_bytes, reachable = [], 0, True
    for step in steps:
        if page_bytes > MAX_PAGE_BYTES:
            break
        if step.message.hash:
            if reachable:
                try:
                    await _fill_in(bank, step.message)
                except Transient:
                    reachable = False  # Or each later message would wait for its own timeout.
            if not reachable:
                step.message.problem = "payments cannot be reached"
        page.append(step)
        page_bytes += step.ByteSize()
    return page


async def _fill_in(bank: Bank, message: SignedMessage) -> None:
    try:
        content = (await bank.payments.get_message(hash=message.hash)).message.content
    except NotFound:
        message.problem = "payments no longer has this message"
        return
    if sha256(content).hexdigest() == message.hash:
        message.content = content
    else:
        message.problem = "payments has other bytes under this hash"
