from importlib.resources import files

import asyncpg
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from lastro.services import SERVICES
from lastro_cli import discovery
from lastro_dev.stack.plan import Plan


def wire(plan: Plan) -> None:
    running = plan.options.only or discovery.names_in("lastro_dev.stack.wiring")
    env = {
        "LASTRO_PRODUCERS": " ".join(s for s in SERVICES if s in running and s != "audit"),
        "LASTRO_SIGNING_KEY": plan.home.secret("audit-signing-key.pem", new_signing_key),
        "LASTRO_RETIRED_KEYS": plan.home.secret("audit-retired-keys.pem", str),
    }
    plan.service("audit", env)
    store = plan.stores["audit"]

    async def add_roles() -> None:
        script = files("lastro_audit").joinpath("roles.sql").read_text("utf-8")
        db = await asyncpg.connect(store.urls()[0])
        try:
            await db.execute(script.replace("lastro_audit", store.name))
            for role in ("reader", "subscriber"):
                await store.add_role(db, role)
        finally:
            await db.close()

    plan.after_migrations.append(add_roles)


def new_signing_key() -> str:
    key = Ed25519PrivateKey.generate()
    return key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()).decode()
