"""Keeps secrets out of text that other software wrote, such as a driver's error."""

import re
from urllib.parse import quote, unquote

_USERINFO = re.compile(r"(://[^\s:/@]*:)\S*@")
_SHORTEST = 4  # Masking anything shorter would garble every message, and so give the secret away.
_secrets: list[str] = []


def remember(secret: str) -> None:
    spellings = {form for form in (secret, quote(secret, safe=""), unquote(secret)) if len(form) >= _SHORTEST}
    _secrets[:] = sorted({*_secrets, *spellings}, key=len, reverse=True)


def redact(text: str) -> str:
    for secret in _secrets:
        text = text.replace(secret, "***")
    return _USERINFO.sub(r"\1***@", text)
