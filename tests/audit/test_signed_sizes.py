from lastro.audit.checkpoints import Checkpoint, TreeHead, checkpoint_text
from lastro_audit.domain.keyring import Keyring
from lastro_audit.settings import SCHEMAS
from lastro_audit.store.signer import CheckpointSigner
from lastro_runtime.clock import Clock
from lastro_runtime.db.pool import Database

TREE = ("cards", 3)


async def test_a_signed_size_is_found_on_either_side_of_a_fork_that_was_set_aside(own_stack):
    sizes, clock = [10, 20, 30, 40, 50, 12, 14], Clock()
    async with own_stack(only=["audit"]) as stack:
        await stack.stop("audit")
        keyring = Keyring(stack.plan.programs["audit"].env["LASTRO_SIGNING_KEY"], "")
        async with stack.superuser("audit") as db:
            await db.execute("TRUNCATE signed_checkpoints")
            for number, size in enumerate(sizes, start=1):
                heads, now = [TreeHead(*TREE, size, "00" * 32)], clock.now()
                signature = keyring.sign(checkpoint_text(number, now, heads))
                await db.execute(
                    "INSERT INTO signed_checkpoints (number, document) VALUES ($1, $2)",
                    *(number, Checkpoint(number, now, heads, signature).to_json().decode()),
                )
            await db.execute("INSERT INTO forks VALUES ($1, $2, 5, 10)", *TREE)

        (url,) = stack.plan.stores["audit"].urls("app")
        async with Database(url, SCHEMAS["database_url"]) as database:
            signer = CheckpointSigner(database, keyring, clock, ["cards"])
            found = [size for size in range(60) if await signer.has_signed(TREE, size)]

    assert found == sorted(sizes)
