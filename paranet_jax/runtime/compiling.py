"""Compiling functions for a mesh, and keeping the results for later runs.

JAX's own cache keeps machine code, but finds it only after tracing the function again, which takes
longer than a short job. So traced programs are kept too, under a key that covers the code that was traced.
"""

from collections.abc import Callable, Hashable, Sequence
from functools import cache
from threading import Lock
from typing import Any

import flax
import jax
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from paranet_jax.errors import announce
from paranet_jax.kernels.library import TARGETS
from paranet_jax.models.platforms import platform
from paranet_jax.runtime.allocator import release_free_memory
from paranet_jax.runtime.devices import ROWS, PlacedModel, compiler_options, stop_if_abandoned, working_on
from paranet_jax.storage import kept, source_digest

LARGE_MODEL = 2**25
"""In bytes. A smaller one is prepared too quickly to be worth a message, or a copy on disk."""
_TRACING = Lock()
_KERNEL_CALLS = [jax.export.DisabledSafetyCheck.custom_call(target) for target in TARGETS]


class Program:
    """`function(models, *static, *rows)`, run by each device on its own share of the rows.

    Call it with `(placed models, *rows)`. Devices exchange nothing, so each leaves a loop when its own
    sentences are done. With `donate`, the first of the rows is updated in place.
    """

    def __init__(self, function: Callable[..., Any], mesh: Mesh, *static: Hashable, donate: bool = False) -> None:
        self._function, self._mesh, self._static = function, mesh, static
        self._rows = NamedSharding(mesh, ROWS)
        self._just_compiled = False

        def program(models: Sequence[PlacedModel], *rows: Any) -> Any:
            self._just_compiled = True
            return self.traced(models, rows, _export_platform(mesh)).call(*jax.tree.leaves((models, rows)))

        program.__name__ = function.__name__
        self._jitted = jax.jit(
            program,
            out_shardings=self._rows,
            donate_argnums=(1,) if donate else (),
            compiler_options=compiler_options(mesh),
        )

    def __call__(self, models: Sequence[PlacedModel], *rows: Any) -> Any:
        stop_if_abandoned()
        with jax.enable_x64(False):  # The user's program may have turned it on.
            result = self._jitted(models, *rows)
        if self._just_compiled:
            self._just_compiled = False
            release_free_memory()
        return result

    def traced(self, models: Sequence[PlacedModel], rows: tuple[Any, ...], target: str) -> jax.export.Exported:
        """Lowered for `target`, such as "cuda". It takes the leaves of the arguments, and only their shapes count."""

        def described(tree: Any, sharding: NamedSharding) -> Any:
            return jax.tree.map(lambda leaf: jax.ShapeDtypeStruct(leaf.shape, leaf.dtype, sharding=sharding), tree)

        whole = NamedSharding(self._mesh, PartitionSpec())
        leaves, layout = jax.tree.flatten((described(models, whole), described(rows, self._rows)))

        def local(models: Sequence[PlacedModel], rows: tuple[Any, ...]) -> Any:
            return self._function([model() for model in models], *self._static, *rows)

        def flat(*leaves: jax.Array) -> Any:
            if sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(models)) >= LARGE_MODEL:
                announce("compiling for inputs of these sizes")
            sharded = jax.shard_map(
                local, mesh=self._mesh, in_specs=(whole.spec, ROWS), out_specs=ROWS, check_vma=False
            )
            return sharded(*jax.tree.unflatten(layout, leaves))

        shapes = [(leaf.shape, leaf.dtype.name) for leaf in leaves]
        export = jax.export.export(jax.jit(flat), platforms=[target], disabled_checks=_KERNEL_CALLS)
        with _TRACING, working_on(self._mesh):
            key = (_environment(), platform(), target, self._function.__name__, self._static, self._mesh.size)
            return _kept(repr((*key, layout, shapes)), lambda: export(*leaves))


compiled = cache(Program)


def _export_platform(mesh: Mesh) -> str:
    """A device says only "gpu", where lowering needs its maker's toolkit."""
    device = mesh.local_devices[0]
    return (
        device.platform if device.platform != "gpu" else "rocm" if "rocm" in device.client.platform_version else "cuda"
    )


def _kept(key: str, trace: Callable[[], jax.export.Exported]) -> jax.export.Exported:
    if not jax.config.values["jax_enable_compilation_cache"]:
        return trace()
    _register_named_tuples()
    return jax.export.deserialize(bytearray(kept("traced", key, lambda: bytes(trace().serialize()))))


@cache
def _environment() -> tuple[Any, ...]:
    """All that a trace depends on besides its arguments."""
    source = source_digest("kernels", "models", "runtime", "search")
    options = ("jax_default_matmul_precision", "jax_default_prng_impl", "jax_threefry_partitionable")
    settings = [jax.config.values.get(name) for name in options]
    return source, jax.__version__, flax.__version__, settings


@cache
def _register_named_tuples() -> None:
    for kind in tuple.__subclasses__():
        if kind.__module__.startswith(("paranet_jax.models", "paranet_jax.search")):
            jax.export.register_namedtuple_serialization(kind, serialized_name=f"{kind.__module__}.{kind.__name__}")
