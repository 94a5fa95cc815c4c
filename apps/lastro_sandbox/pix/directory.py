"""The DICT, the directory of Pix keys: those that participants register, and one for each fate."""

import secrets
import sqlite3
import uuid
from datetime import UTC, datetime

import msgspec
import structlog
from aiohttp import web
from msgspec.structs import replace

from lastro_rails import fields, safe_xml
from lastro_rails.dict_api import KeyEntry, KeyType, entries, names
from lastro_rails.errors import BadSignature
from lastro_rails.safe_xml import Element, escape, tag
from lastro_rails.spi.ids import END_TO_END_ID
from lastro_sandbox.pix import serving
from lastro_sandbox.pix.central_bank import CentralBank
from lastro_sandbox.pix.parties import DOMAIN, FATES, account_of
from lastro_sandbox.pix.serving import Problem

_LONG_AGO = datetime(2020, 11, 16, 12, tzinfo=UTC)
_MOST_KEYS = {11: 5, 14: 20}
"""Of one account, by the length of its holder's tax id."""
_REFUSED_KEYS = {
    f"court-order@{DOMAIN}": (400, "EntryBlocked"),
    f"restricted@{DOMAIN}": (400, "EntryWithFraudRelatedRestriction"),
    f"rate-limited@{DOMAIN}": (429, "RateLimited"),
}
_REQUEST_ID = fields.TextFormat(
    "(?i)[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}"
)
_CREATION_REASONS = ("USER_REQUESTED", "RECONCILIATION")
_DELETION_REASONS = (*_CREATION_REASONS, "ACCOUNT_CLOSURE", "FRAUD", "RFB_VALIDATION")
_ACCOUNT_TYPES = ("CACC", "TRAN", "SLRY", "SVGS", "OTHR")

logger = structlog.get_logger()


def simulated_entry(key: str, fate: str) -> KeyEntry:
    return KeyEntry(key, account_of(fate), _LONG_AGO, _LONG_AGO)


_FATE_KEYS = {f"{fate}@{DOMAIN}": simulated_entry(f"{fate}@{DOMAIN}", fate) for fate in FATES}


class Directory:
    def __init__(self, central_bank: CentralBank) -> None:
        self._central_bank = central_bank

    def routes(self) -> list[web.RouteDef]:
        central_bank, entry = self._central_bank, "/api/v2/entries/{key:[^/]+}"
        return [
            web.get(entry, serving.handler(central_bank, self._lookup, "dict")),
            web.post("/api/v2/entries/", serving.handler(central_bank, self._create, "dict")),
            web.post(f"{entry}/delete", serving.handler(central_bank, self._delete, "dict")),
        ]

    async def _lookup(self, request: web.Request) -> web.Response:
        key, asker = request.match_info["key"], request.headers.get("PI-RequestingParticipant", "")
        serving.require_participant(self._central_bank, request, asker)
        fields.TAX_ID.check(request.headers.get("PI-PayerId", ""), "PI-PayerId")
        END_TO_END_ID.check(request.headers.get("PI-EndToEndId", ""), "PI-EndToEndId")
        if refusal := _REFUSED_KEYS.get(key):
            raise Problem(*refusal, "the sandbox always refuses this key")
        entry = _FATE_KEYS.get(key) or await self._central_bank.store.run(lambda db: find(db, key))
        if entry is None:
            raise Problem(404, "NotFound", "there is no such key")
        if entry.owner.ispb == asker:
            raise Problem(400, "EntryCannotBeQueriedForBookTransfer", "the key is the asker's own")
        return self._answer("GetEntryResponse", entries.write_entry(entry))

    async def _create(self, request: web.Request) -> web.Response:
        _, document = await self._signed(request, "CreateEntryRequest", "Entry/Account/Participant")
        asked, request_id = entries.read_entry(document), document.findtext("RequestId", "")
        _REQUEST_ID.check(request_id, "RequestId, a version 4 UUID,")
        _reason_of(document, _CREATION_REASONS)
        _require_valid(asked, document)
        now = self._central_bank.clock.now()
        entry = await self._central_bank.store.run(lambda db: _create(db, asked, request_id, now))
        return self._answer("CreateEntryResponse", entries.write_entry(entry), 201)

    async def _delete(self, request: web.Request) -> web.Response:
        ispb, document = await self._signed(request, "DeleteEntryRequest", "Participant")
        key, reason = document.findtext("Key", ""), _reason_of(document, _DELETION_REASONS)

        def delete(db: sqlite3.Connection) -> None:
            if key != request.match_info["key"] or (entry := find(db, key)) is None:
                raise Problem(404, "NotFound", "there is no such key")
            if entry.owner.ispb != ispb:
                raise Problem(403, "Forbidden", "the key is in another participant's custody")
            db.execute("DELETE FROM keys WHERE key = ?", (key,))

        await self._central_bank.store.run(delete)
        logger.info("a key was deleted", reason=reason)
        return self._answer("DeleteEntryResponse", tag("Key", escape(key)))

    async def _signed(self, request: web.Request, name: str, by: str) -> tuple[str, Element]:
        central_bank, raw = self._central_bank, await serving.body_of(request)
        ispb = safe_xml.parse(raw).findtext(by, "")
        serving.require_participant(central_bank, request, ispb)
        try:
            now = central_bank.clock.now()
            return ispb, entries.read_document(raw, name, central_bank.certificates, ispb, now)
        except BadSignature as error:
            raise Problem(400, "RequestSignatureInvalid", str(error)) from None

    def _answer(self, name: str, content: str, status: int = 200) -> web.Response:
        head = tag("ResponseTime", fields.write_time(self._central_bank.clock.now()))
        head += tag("CorrelationId", secrets.token_hex(16))
        return serving.xml(
            entries.write_document(name, head + content, self._central_bank.signer), status
        )


def _reason_of(document: Element, allowed: tuple[str, ...]) -> str:
    if (reason := document.findtext("Reason", "")) not in allowed:
        raise Problem(400, "InvalidReason", f"the reason is one of {', '.join(allowed)}")
    return reason


def _require_valid(entry: KeyEntry, document: Element) -> None:
    owner = entry.owner
    person_type = "LEGAL_PERSON" if fields.CNPJ.matches(owner.tax_id) else "NATURAL_PERSON"
    validity = {
        "KeyType": document.findtext("Entry/KeyType") == entry.key_type,
        "AccountNumber": owner.number.isdecimal() or owner.account_type == "OTHR",
        "AccountType": owner.account_type in _ACCOUNT_TYPES,
        "Owner/Type": document.findtext("Entry/Owner/Type") == person_type,
        "Owner/Name": names.is_owner_name(owner.name, owner.tax_id),
    }
    if wrong := [field for field, valid in validity.items() if not valid]:
        raise Problem(400, "EntryInvalid", f"not valid: {', '.join(wrong)}")


def find(db: sqlite3.Connection, key: str) -> KeyEntry | None:
    row = db.execute("SELECT entry FROM keys WHERE key = ?", (key,)).fetchone()
    return msgspec.json.decode(row["entry"], type=KeyEntry) if row else _FATE_KEYS.get(key)


def save(db: sqlite3.Connection, entry: KeyEntry, request_id: str | None = None) -> None:
    row = (entry.key, _account(entry), request_id, msgspec.json.encode(entry))
    db.execute(
        "INSERT OR REPLACE INTO keys (key, account, request_id, entry) VALUES (?, ?, ?, ?)", row
    )


def _create(db: sqlite3.Connection, asked: KeyEntry, request_id: str, now: datetime) -> KeyEntry:
    owner = asked.owner
    row = db.execute("SELECT key FROM keys WHERE request_id = ?", (request_id,)).fetchone()
    if row and (first := find(db, row["key"])):
        if first.owner != owner or asked.key not in ("", first.key):
            raise Problem(400, "RequestIdAlreadyUsed", "it was used for another entry")
        return first
    if asked.key_type in (KeyType.CPF, KeyType.CNPJ) and asked.key != owner.tax_id:
        raise Problem(400, "EntryTaxIdNumberByDifferentOwner", "the key is not the owner's tax id")
    if asked.key_type is KeyType.EVP and asked.key:
        raise Problem(400, "EntryInvalid", "only the DICT makes a random key")
    if taken := find(db, asked.key):
        if taken.owner.tax_id != owner.tax_id:
            raise Problem(400, "EntryKeyOwnedByDifferentPerson", "the key has another owner")
        if taken.owner.ispb != owner.ispb:
            raise Problem(400, "EntryKeyInCustodyOfDifferentParticipant", "another bank has it")
        raise Problem(400, "EntryAlreadyExists", "the key exists")
    query = "SELECT count(*) AS count FROM keys WHERE account = ?"
    if db.execute(query, (_account(asked),)).fetchone()["count"] >= _MOST_KEYS[len(owner.tax_id)]:
        raise Problem(400, "EntryLimitExceeded", "the account has all the keys that it may have")
    entry = replace(asked, key=asked.key or str(uuid.uuid4()), create_time=now)
    save(db, entry, request_id)
    return entry


def _account(entry: KeyEntry) -> str:
    return f"{entry.owner.ispb} {entry.owner.branch} {entry.owner.number}"
