"""Dividing one file between the hosts of a `jax.distributed` launch."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack
from itertools import islice, zip_longest
from typing import Any

import jax

from paranet_jax.cli.jobs import Work
from paranet_jax.cli.records import Record
from paranet_jax.cli.sink import open_sink
from paranet_jax.cli.texts import Texts
from paranet_jax.errors import ParaNetError
from paranet_jax.files.names import STANDARD_STREAM
from paranet_jax.job import Hosts, Job
from paranet_jax.translation.cluster import failing_together, gather, join_cluster

_RECORDS_PER_ROUND = 1024


def run_on_hosts(job: Job, hosts: Hosts, load: Callable[[], Work], settings: Mapping[str, Any]) -> None:
    """Every host reads the file and does every n-th row. The first collects the records and writes them."""
    if job.input in STANDARD_STREAM:
        raise ParaNetError("Several hosts cannot share standard input; set job.input to a file that each can read")
    join_cluster(hosts)
    first = jax.process_index() == 0

    with ExitStack() as stack:
        with failing_together():
            texts = Texts(job, ())
            if texts.digest is None:
                raise ParaNetError(f"{job.input} is not a regular file; set job.input to a file that each can read")
            sink = stack.enter_context(open_sink(job, texts, settings)) if first else None
        if len(set(gather(texts.digest))) > 1:
            raise ParaNetError(f"{job.input} differs between hosts; give each the same file")
        done, finished = gather(sink and [sink.output.done, sink.output.finished])[0]
        if finished:
            return
        with failing_together():
            work = load()

        own = islice(texts.table.rows(), done + jax.process_index(), None, jax.process_count())
        records = _in_order(work(map(texts.text, own)))
        if sink:
            sink.write(zip(records, sink.rows, strict=True))
            sink.finish()
        else:
            deque(records, maxlen=0)


def _in_order(own: Iterable[Record]) -> Iterator[Record]:
    rest = iter(own)
    while any(shares := gather(list(islice(rest, _RECORDS_PER_ROUND)))):
        yield from (record for turn in zip_longest(*shares) for record in turn if record is not None)
