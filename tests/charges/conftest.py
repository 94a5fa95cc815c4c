import pytest

from lastro_sandbox.charges.control import ChargeControl
from tests.charges.payer import open_payer
from tests.charges.shop import open_shop
from tests.payments.pix import SERVICES, running


@pytest.fixture(scope="package")
async def pix(own_stack):
    """Two replicas, so that calls and the SPI's messages often reach one that is not the owner."""
    env = {"LASTRO_SPI_ECHO_SECONDS": "3600", "LASTRO_FETCH_TIMEOUT_SECONDS": "3"}
    async with running(own_stack, only=[*SERVICES, "pix_api"], replicas=2, env=env) as pix:
        await pix.stack.balanced()
        await pix.channel_is(up=True)
        yield pix


@pytest.fixture
async def shop(pix):
    return await open_shop(pix)


@pytest.fixture
async def payer(pix):
    return await open_payer(pix)


@pytest.fixture
async def outside(pix):
    """Another bank's shop, and its payers."""
    async with ChargeControl(pix.spi.url) as control:
        yield control
