"""The scheme's identifiers."""

import secrets
import string
from datetime import UTC, datetime

from lastro_rails.errors import Malformed
from lastro_rails.fields import TextFormat

SPI_ISPB = "00038166"

_TAIL = "[0-9A-Z]{8}[0-9]{4}[01][0-9][0-3][0-9][0-2][0-9][0-5][0-9][a-zA-Z0-9]{11}"
MESSAGE_ID = TextFormat("M[0-9A-Z]{8}[a-zA-Z0-9]{23}")
END_TO_END_ID = TextFormat(f"E{_TAIL}")
RETURN_ID = TextFormat(f"D{_TAIL}")
OPERATION_ID = TextFormat(f"[ED]{_TAIL}")
STR_NUMBER = TextFormat("[A-Z]{3}[0-9]{4}[01][0-9][0-3][0-9][a-zA-Z0-9]{9}")

# A letter or a digit for each value of a byte.
_ALPHANUMERIC = ((string.ascii_letters + string.digits) * 5)[:256].encode()


def random_suffix(length: int) -> str:
    return secrets.token_bytes(length).translate(_ALPHANUMERIC).decode()


def new_message_id(ispb: str) -> str:
    return f"M{ispb}{random_suffix(23)}"


def new_end_to_end_id(ispb: str, moment: datetime, suffix: str = "") -> str:
    """`suffix` is the last 11 letters and digits, for a caller that derives them."""
    return f"E{ispb}{_minute(moment)}{suffix or random_suffix(11)}"


def new_return_id(ispb: str, moment: datetime, suffix: str = "") -> str:
    return f"D{ispb}{_minute(moment)}{suffix or random_suffix(11)}"


def time_of(operation_id: str) -> datetime:
    """The minute in an EndToEndId or a RtrId. The schema lets impossible dates through."""
    try:
        return datetime.fromisoformat(f"{operation_id[9:17]}T{operation_id[17:21]}Z")
    except ValueError:
        raise Malformed("the id does not hold a real date and time") from None


def _minute(moment: datetime) -> str:
    utc = moment.astimezone(UTC)
    return f"{utc.year:04}{utc.month:02}{utc.day:02}{utc.hour:02}{utc.minute:02}"
