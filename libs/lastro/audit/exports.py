"""Taking evidence, and data, out of a running bank."""

from pathlib import Path
from typing import Protocol

from lastro.audit.bundle import MAX_FACTS, Bundle, Consistency, assemble
from lastro.audit.checkpoints import Checkpoint
from lastro.audit.client import AuditClient
from lastro.audit.v1.audit_pb2 import ExportAccountResponse
from lastro.audit.verifier import Progress, verify_bundle
from lastro.client.modes import Async
from lastro.errors import InvalidRequest
from lastro.extras import needs_extra
from lastro.ids import partition_of

BATCH_FACTS = 100_000


class HasAudit(Protocol):
    """A `lastro.Bank`, which stands on this package and so cannot be named in it."""

    @property
    def audit(self) -> AuditClient[Async]: ...


async def export_bundle(
    bank: HasAudit,
    account_id: str,
    reason: str,
    earlier: Checkpoint | None = None,
    progress: Progress = lambda *_: None,
    *,
    whole: bool = False,
) -> Bundle:
    """A bundle that has been verified. With `earlier`, it also proves that history only grew.

    If a fact names another customer the bundle is masked, unless an auditor asks for it `whole`.
    """
    pages, token = list[ExportAccountResponse](), ""
    while token or not pages:
        page = await bank.audit.export_account(
            reason=reason, account_id=account_id, page_size=1000, page_token=token, whole=whole
        )
        if page.version > MAX_FACTS:
            raise InvalidRequest(
                f"{account_id} has {page.version} facts, and a bundle takes {MAX_FACTS}"
            )
        pages.append(page)
        token = page.next_page_token
        progress(page.facts[-1].fact.version, page.version)

    consistency, shard = [], partition_of(page.account_id)
    new = Checkpoint.from_proto(page.checkpoint).tree("accounts", shard)
    old = earlier.tree("accounts", shard) if earlier else None
    if old and new and old.size <= new.size:
        proof = await bank.audit.get_consistency_proof(
            reason=reason,
            service="accounts",
            partition=shard,
            first_size=old.size,
            second_size=new.size,
        )
        consistency.append(Consistency(old.size, list(proof.consistency_path)))
    bundle = assemble(pages, consistency)
    verify_bundle(bundle, earlier=earlier)
    return bundle


async def export_parquet(
    bank: HasAudit, path: Path, reason: str, progress: Progress = lambda *_: None
) -> tuple[int, int]:
    """Bring a folder up to date. Returns how many facts were added, and how many it now has."""
    with needs_extra("parquet"):  # Only now, since pyarrow is slow to load.
        from lastro.audit.parquet import open_folder

    with open_folder(path) as folder:
        cursor, added_count = folder.state.cursor, 0
        while True:
            page = await bank.audit.export_facts(reason=reason, cursor=cursor)
            folder.add(page.facts)
            cursor = page.cursor
            added_count += len(page.facts)
            progress(added_count, added_count + page.remaining_count)
            if folder.waiting_count >= BATCH_FACTS or not page.remaining_count:
                folder.commit(cursor)
            if not page.remaining_count:
                return added_count, folder.state.fact_count
