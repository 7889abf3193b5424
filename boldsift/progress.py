"""Progress of long loops, told through the log so that it crosses processes."""

import logging
import time
from collections.abc import Iterable, Iterator, Sized
from typing import TypeVar

Item = TypeVar("Item")
SECONDS_BETWEEN_LINES = 10

logger = logging.getLogger(__name__)


def track(items: Iterable[Item], description: str, total: int | None = None) -> Iterator[Item]:
    """Yield ``items``, and log how far the loop has come every few seconds."""
    if total is None and isinstance(items, Sized):
        total = len(items)
    last_line = time.monotonic()
    for done, item in enumerate(items, 1):
        yield item
        if done != total and time.monotonic() - last_line > SECONDS_BETWEEN_LINES:
            last_line = time.monotonic()
            logger.info("%s: %d of %s", description, done, total or "?")
