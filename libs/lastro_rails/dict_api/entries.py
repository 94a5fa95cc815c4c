"""The DICT's signed XML documents."""

from datetime import datetime

from msgspec import Struct

from lastro_rails import safe_xml, signatures
from lastro_rails.certificates import CertificateStore, Signer
from lastro_rails.dict_api.keys import KeyType, key_type
from lastro_rails.errors import Malformed
from lastro_rails.fields import read_optional_time, read_time, write_time
from lastro_rails.safe_xml import Element, Fields, escape, only_child, tag
from lastro_rails.spi import Party


class KeyEntry(Struct, frozen=True):
    key: str
    """Empty only to ask the DICT for a random key."""
    owner: Party
    account_open_time: datetime
    create_time: datetime | None = None

    def __post_init__(self) -> None:
        if self.key:
            key_type(self.key)
        if not self.owner.name:
            raise Malformed("the key's owner has no name")

    @property
    def key_type(self) -> KeyType:
        return key_type(self.key) if self.key else KeyType.EVP


def write_document(name: str, content: str, signer: Signer) -> bytes:
    signature = signatures.sign(signer, tag(name, content))
    return (safe_xml.DECLARATION + tag(name, signature + content)).encode()


def read_document(
    raw: bytes, name: str, certificates: CertificateStore, signer_ispb: str, now: datetime
) -> Element:
    root = safe_xml.parse(raw)
    if root.tag != name:
        raise Malformed(f"expected a {name}")
    signatures.verify(certificates, signer_ispb, now, root)
    return root


def write_entry(entry: KeyEntry) -> str:
    owner, created = entry.owner, write_time(entry.create_time)
    kind = "NATURAL_PERSON" if len(owner.tax_id) == 11 else "LEGAL_PERSON"
    return (
        f"<Entry>{tag('Key', escape(entry.key))}<KeyType>{entry.key_type}</KeyType>"
        f"<Account><Participant>{owner.ispb}</Participant>{tag('Branch', owner.branch)}"
        f"<AccountNumber>{owner.number}</AccountNumber>"
        f"<AccountType>{owner.account_type}</AccountType>"
        f"<OpeningDate>{write_time(entry.account_open_time)}</OpeningDate></Account>"
        f"<Owner><Type>{kind}</Type><TaxIdNumber>{owner.tax_id}</TaxIdNumber>"
        f"<Name>{escape(owner.name)}</Name></Owner>"
        f"{tag('CreationDate', created)}{tag('KeyOwnershipDate', created)}</Entry>"
    )


_ENTRY = Fields(
    key="Key",
    opened="Account/OpeningDate",
    created="CreationDate",
    ispb="Account/Participant",
    branch="Account/Branch",
    number="Account/AccountNumber",
    account_type="Account/AccountType",
    tax_id="Owner/TaxIdNumber",
    name="Owner/Name",
)


def read_entry(document: Element) -> KeyEntry:
    values = _ENTRY(only_child(document, "Entry"))
    key, opened, created = values.pop("key"), values.pop("opened"), values.pop("created")
    return KeyEntry(
        key,
        Party(**values),
        read_time(opened, "OpeningDate"),
        read_optional_time(created, "CreationDate"),
    )
