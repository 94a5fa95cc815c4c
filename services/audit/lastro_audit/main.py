from lastro.audit.catalog import AUDIT, catalog_of
from lastro.audit.v1.audit_pb2 import DESCRIPTOR
from lastro_audit.adapters.origins import OwnLog, RemoteLog
from lastro_audit.api.dossiers import Dossiers
from lastro_audit.api.exports import Exports
from lastro_audit.api.proofs import Proofs
from lastro_audit.api.recovery import Recovery
from lastro_audit.api.statements import Statements
from lastro_audit.api.status import Status
from lastro_audit.domain.keyring import Keyring
from lastro_audit.domain.trail import TRAIL
from lastro_audit.settings import SCHEMAS, AuditSettings
from lastro_audit.store.archive import Archive, CopiedLog
from lastro_audit.store.copier import Copier
from lastro_audit.store.copies import consumer_name
from lastro_audit.store.repairs import AuditRepairs
from lastro_audit.store.signer import CheckpointSigner
from lastro_audit.workers.verifier import Verifications
from lastro_runtime.recovery.copy import COPY_SERVICE
from lastro_runtime.service import Service

_WATCH_SECONDS = 60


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
            copier = Copier(catalog := catalog_of(name), settings.cached_keys)
            consumer = service.project(consumer_name(name), catalog, writing, copier.apply)
            origin = OwnLog(trail) if catalog is AUDIT else RemoteLog(service.bank, name)
            logs[name] = CopiedLog(origin, copier, consumer)

        signer = CheckpointSigner(reading, keyring, service.clock, list(logs))
        archive = Archive(reading, trail, logs, signer, service.bank, service.clock)
        verifications = Verifications(archive, settings)
        recovery = Recovery(archive)
        service.every("checkpoints", settings.checkpoint_seconds, signer.sign)
        service.every("nightly", _WATCH_SECONDS * settings.time_scale, verifications.keep_watch)
        service.server.add(
            DESCRIPTOR.services_by_name["AuditService"],
            Status(archive, settings.checkpoint_seconds),
            *(Proofs(archive), Statements(archive), Dossiers(archive), Exports(archive)),
            verifications,
        )
        service.server.add(DESCRIPTOR.services_by_name["AuditRecoveryService"], recovery)
        service.server.add(COPY_SERVICE, recovery)
        service.recovery.use(AuditRepairs(reading))

    Service("audit", settings).run(wire)
