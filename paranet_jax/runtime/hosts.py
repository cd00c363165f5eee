"""The hosts of a `jax.distributed` launch."""

import ipaddress
import json
import os
import socket
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils

from paranet_jax.config import Hosts
from paranet_jax.errors import ParaNetError


def join_cluster(hosts: Hosts) -> None:
    jax.config.update("jax_enable_preemption_service", False)  # It would swallow SIGTERM.
    if not hosts.coordinator:
        try:
            jax.distributed.initialize(local_device_ids=slurm_gpus(os.environ))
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
            coordinator_bind_address=bind_address(hosts.coordinator),
        )


def slurm_gpus(environment: Mapping[str, str]) -> list[int] | None:
    """All of the node's, if this is its only task. JAX would give each task one."""
    tasks, nodes = (environment.get(f"SLURM_STEP_NUM_{name}") for name in ("TASKS", "NODES"))
    visible = environment.get("CUDA_VISIBLE_DEVICES")
    if not (tasks and tasks == nodes and visible) or "JAX_LOCAL_DEVICE_IDS" in environment:
        return None
    return list(range(len(visible.split(","))))


def bind_address(coordinator: str) -> str:
    """As it is called, unless by a name that means loopback only to itself, as Debian's own name for a host does."""
    host, _, port = coordinator.rpartition(":")
    if not (host and port.isdecimal() and len(port) <= 5 and 0 < int(port) < 2**16):
        raise ParaNetError(f"The coordinator {coordinator!r} needs a host and a port, such as node1:1234")
    with suppress(ValueError):
        ipaddress.ip_address(host.strip("[]"))
        return coordinator
    with suppress(OSError, UnicodeError):
        if host != "localhost" and ipaddress.ip_address(socket.gethostbyname(host)).is_loopback:
            return f"[::]:{port}"
    return coordinator


@contextmanager
def failing_together() -> Iterator[None]:
    """All hosts stop if one does, or the others would wait for it."""
    fault = None
    try:
        yield
    except (ParaNetError, OSError) as error:
        if jax.process_count() == 1:
            raise
        fault = f"host {jax.process_index()}: {error}"
    if faults := list(filter(None, gather(fault))):
        raise ParaNetError(faults[0])


def gather(value: Any) -> list[Any]:
    """Every host's value, in host order."""
    if jax.process_count() == 1:
        return [value]
    data = json.dumps(value).encode()
    longest = int(multihost_utils.process_allgather(np.int32(len(data))).max())
    # JSON ignores the spaces. Powers of two keep the compiled shapes few.
    padded = np.frombuffer(data.ljust(1 << longest.bit_length()), np.uint8)
    return [json.loads(row.tobytes()) for row in multihost_utils.process_allgather(padded)]


def on_first_host(job: Callable[[], None]) -> None:
    """The others wait, however long it takes: a single collective would time out."""
    if jax.process_count() == 1:
        return job()
    with failing_together(), ThreadPoolExecutor(1) as pool:
        running = pool.submit(job if jax.process_index() == 0 else lambda: None)
        while not all(gather(bool(wait([running], timeout=1).done))):
            pass
        running.result()
