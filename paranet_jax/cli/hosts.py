"""Dividing one file between the hosts of a `jax.distributed` launch."""

import json
import zlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import islice, zip_longest
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils

from paranet_jax.cli.jobs import Work, check_output, open_input, write
from paranet_jax.cli.records import Record
from paranet_jax.errors import ParaNetError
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


def run_on_hosts(job: Job, hosts: Hosts, load: Callable[[], Work]) -> None:
    """Every host reads the file and does every n-th line. The first collects the records and writes them."""
    if job.input in ("", "-"):
        raise ParaNetError("Several hosts cannot share standard input; set job.input to a file that each can read")
    join_cluster(hosts)
    first = jax.process_index() == 0

    fault = None
    try:
        texts = open_input(job, ())
        if first:
            check_output(job)
        work = load()
        contents = zlib.crc32(b"")
        for text in texts:
            contents = zlib.crc32(f"{text}\n".encode(), contents)
    except (ParaNetError, OSError) as error:
        fault, contents = f"host {jax.process_index()}: {error}", 0
    # All hosts stop together, or the others would wait for the one that failed.
    reports = _gather([fault, contents])
    if faults := [fault for fault, _ in reports if fault]:
        raise ParaNetError(faults[0])
    if any(report != reports[0] for report in reports):
        raise ParaNetError(f"{job.input} differs between hosts; give each the same file")

    records = _in_order(work(islice(texts, jax.process_index(), None, jax.process_count())))
    if first:
        write(job, records, for_reading=False)
    else:
        deque(records, maxlen=0)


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
