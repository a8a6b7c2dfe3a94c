"""Make random values."""

import secrets
import string

from ...common.errors import UsageError


def get_str(
    length: int = 20,
    chars: str | None = None,
    lowercase: bool = True,
    uppercase: bool = True,
    digits: bool = True,
    punctuation: bool = True,
    whitespace: bool = False,
    printable: bool = False,
) -> str:
    """Text that is fit for a password: of `chars`, or else of the kinds of character that are chosen."""
    kinds = {
        string.ascii_lowercase: lowercase,
        string.ascii_uppercase: uppercase,
        string.digits: digits,
        string.punctuation: punctuation,
        string.whitespace: whitespace,
    }
    if not (chars := chars or "".join(kind for kind, is_chosen in kinds.items() if is_chosen or printable)):
        raise UsageError("random.get_str needs chars, or at least one kind of character.")
    return "".join(secrets.choice(chars) for _ in range(length))
