"""A whole run: claim the folder, prepare the data, then train or go on training."""

import math
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

import jax

from paranet_jax.checkpoints.description import read_tokenizer
from paranet_jax.checkpoints.files import ModelFiles
from paranet_jax.checkpoints.trained import model_config_of
from paranet_jax.errors import ParaNetError, first_line
from paranet_jax.runtime.code_cache import keep_compiled_code
from paranet_jax.runtime.devices import is_out_of_memory, start_backend
from paranet_jax.runtime.hosts import failing_together, join_cluster, on_first_host
from paranet_jax.storage import locked
from paranet_jax.training.critic import Judging, prepare_marks
from paranet_jax.training.loop import Trainer
from paranet_jax.training.multiversion.arms import with_corpora
from paranet_jax.training.preparation import prepare
from paranet_jax.training.settings import Settings
from paranet_jax.training.start import describe_model, given_tokenizer, new_network
from paranet_jax.training.tasks import Translating
from paranet_jax.training.workdir import Workdir


def train(settings: Settings, workdir: Workdir, prepare_only: bool = False) -> bool:
    """False if a signal ended it early."""
    settings = with_corpora(settings)
    if not settings.trains_critic:
        settings.data.trained_directions()
    if not settings.model.init:
        new_network(settings.model, settings.vocabulary.size)
    if settings.hosts.enabled:
        join_cluster(settings.hosts)
    start_backend()
    jax.config.update("jax_enable_x64", False)  # It would change the random numbers, and the checkpoints' types.
    keep_compiled_code()
    with ExitStack() as stack:

        def set_up() -> None:
            workdir.path.mkdir(parents=True, exist_ok=True)
            stack.enter_context(locked(workdir.path / ".lock", str(workdir.path)))
            workdir.fetch(everything=True)
            workdir.claim(settings)
            _prepare(settings, workdir)
            workdir.publish_start()

        on_first_host(set_up)
        with failing_together():
            if jax.process_index() and not prepare_only:
                workdir.fetch(everything=False)
        return prepare_only or _run(settings, workdir, stack.enter_context(_stop_requests()))


def _prepare(settings: Settings, workdir: Workdir) -> None:
    if settings.trains_critic:
        prepare_marks(settings, workdir.data)
        return
    if not workdir.data.exists():
        prepare(settings, workdir.data, given_tokenizer(settings))
    if not workdir.has_learned():
        # Kept beside the tokenizer, so that resuming does not need `model.init`.
        model = describe_model(settings, given_tokenizer(settings) or read_tokenizer(ModelFiles(workdir.data)))
        (workdir.data / "config.json").write_text(model_config_of(model).as_json())


def _run(settings: Settings, workdir: Workdir, asked_to_stop: Callable[[], bool]) -> bool:
    if not workdir.data.exists():
        raise ParaNetError(f"Host {jax.process_index()} cannot see {workdir.data}; use a folder that all hosts share")
    task = (Judging if settings.trains_critic else Translating)(settings, workdir.data)
    trainer = Trainer(settings, workdir, task)
    progress = trainer.progress
    size = sum(map(math.prod, trainer.stepper.shapes.values()))
    where = " in an adapter" if settings.adapter.rank else ""
    products, devices = trainer.stepper.dtype, f"{jax.device_count()} × {jax.default_backend()}"
    _say(
        f"{task.name}, {size:,} parameters{where}, {products}, {devices}: "
        f"at step {progress.step} of {progress.last_step}"
    )
    if not settings.data.corpora("validation"):
        _say("data.validation names no corpus, so nothing is validated and the last weights are exported")
    try:
        finished = trainer.run(asked_to_stop)
    except (ParaNetError, OSError, jax.errors.JaxRuntimeError) as error:
        step = trainer.saver.last_step
        kept = "No checkpoint was saved yet" if step is None else f"The checkpoint of step {step} is kept"
        raise ParaNetError(f"{_explanation(error, workdir)}. {kept}") from error
    if finished:
        best = progress.step if progress.best is None else progress.best_step
        _say(f"Finished at step {progress.step}. {workdir.name}/model has the weights of step {best}")
    else:
        _say(f"Saved step {progress.step}. The same command goes on from there")
    return finished


def _explanation(error: Exception, workdir: Workdir) -> str:
    if isinstance(error, OSError):
        return f"Cannot write to {workdir.path} ({error.strerror or error}); free some disk space"
    if is_out_of_memory(error):
        return "A device is out of memory; raise accumulation, set recompute, or set layout to sharded"
    return first_line(error)


def _say(message: str) -> None:
    if jax.process_index() == 0:
        print(message, file=sys.stderr)


@contextmanager
def _stop_requests() -> Iterator[Callable[[], bool]]:
    """SIGTERM and a first Ctrl-C wait for the step to end. A second Ctrl-C does not."""
    received: list[int] = []

    def note(number: int, _frame: object) -> None:
        if number == signal.SIGINT and number in received:
            raise KeyboardInterrupt
        received.append(number)

    before = {number: signal.signal(number, note) for number in (signal.SIGTERM, signal.SIGINT)}
    try:
        yield lambda: bool(received)
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
