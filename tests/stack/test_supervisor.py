from lastro_dev.stack.home import STATUS_FILE
from tests.support import eventually


async def test_a_stack_goes_on_restarting_processes_while_it_cannot_write_its_status(own_stack):
    async with own_stack(only=["accounts"]) as stack:
        valkey = stack.children["valkey"]
        (obstacle := stack.home.path / f".{STATUS_FILE}.new").mkdir()

        for _ in range(2):
            await stack.kill("valkey")
            await eventually(lambda: bool(valkey.pid), 20)

        obstacle.rmdir()
        await eventually(
            lambda: valkey.pid in [p["pid"] for p in stack.home.read(STATUS_FILE)["processes"]]
        )
