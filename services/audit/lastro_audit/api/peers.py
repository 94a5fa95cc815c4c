"""What audit's replicas ask each other."""

from lastro.audit.v1.peers_pb2 import GetCopyStatusRequest, GetCopyStatusResponse
from lastro_audit.store.archive import Archive
from lastro_runtime.domain import CallContext


class Peers:
    def __init__(self, archive: Archive) -> None:
        self._archive = archive

    async def get_copy_status(
        self, request: GetCopyStatusRequest, _: CallContext
    ) -> GetCopyStatusResponse:
        return self._archive.require_log(request.service).own_status()
