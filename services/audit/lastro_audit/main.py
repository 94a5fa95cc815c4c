from lastro.audit.catalog import AUDIT, catalog_of
from lastro.audit.v1.audit_pb2 import DESCRIPTOR
from lastro_audit.adapters.origins import OwnLog, RemoteLog
from lastro_audit.api.dossiers import Dossiers
from lastro_audit.api.exports import Exports
from lastro_audit.api.peers import Peers
from lastro_audit.api.proofs import Proofs
from lastro_audit.api.recovery import Recovery
from lastro_audit.api.statements import Statements
from lastro_audit.api.status import Status
from lastro_audit.api.verifications import Verifications
from lastro_audit.domain.keyring import Keyring
from lastro_audit.domain.trail import TRAIL
from lastro_audit.settings import SCHEMAS, AuditSettings
from lastro_audit.store.archive import Archive
from lastro_audit.store.copied_log import PEERS_SERVICE, CopiedLog
from lastro_audit.store.copier import Copier
from lastro_audit.store.copies import consumer_name
from lastro_audit.store.metrics import LEADER_GAUGES
from lastro_audit.store.repairs import AuditRepairs
from lastro_audit.store.signer import CheckpointSigner
from lastro_audit.workers.verifier import Verifier
from lastro_runtime.recovery.copy import COPY_SERVICE
from lastro_runtime.scheduling.ownership import LEADER_PARTITION
from lastro_runtime.service import Service
from lastro_runtime.telemetry.leader_gauges import expose_on_leader

_NIGHTLY_CHECK_SECONDS = 60
_GAUGES_SECONDS = 5


def main() -> None:
    settings = AuditSettings.load()
    keyring = Keyring(settings.signing_key.get_secret_value(), settings.retired_keys)

    async def wire(service: Service) -> None:
        url, schema = settings.database_url.get_secret_value(), SCHEMAS["database_url"]
        trail = await service.open_store(TRAIL, schema)
        # Pools of their own, so that no reader can keep the copy from following the logs.
        writing = await service.open_database(url, schema, size=len(settings.producers) + 1)
        reading = await service.open_database(url, schema)

        logs = {}
        for name in sorted({*settings.producers, AUDIT.service}):
            catalog = catalog_of(name)
            copier = Copier(catalog, settings.cached_keys)
            # No selection: the copy has every fact, even of a type that this release does not know.
            consumer = service.project(consumer_name(name), catalog, writing, copier.apply)
            origin = OwnLog(trail) if catalog is AUDIT else RemoteLog(service.bank, name)
            logs[name] = CopiedLog(origin, copier, consumer, service.ownership, service.replicas)

        signer = CheckpointSigner(reading, keyring, service.clock, list(logs))
        archive = Archive(reading, trail, logs, signer, service.bank, service.clock)
        verifier = Verifier(archive, settings)
        nightly_check_seconds = _NIGHTLY_CHECK_SECONDS * settings.time_scale
        service.every_on_leader("checkpoints", settings.checkpoint_seconds, signer.sign)
        service.every_on_leader("nightly", nightly_check_seconds, verifier.verify_if_due)
        service.every_on_leader("gauges", _GAUGES_SECONDS, verifier.update_gauges)
        expose_on_leader(LEADER_GAUGES, lambda: service.ownership.owns(LEADER_PARTITION))

        service.server.add(
            DESCRIPTOR.services_by_name["AuditService"],
            Status(archive, settings.checkpoint_seconds),
            Proofs(archive),
            Statements(archive),
            Dossiers(archive),
            Exports(archive),
            Verifications(archive, verifier.verify),
        )
        service.server.add(PEERS_SERVICE, Peers(archive))
        recovery = Recovery(archive)
        service.server.add(DESCRIPTOR.services_by_name["AuditRecoveryService"], recovery)
        service.server.add(COPY_SERVICE, recovery)
        service.recovery.use(AuditRepairs(reading))

    Service("audit", settings).run(wire)
