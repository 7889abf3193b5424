"""Working through a run's volumes with only a few of them in memory."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from typing import Any

from boldsift.parallel import thread_map

BATCH = 12


def map_stream(function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
    """Map in threads, batch by batch, while one of the threads reads the next batch.

    All of a batch's results are taken before work on the next one starts. ``function`` may
    therefore look at earlier results and still give the same at any number of threads.
    """
    # Freeing one large block teaches glibc to reuse the memory of volumes. Otherwise it hands each
    # back to the system, and a third of the time goes on page faults.
    bytes(30_000_000)
    stream = iter(items)

    def read() -> list[Any]:
        return list(islice(stream, BATCH))

    batch = read()
    while batch:
        jobs: list[Callable[[], Any]] = [read, *(partial(function, item) for item in batch)]
        batch, *results = thread_map(lambda job: job(), jobs)
        yield from results
