"""The memory that programs take, from their arrays' shapes alone. Nothing is fused, so it errs on the high side."""

import jax
from jax.extend.core import Var, jaxprs_in_params

# XLA makes no array for these, or writes over an operand that is not used again.
FREE = ("broadcast_in_dim", "reshape", "squeeze", "iota")
IN_PLACE = ("scatter", "scatter-add", "dynamic_update_slice")


def size(tree):
    return sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(tree))


def peak(jaxpr, owned):
    """The most bytes that are alive at once, among its results and the arguments in `owned`, which it may free."""
    last_use = {v: place for place, step in enumerate(jaxpr.eqns) for v in step.invars if isinstance(v, Var)}
    last_use |= {v: len(jaxpr.eqns) for v in jaxpr.outvars if isinstance(v, Var)}
    alive = {v: size(v.aval) for v in owned}
    most = sum(alive.values())
    for place, step in enumerate(jaxpr.eqns):
        ending = {v for v in step.invars if isinstance(v, Var) and last_use[v] == place and v in alive}
        freed, made = sum(alive[v] for v in ending), sum(size(v.aval) for v in step.outvars)
        during = max(made, freed) if step.primitive.name in FREE + IN_PLACE else made + freed
        if inner := list(jaxprs_in_params(step.params)):
            operands = step.invars[::-1]
            passed = [
                [w for v, w in zip(operands, j.invars[::-1], strict=False) if id(v) in map(id, ending)] for j in inner
            ]
            during = max(made, *map(peak, inner, passed))
        most = max(most, sum(alive.values()) - freed + during)
        alive = {v: held for v, held in alive.items() if v not in ending}
        alive |= {v: size(v.aval) for v in step.outvars if v in last_use}
    return most
