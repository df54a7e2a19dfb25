"""Sizes on disk: quantities in the API, bytes in the code."""

import math
import re
from typing import Annotated

from pydantic import Field

from userruntime.api.schema import matches

_UNITS = {"Ti": 2**40, "Gi": 2**30, "Mi": 2**20, "Ki": 2**10}
_UNITS |= {"T": 10**12, "G": 10**9, "M": 10**6, "k": 10**3}
_NUMBER = r"[0-9]{1,9}(\.[0-9]{1,3})?"

Size = Annotated[
    str,
    Field(max_length=16),
    matches(f"{_NUMBER}({'|'.join(_UNITS)})", "use a size such as 500Mi or 10Gi"),
    matches(r".*[1-9].*", "use a size above zero"),
]


def parse_size(text: str) -> int:
    match = re.fullmatch(f"({_NUMBER})(?P<unit>{'|'.join(_UNITS)})", text)
    if match is None:
        raise ValueError(f"{text!r} is not a size such as 500Mi")
    return int(float(match[1]) * _UNITS[match["unit"]])


def format_size(count: int) -> str:
    """Rounded down, to at least three digits."""
    unit = next((unit for unit in ("Ti", "Gi", "Mi") if count >= _UNITS[unit]), "Ki")
    amount = count / _UNITS[unit]
    scale = 100 if amount < 10 else 10 if amount < 100 else 1
    return f"{math.floor(amount * scale) / scale:g}{unit}"
