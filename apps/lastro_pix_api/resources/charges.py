"""`/cob` and `/cobv`: immediate charges, and those with a due date."""

from collections.abc import Sequence
from typing import NamedTuple

from aiohttp import web

from lastro.payments.errors import ChargeNotFound, PixKeyNotFound
from lastro.payments.v1 import charge_resources_pb2 as pb
from lastro.payments.v1.resources_pb2 import PixKey
from lastro_pix_api.http.bodies import json_response
from lastro_pix_api.http.problems import ProblemType
from lastro_pix_api.http.queries import MAX_INT32
from lastro_pix_api.resources.charge_documents import STATUSES, charge_document
from lastro_pix_api.resources.charge_requests import (
    ChargeRequest,
    DueDateRequest,
    ImmediateRequest,
)
from lastro_pix_api.resources.own_keys import OwnKeys
from lastro_pix_api.resources.pix_documents import Document, pix_document
from lastro_pix_api.routes import MAX_INT64, Call, Resource, Route

TXID = "[0-9A-Za-z]{26,35}"


class Kind(NamedTuple):
    value: pb.ChargeKind.ValueType
    request_type: type[ChargeRequest]
    resource: Resource


IMMEDIATE = Kind(
    pb.CHARGE_KIND_IMMEDIATE,
    ImmediateRequest,
    Resource(
        scope="cob",
        not_found=ProblemType(404, "CobNaoEncontrado", "Cobrança não encontrada."),
        invalid_change=ProblemType(400, "CobOperacaoInvalida", "Cobrança inválida."),
        invalid_query=ProblemType(400, "CobConsultaInvalida", "Consulta inválida."),
        missing=(ChargeNotFound,),
        body_name="cob",
    ),
)
DUE_DATE = Kind(
    pb.CHARGE_KIND_DUE_DATE,
    DueDateRequest,
    Resource(
        scope="cobv",
        not_found=ProblemType(404, "CobVNaoEncontrada", "Cobrança não encontrada."),
        invalid_change=ProblemType(400, "CobVOperacaoInvalida", "Cobrança inválida."),
        invalid_query=ProblemType(400, "CobVConsultaInvalida", "Consulta inválida."),
        missing=(ChargeNotFound,),
        body_name="cobv",
    ),
)


class Charges:
    """Of one kind."""

    def __init__(self, kind: Kind, own_keys: OwnKeys) -> None:
        self._kind = kind
        self._own_keys = own_keys
        resource, path = kind.resource, f"/{kind.resource.scope}"
        self.routes = [
            Route("GET", path, resource, self._list),
            Route("PUT", f"{path}/{{txid}}", resource, self._put),
            Route("PATCH", f"{path}/{{txid}}", resource, self._patch),
            Route("GET", f"{path}/{{txid}}", resource, self._get),
        ]
        if kind is IMMEDIATE:
            self.routes.append(Route("POST", path, resource, self._post))

    async def _post(self, call: Call) -> web.Response:
        return await self._create(call, txid="")

    async def _put(self, call: Call) -> web.Response:
        return await self._create(call, call.name("txid", TXID))

    async def _create(self, call: Call, txid: str) -> web.Response:
        asked = await call.body(self._kind.request_type)
        terms = asked.whole_terms()
        typed_key = terms.key

        async def create_with(key: PixKey) -> pb.Charge:
            terms.key = key.key
            made = await call.payments.create_charge(
                account_id=key.account_id,
                txid=txid,
                terms=terms,
                location_id=asked.location_id,
                revise_existing=bool(txid),
            )
            return made.charge

        try:
            charge = await create_with(await self._own_keys.find(call.shop, typed_key))
        except PixKeyNotFound:  # It may have moved to another of the holder's accounts.
            charge = await create_with(await self._own_keys.find_afresh(call.shop, typed_key))
        return json_response(charge_document(charge), 201)

    async def _patch(self, call: Call) -> web.Response:
        txid, kind = call.name("txid", TXID), self._kind.value
        asked = await call.body(self._kind.request_type)
        if asked.is_cancellation():
            charge = (await call.payments.cancel_charge(txid=txid, kind=kind)).charge
        else:
            terms, mask = asked.changes()
            revised = await call.payments.revise_charge(
                txid=txid, kind=kind, terms=terms, update_mask=mask, location_id=asked.location_id
            )
            charge = revised.charge
        return json_response(charge_document(charge))

    async def _get(self, call: Call) -> web.Response:
        found = await call.payments.get_charge(
            txid=call.name("txid", TXID),
            kind=self._kind.value,
            revision=call.query().integer("revisao", 0, MAX_INT32),
        )
        (document,) = await _with_their_pix(call, [found.charge])
        return json_response(document)

    async def _list(self, call: Call) -> web.Response:
        query = call.query()
        period, page = query.period(), query.page()
        status = query.choice("status", dict.fromkeys(STATUSES.values()))
        lot_id = query.integer("loteCobVId", 1, MAX_INT64) if self._kind is DUE_DATE else None
        found = await call.payments.list_charges(
            kind=self._kind.value,
            states=[state for state, name in STATUSES.items() if name == status],
            debtor_tax_id=query.tax_id(),
            has_location=query.flag("locationPresente"),
            lot_id=lot_id or 0,
            start_time=period.start_time,
            end_time=period.end_time,
            page_size=page.size,
            page_number=page.number,
        )
        # By a slip, the OpenAPI requires an `idCob` here, which it defines nowhere.
        listed = [c | {"idCob": c["txid"]} for c in await _with_their_pix(call, found.charges)]
        if status:  # Payments calls a charge paid even if its Pix went back from a block.
            listed = [each for each in listed if each["status"] == status]
        parameters = query.parameters(page, found.total_count)
        return json_response({"parametros": parameters, "cobs": listed})


async def _with_their_pix(call: Call, charges: Sequence[pb.Charge]) -> list[Document]:
    """`CobCompleta` or `CobVCompleta`. A charge is CONCLUIDA only together with its Pix, since a
    shop that sees that word hands its goods over, and may ask for a return."""
    paid = [each.payment.payment_id for each in charges if each.state == pb.CHARGE_STATE_PAID]
    received = {}
    if paid:
        found = await call.payments.list_received_pix(payment_ids=paid, page_size=len(paid))
        received = {pix.payment_id: pix for pix in found.pix}
    documents = []
    for charge in charges:
        documents.append(document := charge_document(charge))
        if pix := received.get(charge.payment.payment_id):
            document["pix"] = [pix_document(pix)]
        elif charge.state == pb.CHARGE_STATE_PAID:
            document["status"] = STATUSES[pb.CHARGE_STATE_BEING_PAID]
    return documents
