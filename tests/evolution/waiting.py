"""What an operator sees of a consumer that waits for a newer release."""

from datetime import timedelta

from tests.support import eventually


async def require_waits_visibly(desk, service, producer, cause):
    """`service`'s consumer of `producer` says why it has stopped, and its lag grows."""

    async def halted():
        consumers = (await getattr(desk.bank, service).get_progress()).consumers
        return [c for c in consumers if c.producer == producer and cause in c.halt_reason]

    (consumer,) = await eventually(halted)
    heads = (await getattr(desk.bank, producer).get_progress()).head_positions
    assert any(position < head for position, head in zip(consumer.positions, heads, strict=True))
    assert consumer.parked_count == 0

    async def metric(name):
        return await desk.stack.metric(service, name, consumer=consumer.consumer)

    desk.stack.advance(timedelta(minutes=1))
    assert await metric("lastro_consumer_lag_seconds") >= 60
    assert await metric("lastro_consumer_halted") == 1
