"""Keeps secrets out of text that other software wrote, such as a driver's error."""

import re
from urllib.parse import quote, unquote

_USERINFO = re.compile(r"(://[^\s:/@]*:)\S*@")
_SHORTEST = 4  # Masking anything shorter would garble every message, and so give the secret away.
_SHORTEST_PIECE = 6
_secrets: list[str] = []
_sql_pieces: set[str] = set()


def remember(secret: str) -> None:
    spellings = {form for form in (secret, quote(secret, safe=""), unquote(secret)) if len(form) >= _SHORTEST}
    _secrets[:] = sorted({*_secrets, *spellings}, key=len, reverse=True)


def remember_in_sql(value: str) -> None:
    """A database quotes SQL in pieces: cut short, split into words, or in another letter case."""
    runs = {value[start : start + _SHORTEST_PIECE] for start in range(max(len(value) - _SHORTEST_PIECE, 0) + 1)}
    words = re.findall(r"\w+", value)
    _sql_pieces.update(piece.lower() for piece in (*runs, *words) if len(piece) >= _SHORTEST)


def redact(text: str) -> str:
    for secret in _secrets:
        text = text.replace(secret, "***")
    return _USERINFO.sub(r"\1***@", text)


def redact_sql(text: str) -> str:
    """For what a database says of a statement."""
    hidden: set[int] = set()
    for piece in list(_sql_pieces):
        for found in re.finditer(f"(?={re.escape(piece)})", text, re.IGNORECASE):
            hidden.update(range(found.start(), found.start() + len(piece)))
    return "".join(
        char if index not in hidden else "" if index - 1 in hidden else "***" for index, char in enumerate(text)
    )
