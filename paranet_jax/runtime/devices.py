"""Where models run: the mesh, the number type, the batch budget and the streams."""

import logging
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache
from queue import SimpleQueue
from threading import Event, local
from typing import Any, NamedTuple

import jax
import numpy as np
from flax import nnx
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from paranet_jax.config import DTYPES
from paranet_jax.errors import ParaNetError
from paranet_jax.kernels import library
from paranet_jax.models.deberta import Deberta
from paranet_jax.models.platforms import traced_for
from paranet_jax.models.protocol import Model
from paranet_jax.runtime.windows import Item
from paranet_jax.storage import digest

ROWS = PartitionSpec("sentences")
STREAMS = 2
"""Much of a step does not spread over a CPU's cores, and an accelerator would idle while Python prepares its work."""
_thread = local()
_started_in = set[int]()
_CPU_BATCH_TOKENS = 40_960
_ACCELERATOR_BATCH_TOKENS = 524_288
_FEWEST_BATCH_TOKENS = 64
_WORKERS_PER_DEVICE = 4


class DeviceKind(NamedTuple):
    """All that this package asks about a device."""

    platform: str
    memory: int
    """In bytes. On a CPU, what a run may take."""
    has_bfloat16: bool = True


def kind_of(mesh: Mesh) -> DeviceKind:
    return _described(mesh.local_devices[0])


@cache
def _described(device: jax.Device) -> DeviceKind:
    if device.platform == "cpu":
        return DeviceKind("cpu", 5 * 2**30)
    memory = (device.memory_stats() or {}).get("bytes_limit", 16 * 2**30)
    # NVIDIA's GPUs before the A100 only emulate bfloat16, and T5 overflows their float16.
    return DeviceKind(
        device.platform, memory, not re.fullmatch(r"[1-7]\.\d", getattr(device, "compute_capability", ""))
    )


def spare_cores(mesh: Mesh) -> int:
    """How many processes may prepare work for these devices. Beside a CPU's models there is no room for any."""
    if (given := os.environ.get("PARANET_WORKERS")) is not None:
        if not given.isdecimal():
            raise ParaNetError(f"PARANET_WORKERS must be a whole number, not {given!r}")
        return int(given)
    cores = min(library.cpu_cores(), _WORKERS_PER_DEVICE * len(mesh.local_devices))
    return cores if kind_of(mesh).platform != "cpu" and cores > 1 else 0


@contextmanager
def working_on(mesh: Mesh) -> Iterator[None]:
    """Arrays are made on its devices, and models are traced for them."""
    with jax.default_device(mesh.local_devices[0]), traced_for(kind_of(mesh).platform):
        yield


@dataclass(frozen=True)
class Blueprint:
    """Models of one class and config, with adapters on the same layers, share compiled code."""

    description: str
    assemble: Callable[[Sequence[jax.Array]], Any] = field(compare=False, repr=False)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class PlacedModel:
    """Weights on devices, which become the model when called. Cheaper to pass to `jit` than a module."""

    weights: list[jax.Array]
    blueprint: Blueprint = field(metadata={"static": True})
    native: bool = field(metadata={"static": True})

    def __call__(self) -> Model:
        return self.blueprint.assemble(self.weights)


@dataclass(frozen=True)
class Hardware:
    mesh: Mesh
    batch_tokens: int
    """How many tokens × pivots × beams one device works on at a time."""
    is_accelerator: bool = False

    @classmethod
    def of(cls, mesh: Mesh, batch_tokens: int | None, bytes_per_token: int = 1) -> "Hardware":
        """By default, as many tokens as fill a quarter of the device's memory, or keep it busy."""
        kind = kind_of(mesh)
        enough = _CPU_BATCH_TOKENS if kind.platform == "cpu" else _ACCELERATOR_BATCH_TOKENS
        return cls(
            mesh, batch_tokens or max(1, min(enough, kind.memory // 4 // bytes_per_token)), kind.platform != "cpu"
        )

    def halved(self) -> "Hardware":
        if self.batch_tokens < 2 * _FEWEST_BATCH_TOKENS:
            raise ParaNetError("The device has too little memory for one text; free some, or choose a smaller model")
        return replace(self, batch_tokens=self.batch_tokens // 2)

    @property
    def streams(self) -> int:
        """How many jobs to run side by side. Work that is already one of them is not divided again."""
        return 1 if hasattr(_thread, "abandoned") else STREAMS

    @property
    def stream_tokens(self) -> int:
        return self.batch_tokens // STREAMS

    def window(self, rows_per_line: int) -> int:
        """How many lines to sort and work through at a time: enough to refill every slot many times."""
        return self.mesh.size * max(16, min(self.batch_tokens // (4 * rows_per_line), 65_536))


def is_out_of_memory(error: BaseException) -> bool:
    """JAX raises a plain `ValueError` for some failed allocations."""
    return "RESOURCE_EXHAUSTED" in str(error) and not isinstance(error, ParaNetError)


def make_mesh(devices: Sequence[jax.Device] | None = None) -> Mesh:
    """Sentences are divided between this host's devices, and each device holds all weights."""
    chosen = np.array(jax.local_devices() if devices is None else devices)
    if chosen.ndim != 1 or not chosen.size or not all(isinstance(device, jax.Device) for device in chosen):
        raise ParaNetError(f"devices is {devices!r:.60}; give a list of JAX's, such as jax.local_devices()[:1]")
    return Mesh(chosen, ("sentences",))


def start_backend() -> None:
    """Call it before JAX is first used."""
    refuse_forked()
    if (cores := library.cpu_cores()) < (os.cpu_count() or 1) and "NPROC" not in os.environ:
        os.environ.setdefault("PJRT_NPROC", str(cores))  # XLA's threads follow the affinity, but no quota.
    _started_in.add(os.getpid())


def refuse_forked() -> None:
    """JAX's threads do not survive a fork, so a call would wait for them for ever."""
    if _started_in and os.getpid() not in _started_in:
        raise ParaNetError(
            "Models cannot run in a process that was forked after one was loaded; start workers with 'spawn', "
            "as in multiprocessing.get_context('spawn'), and load the model in each"
        )


def compiler_options(mesh: Mesh) -> dict[str, Any]:
    if kind_of(mesh).platform != "cpu":
        return {}
    options: dict[str, Any] = {"xla_cpu_prefer_vector_width": 512}
    if library.cpu_cores() <= STREAMS:
        # The streams fill the cores, so handing pieces of an operation to other threads only adds waiting.
        options["xla_disable_hlo_passes"] = "cpu-parallel-task-assigner"
    return options


def choose_dtype(dtype: str, mesh: Mesh) -> str:
    if dtype not in DTYPES:
        raise ParaNetError(f"Unknown dtype {dtype!r}; choose from {', '.join(DTYPES)}")
    if (kind := kind_of(mesh)).platform != "cpu":
        if dtype == "int8":
            raise ParaNetError("int8 runs only on a CPU; use bfloat16 on this device")
        return dtype if dtype != "auto" else "bfloat16" if kind.has_bfloat16 else "float32"
    if dtype == "int8":
        library.load()
    return _fastest_cpu_dtype() if dtype == "auto" else dtype


@cache
def _fastest_cpu_dtype() -> str:
    if not library.instruction_set():
        return "float32"
    try:
        library.load()
    except ParaNetError as error:
        logging.getLogger("paranet_jax").warning(f"Running in float32, which is slower: {error}")
        return "float32"
    return "int8"


def cache_bytes_per_token(placed: PlacedModel, mesh: Mesh) -> int:
    def token_cache(placed: PlacedModel) -> Any:
        model = placed()
        return model.new_cache(model.blank_cross_cache(1), 1, 1)

    with working_on(mesh):
        return sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(jax.eval_shape(token_cache, placed)))


def taken_apart(model: Model | Deberta) -> tuple[list[jax.Array], Blueprint]:
    structure, state = nnx.split(model)
    leaves, layout = jax.tree.flatten(state)
    names = digest(repr([path for path, _ in nnx.to_flat_state(state)]).encode())
    description = f"{type(model).__name__}({model.config!r}) {names}"
    return leaves, Blueprint(description, lambda weights: nnx.merge(structure, jax.tree.unflatten(layout, weights)))


def place(model: Model | Deberta, mesh: Mesh) -> PlacedModel:
    leaves, blueprint = taken_apart(model)
    return PlacedModel(jax.device_put(leaves, NamedSharding(mesh, PartitionSpec())), blueprint, model.native)


def stop_if_abandoned() -> None:
    """Ends a stream whose results nobody waits for, as after Ctrl-C or another stream's error."""
    if hasattr(_thread, "abandoned") and _thread.abandoned.is_set():
        raise CancelledError


@contextmanager
def as_stream(abandoned: Event) -> Iterator[None]:
    """This thread is one of several that share the device, from now on."""
    _thread.abandoned = abandoned
    with library.sharing_threads(1):
        yield


def side_by_side(jobs: Sequence[Iterable[Item]]) -> Iterator[Item]:
    """The items of all jobs, as they come. Each has a thread, so one's serial steps overlap another's products."""
    if len(jobs) == 1:
        yield from jobs[0]
        return
    items: SimpleQueue[Any] = SimpleQueue()
    abandoned = Event()

    def drain(job: Iterable[Item]) -> None:
        with as_stream(abandoned):
            for item in job:
                stop_if_abandoned()
                items.put(item)

    with ThreadPoolExecutor(max(1, len(jobs))) as threads:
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
