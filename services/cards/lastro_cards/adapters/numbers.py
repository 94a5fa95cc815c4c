"""Card numbers and security codes."""

import hmac
import secrets

NUMBER_DIGITS = 16


def draw_number(card_bin: str) -> str:
    free_digits = NUMBER_DIGITS - len(card_bin) - 1
    body = f"{card_bin}{secrets.randbelow(10**free_digits):0{free_digits}}"
    return body + _luhn_digit(body)


def security_code(key: bytes, token: str) -> str:
    """Computed whenever it is needed, so that it is stored nowhere."""
    return f"{int.from_bytes(hmac.digest(key, token.encode(), 'sha256')) % 1000:03}"


def _luhn_digit(body: str) -> str:
    """From the right, every other digit is doubled, and the digits of the results are added."""
    total = 0
    for place, digit in enumerate(reversed(body)):
        value = int(digit) * 2 if place % 2 == 0 else int(digit)
        total += value // 10 + value % 10
    return str(-total % 10)
