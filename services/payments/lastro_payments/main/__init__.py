"""The only wiring: first what every rail stands on, and then each rail."""

from lastro_payments.main import boleto, pix
from lastro_payments.main.core import Core
from lastro_payments.settings import PaymentsSettings
from lastro_runtime.service import Service


def main() -> None:
    settings = PaymentsSettings.load()

    async def wire(service: Service) -> None:
        core = await Core.open(service, settings)
        pix.wire(core)
        boleto.wire(core)

    Service("payments", settings).run(wire)
