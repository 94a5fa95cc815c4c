"""Checkpoints, and the proofs that lead to them."""

from collections.abc import Sequence
from typing import Annotated, NamedTuple

import msgspec

from lastro.accounts.catalog import ACCOUNTS
from lastro.accounts.errors import AccountNotFound, NotYourAccount
from lastro.accounts.posting_ids import posting_id, without_suffix
from lastro.audit.catalog import catalog_of
from lastro.audit.checkpoints import Checkpoint, account_text
from lastro.audit.errors import CopyDamaged, NamesOtherCustomers, NotInAudit
from lastro.audit.merkle import consistency_ranges, inclusion_ranges
from lastro.audit.v1 import audit_pb2 as pb
from lastro.audit.v1.resources_pb2 import ProvenFact
from lastro.errors import BackOfficeOnly, InvalidRequest, StaleRead
from lastro.ids import partition_of, resolve_account
from lastro_audit.adapters.ledger import projected_version
from lastro_audit.api.masking import Masks, find_outsiders
from lastro_audit.domain import privacy
from lastro_audit.store import copies, trees
from lastro_audit.store.archive import Archive
from lastro_audit.store.signer import NEWEST
from lastro_runtime.db.pool import Connection
from lastro_runtime.domain import CallContext, Record, to_fact
from lastro_runtime.rpc.paging import (
    DEFAULT_PAGE_SIZE,
    Int64,
    decode_token,
    encode_token,
    page_size,
)


class _PageToken(NamedTuple):
    account_id: str
    checkpoint_number: Int64
    version: Annotated[int, msgspec.Meta(ge=0)]


class Proofs:
    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._masks = Masks()

    async def sign_checkpoint(
        self, request: pb.SignCheckpointRequest, context: CallContext
    ) -> pb.SignCheckpointResponse:
        await self._archive.record_read(request, context)
        checkpoint = await self._archive.checkpoint_now()
        return pb.SignCheckpointResponse(checkpoint=checkpoint.to_proto())

    async def list_checkpoints(
        self, request: pb.ListCheckpointsRequest, context: CallContext
    ) -> pb.ListCheckpointsResponse:
        size = min(page_size(request.page_size), DEFAULT_PAGE_SIZE)
        newest = NEWEST
        if request.page_token:
            (newest,) = decode_token(request.page_token, tuple[Int64])
        await self._archive.record_read(request, context)
        found = await self._archive.signer.read(newest, size + 1)
        return pb.ListCheckpointsResponse(
            checkpoints=[checkpoint.to_proto() for checkpoint in found[:size]],
            next_page_token=encode_token([found[size].number]) if len(found) > size else "",
        )

    async def get_inclusion_proof(
        self, request: pb.GetInclusionProofRequest, context: CallContext
    ) -> pb.GetInclusionProofResponse:
        archive, service = self._archive, request.fact_id.partition("/")[0]
        fact_id = without_suffix(request.fact_id) if service == "accounts" else request.fact_id
        located = catalog_of(service).locate(fact_id) if service in archive.logs else None
        if located is None:
            raise InvalidRequest("fact_id must name a fact of a copied log, such as accounts/3/17")
        await archive.record_read(request, context, request.fact_id)
        partition, position = located
        if context.customer:
            await self._require_own_fact(service, partition, position, context)
        if request.checkpoint_number:
            checkpoint = await archive.signer.get(request.checkpoint_number)
        else:
            checkpoint = await archive.checkpoint_now(service)
        if position > _size(checkpoint, service, partition):
            raise NotInAudit(what=f"fact {request.fact_id} under checkpoint {checkpoint.number}")
        async with archive.database.connection() as db:
            records = await copies.read_positions(db, service, partition, position, position)
            if fact_id != request.fact_id and posting_id(records[0]) != request.fact_id:
                # A restore lost that posting, and another fact has its position now.
                raise NotInAudit(what=f"posting {request.fact_id}")
            (proof,) = await _prove(db, checkpoint, (service, partition), records)
        return pb.GetInclusionProofResponse(proof=proof, checkpoint=checkpoint.to_proto())

    async def get_consistency_proof(
        self, request: pb.GetConsistencyProofRequest, context: CallContext
    ) -> pb.GetConsistencyProofResponse:
        tree = request.service, request.partition
        tree_name = f"{request.service}/{request.partition}"
        first, second = request.first_size, request.second_size
        if first > second:
            raise InvalidRequest("first_size must not be larger than second_size")
        await self._archive.record_read(request, context, f"{tree_name} from {first} to {second}")
        if context.customer:
            # Proofs between any sizes would give away the hash of any fact.
            for size in (first, second):
                if not await self._archive.signer.has_signed(tree, size):
                    raise NotInAudit(what=f"checkpoint of {tree_name} with {size} facts")
        if second > (await self._archive.sizes()).get(tree, 0):
            raise NotInAudit(what=f"tree {tree_name} of {second} facts")
        async with self._archive.database.connection() as db:
            (path,) = await trees.read_paths(db, tree, [consistency_ranges(first, second)])
        return pb.GetConsistencyProofResponse(consistency_path=map(bytes.hex, path))

    async def export_account(
        self, request: pb.ExportAccountRequest, context: CallContext
    ) -> pb.ExportAccountResponse:
        archive, account_id = self._archive, resolve_account(request.account_id)
        await archive.record_read(
            request, context, account_id + (" whole" if request.whole else "")
        )
        if request.whole and context.customer:
            raise BackOfficeOnly(method="ExportAccount with `whole`")
        await archive.require_reader(account_id, context)
        if request.page_token:
            previous = decode_token(request.page_token, _PageToken)
            if previous.account_id != account_id:
                raise InvalidRequest("page_token belongs to another account")
            checkpoint = await archive.signer.get(previous.checkpoint_number)
            sent_version, ledger_version = previous.version, 0
        else:
            # The ledger's own version is checked below, so that audit never signs a history whose
            # last facts its copy lacks.
            sent_version, ledger_version = 0, await projected_version(archive.bank, account_id)
            checkpoint = await archive.checkpoint_now("accounts")

        tree = "accounts", partition_of(account_id)
        tree_head = checkpoint.tree(*tree)
        async with archive.database.connection() as db:
            version = await copies.last_version(db, account_id, _size(checkpoint, *tree))
            if version < ledger_version:
                raise StaleRead(
                    f"audit can sign for {version} facts of {account_id}, but the ledger shows "
                    f"{ledger_version}: try again, or run `lastro audit verify`"
                )
            if version <= sent_version or tree_head is None:
                raise AccountNotFound(account_id=account_id)
            last = min(sent_version + page_size(request.page_size), version)
            records = await copies.read_versions(db, account_id, sent_version + 1, last)
            (head,) = await copies.read_versions(db, account_id, version, version)
            mask = None if request.whole else await self._masks.find(db, head, tree_head)
            if mask:
                shown = (privacy.masked(record, mask.hidden_people) for record in records)
                facts = [ProvenFact(fact=to_fact(record, ACCOUNTS)) for record in shown]
            else:
                facts = await _prove(db, checkpoint, tree, records)
        last_hash = (mask.last_hash if mask else head.hash).hex()
        text = account_text(account_id, version, last_hash, checkpoint, masked=mask is not None)
        token = encode_token((account_id, checkpoint.number, last)) if last < version else ""
        return pb.ExportAccountResponse(
            account_id=account_id,
            version=version,
            hash=last_hash,
            signature=archive.signer.keyring.sign(text).to_proto(),
            checkpoint=checkpoint.to_proto(),
            facts=facts,
            next_page_token=token,
            masked=mask is not None,
        )

    async def _require_own_fact(
        self, service: str, partition: int, position: int, context: CallContext
    ) -> None:
        """A customer may have a fact alone only if their export would show it whole."""
        archive = self._archive
        await archive.catch_up("accounts")
        if service != "accounts" or position > (await archive.sizes()).get((service, partition), 0):
            raise NotYourAccount
        async with archive.database.connection() as db:
            (record,) = await copies.read_positions(db, service, partition, position, position)
        await archive.require_reader(record.key, context)
        async with archive.database.connection() as db:
            if await find_outsiders(db, record.key, await copies.last_version(db, record.key)):
                raise NamesOtherCustomers


def _size(checkpoint: Checkpoint, service: str, partition: int) -> int:
    head = checkpoint.tree(service, partition)
    return head.size if head else 0


async def _prove(
    db: Connection, checkpoint: Checkpoint, tree: trees.Tree, records: Sequence[Record]
) -> list[ProvenFact]:
    service, partition = tree
    size, catalog = _size(checkpoint, service, partition), catalog_of(service)
    if not all(0 < record.position <= size for record in records):
        raise CopyDamaged(service=service, partition=partition)
    ranges = [inclusion_ranges(record.position - 1, size) for record in records]
    return [
        ProvenFact(fact=to_fact(record, catalog), inclusion_path=map(bytes.hex, path))
        for record, path in zip(records, await trees.read_paths(db, tree, ranges), strict=True)
    ]
