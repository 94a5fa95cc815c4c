"""Wires PaymentsService: sending, returning and reading payments."""

from lastro.banks import read_bank_names
from lastro.payments.v1 import payments_pb2
from lastro_payments.adapters.charges.fetcher import Fetcher
from lastro_payments.adapters.pix.directory import Directory
from lastro_payments.api.bank_names import BankNames
from lastro_payments.api.charges.payloads import Payloads
from lastro_payments.api.pix.codes import Codes
from lastro_payments.api.pix.keys import Keys
from lastro_payments.api.pix.limits import Limits
from lastro_payments.api.pix.orders import Orders
from lastro_payments.api.pix.parties import Parties
from lastro_payments.api.pix.previews import Previews
from lastro_payments.api.pix.returns import Returns
from lastro_payments.api.pix.sending import Sending
from lastro_payments.api.pix.sending_as_bank import SendingAsBank
from lastro_payments.api.reads import Reads
from lastro_payments.api.receipts import Receipts
from lastro_payments.api.searches import Searches
from lastro_payments.api.statement_wait import StatementWait
from lastro_payments.api.views import PaymentViews
from lastro_payments.domain.cash_limits import CashLimits
from lastro_payments.main.core import Core
from lastro_payments.main.pix import PixRail
from lastro_payments.settings import PaymentsSettings
from lastro_payments.settings.charges import ChargeSettings
from lastro_payments.settings.shops import ShopSettings
from lastro_payments.store.cases.queries import CaseQueries


def wire(pix: PixRail, directory: Directory, keys: Keys) -> None:
    core, clock = pix.core, pix.core.service.clock
    payment_log, permissions = core.payment_log, core.permissions
    database, settings = payment_log.database, core.settings
    views = PaymentViews(payment_log, core.payments)
    bank_names = _bank_names(settings)
    receipts = Receipts(database, core.customers, settings.ispb, bank_names)
    statement_wait = StatementWait(payment_log, core.service.bank)
    fraud_cases = CaseQueries(database)
    reads = Reads(core.payments, views, receipts, core.watchers, statement_wait, permissions)
    charge_settings = ChargeSettings.load()
    cash = CashLimits(charge_settings.pix_cash_day_cents, charge_settings.pix_cash_night_cents)
    parties = Parties(core.customers, core.catch_up, permissions, directory, settings.ispb)
    orders = Orders(parties, pix.health, pix.identity, core.rules)
    own_payloads = Payloads(payment_log, core.customers, clock)
    codes = Codes(parties, own_payloads, charge_settings.payload_host, _fetcher(core), clock)
    core.service.server.add(
        payments_pb2.DESCRIPTOR.services_by_name["PaymentsService"],
        Sending(payment_log, orders, parties, codes, core.catch_up, clock, core.rules, cash),
        SendingAsBank(payment_log, orders, parties, codes, permissions, clock),
        Previews(payment_log, core.payments, reads, parties, codes, pix.identity, clock),
        Returns(payment_log, core.payments, fraud_cases, permissions, pix.health, pix.identity),
        keys,
        Limits(payment_log, permissions, clock, core.rules, cash),
        reads,
        BankNames(database, bank_names),
        Searches(database, core.payments, views, permissions, clock),
    )


def _fetcher(core: Core) -> Fetcher | None:
    if not (pix_api_address := ShopSettings.load().webhook_sender_address):
        return None
    fetcher = Fetcher(pix_api_address, core.service.bank)
    core.service.resources.push_async_callback(fetcher.close)
    return fetcher


def _bank_names(settings: PaymentsSettings) -> dict[str, str]:
    names = read_bank_names(settings.bank_names_file) if settings.bank_names_file else {}
    if settings.bank_name:
        names[settings.ispb] = settings.bank_name
    return names
