"""Names and lists, as they appear in sentences and figures."""

from collections.abc import Iterable


def listed(items: Iterable[str], conjunction: str = "and") -> str:
    """Join items as in ``a, b and c``."""
    *others, last = items
    return f"{', '.join(others)} {conjunction} {last}" if others else last


def counted(count: int, noun: str) -> str:
    """Give ``1 run`` or ``2 runs``."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def shortened(name: str, length: int) -> str:
    """Cut the middle out of a long name, as its ends usually tell it from others."""
    half = (length - 1) // 2
    return name if len(name) <= length else f"{name[:half]}…{name[-half:]}"
