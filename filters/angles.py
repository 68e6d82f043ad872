"""Angles as text: plain numbers and multiples of pi."""

import math
import re
from fractions import Fraction
from functools import lru_cache

from filters.errors import InputError

_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?"
_ANGLE = re.compile(
    rf"([+-]?)\s*(?:({_NUMBER})(?:\s*\*?\s*(pi))?|(pi)(?:\s*\*\s*({_NUMBER}))?)"
    rf"(?:\s*/\s*({_NUMBER}))?",
    re.ASCII,
)


def parse_angle(text: str) -> float:
    """Return the angle for text such as `0.3`, `-pi/2`, `3pi/4` or `0.5*pi`."""
    match = _ANGLE.fullmatch(text.strip().lower().replace("π", "pi"))
    if match:
        sign, before, pi_last, pi_first, after, divisor = match.groups()
        value = float(sign + (before or after or "1")) * (math.pi if pi_last or pi_first else 1)
        if float(divisor or 1) and math.isfinite(value := value / float(divisor or 1)):
            return value
    raise InputError(f"{text!r} is not an angle. Write a finite number such as 0.3, pi or -3pi/4.")


@lru_cache(maxsize=4096)
def format_angle(angle: float) -> str:
    """Return the shortest text that reads back as `angle`, to the last few bits."""
    if abs(angle) < 100:
        turns = Fraction(angle / math.pi).limit_denominator(64)
        if turns and math.isclose(angle, float(turns) * math.pi, rel_tol=1e-15):
            factor = {1: "", -1: "-"}.get(turns.numerator, str(turns.numerator))
            return f"{factor}pi" + (f"/{turns.denominator}" if turns.denominator > 1 else "")
    # Adding zero turns -0.0 into 0.0.
    return repr(angle + 0.0).removesuffix(".0")


def canonical_angle(angle: float) -> float:
    """Return the one float that stands for this angle's text, so equal texts give equal gates."""
    return parse_angle(format_angle(float(angle)))
