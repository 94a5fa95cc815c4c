import pytest

from tests.reconciler.desk import running

SERVICES = ["accounts", "payments", "cards", "audit", "reconciler", "sandbox"]


@pytest.fixture(scope="module")
async def desk(own_stack):
    async with running(own_stack, only=SERVICES) as desk:
        yield desk
