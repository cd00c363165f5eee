"""Dividing one file between the hosts of a `jax.distributed` launch."""

import json
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from itertools import islice, zip_longest
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils

from paranet_jax.cli.jobs import Work
from paranet_jax.cli.records import Record
from paranet_jax.cli.sink import open_sink
from paranet_jax.cli.texts import Texts
from paranet_jax.errors import ParaNetError
from paranet_jax.files.names import STANDARD_STREAM
from paranet_jax.job import Hosts, Job

_RECORDS_PER_ROUND = 1024


def join_cluster(hosts: Hosts) -> None:
    if not hosts.coordinator:
        try:
            jax.distributed.initialize()
        except ValueError as error:
            raise ParaNetError("JAX found no cluster; set hosts.coordinator, hosts.count and hosts.index") from error
    elif not 0 <= hosts.index < hosts.count:
        raise ParaNetError(f"hosts.index must be from 0 to {hosts.count - 1}, not {hosts.index}")
    else:
        jax.distributed.initialize(
            hosts.coordinator,
            hosts.count,
            hosts.index,
            cluster_detection_method="deactivate",
            coordinator_bind_address=hosts.coordinator,
        )


def run_on_hosts(job: Job, hosts: Hosts, load: Callable[[], Work], settings: Mapping[str, Any]) -> None:
    """Every host reads the file and does every n-th row. The first collects the records and writes them."""
    if job.input in STANDARD_STREAM:
        raise ParaNetError("Several hosts cannot share standard input; set job.input to a file that each can read")
    join_cluster(hosts)
    first = jax.process_index() == 0

    with ExitStack() as stack:
        with _failing_together():
            texts = Texts(job, ())
            if texts.digest is None:
                raise ParaNetError(f"{job.input} is not a regular file; set job.input to a file that each can read")
            sink = stack.enter_context(open_sink(job, texts, settings)) if first else None
        if len(set(_gather(texts.digest))) > 1:
            raise ParaNetError(f"{job.input} differs between hosts; give each the same file")
        done, finished = _gather(sink and [sink.output.done, sink.output.finished])[0]
        if finished:
            return
        with _failing_together():
            work = load()

        own = islice(texts.table.rows(), done + jax.process_index(), None, jax.process_count())
        records = _in_order(work(map(texts.text, own)))
        if sink:
            sink.write(zip(records, sink.rows, strict=True))
            sink.finish()
        else:
            deque(records, maxlen=0)


@contextmanager
def _failing_together() -> Iterator[None]:
    """All hosts stop if one does, or the others would wait for it."""
    fault = None
    try:
        yield
    except (ParaNetError, OSError) as error:
        fault = f"host {jax.process_index()}: {error}"
    if faults := list(filter(None, _gather(fault))):
        raise ParaNetError(faults[0])


def _in_order(own: Iterable[Record]) -> Iterator[Record]:
    rest = iter(own)
    while any(shares := _gather(list(islice(rest, _RECORDS_PER_ROUND)))):
        yield from (record for turn in zip_longest(*shares) for record in turn if record is not None)


def _gather(value: Any) -> list[Any]:
    """Every host's value, in host order."""
    data = json.dumps(value).encode()
    longest = int(multihost_utils.process_allgather(np.int32(len(data))).max())
    # JSON ignores the spaces. Powers of two keep the compiled shapes few.
    padded = np.frombuffer(data.ljust(1 << longest.bit_length()), np.uint8)
    return [json.loads(row.tobytes()) for row in multihost_utils.process_allgather(padded)]
