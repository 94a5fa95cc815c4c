"""The same transfers as `ledger`, all to one account."""

from lastro_dev.bench.customers import Customers
from lastro_dev.bench.measurement import Report
from lastro_dev.bench.rig import Rig, on_one_stack
from lastro_dev.bench.scenarios.ledger import transfer_in_batches


@on_one_stack()
async def run(rig: Rig) -> Report:
    customers = await Customers.open(rig)
    spread = await transfer_in_batches(rig, customers)
    hot = await transfer_in_batches(rig, customers, to_id=customers.ids[0])
    return hot.report("ledger", spread.rate)
