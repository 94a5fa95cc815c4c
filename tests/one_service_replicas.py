"""A stack in which only one service has several replicas, which a test can call one by one."""

from contextlib import AsyncExitStack, asynccontextmanager

from lastro.bank import Bank
from lastro.ids import PARTITIONS
from tests.support import eventually


def replicate_only(service):
    """For `own_stack`, beside its `replicas`."""

    def adjust(plan):
        for name in set(plan.replicas_of()) - set(plan.replicas_of(service)):
            other, _, number = name.partition("-")
            if number:
                del plan.programs[name]
                plan.addresses[other] = plan.programs[other].address

    return adjust


class Replicas:
    def __init__(self, stack, service, banks):
        self.banks = banks
        """By process name, a client that calls only that replica of the service."""
        self._stack = stack
        self._service = service

    @property
    def running(self):
        return [name for name in self.banks if self._stack.children[name].pid]

    async def owners(self):
        """The process that owns each partition, once the running ones have even shares."""

        async def read():
            owned = {name: await self._owned_by(name) for name in self.running}
            counts = [len(partitions) for partitions in owned.values()]
            owners = {each: name for name, partitions in owned.items() for each in partitions}
            assert len(owners) == sum(counts) == PARTITIONS and max(counts) - min(counts) <= 1
            return owners

        return await eventually(read)

    async def leader(self):
        return (await self.owners())[0]

    async def gauge(self, name, **labels):
        """Its value in each running replica where it is not zero."""
        values = {each: await self._stack.metric(each, name, **labels) for each in self.running}
        return {replica: value for replica, value in values.items() if value}

    async def _owned_by(self, name):
        answer = await getattr(self.banks[name], self._service).list_partition_owners()
        return [each.partition for each in answer.owners if each.address == answer.replica_address]


@asynccontextmanager
async def replicas_of(stack, service):
    async with AsyncExitStack() as closing:
        banks = {}
        for name in stack.plan.replicas_of(service):
            address = {service: stack.plan.programs[name].address}
            bank = Bank(address, home=stack.home.path, caller="tests", timeout_seconds=60)
            banks[name] = await closing.enter_async_context(bank)
        yield Replicas(stack, service, banks)
