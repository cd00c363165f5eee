"""The kind of device that a model is being traced for, which need not be JAX's default."""

import jax

traced_for = jax.make_user_context("")
"""As `with traced_for("tpu")`. JAX's caches of traces tell its values apart."""


def platform() -> str:
    """One of "cpu", "gpu" and "tpu"."""
    return traced_for.value or jax.default_backend()
