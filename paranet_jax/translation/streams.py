"""Running a few jobs side by side, so that one's serial steps overlap another's matrix products."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from queue import SimpleQueue
from threading import Event
from typing import Any, TypeVar

from paranet_jax.kernels.library import sharing_threads

Item = TypeVar("Item")


def side_by_side(jobs: Sequence[Iterable[Item]]) -> Iterator[Item]:
    """The items of all jobs, as they come. Each job runs in a thread of its own."""
    if len(jobs) == 1:
        yield from jobs[0]
        return
    items: SimpleQueue[Any] = SimpleQueue()
    abandoned = Event()

    def drain(job: Iterable[Item]) -> None:
        for item in job:
            if abandoned.is_set():
                return
            items.put(item)

    with sharing_threads(len(jobs)), ThreadPoolExecutor(max(1, len(jobs))) as threads:
        try:
            running = {threads.submit(drain, job) for job in jobs}
            for future in running:
                future.add_done_callback(items.put)
            while running:
                item = items.get()
                if isinstance(item, Future):
                    running.remove(item)
                    item.result()
                else:
                    yield item
        finally:
            abandoned.set()
