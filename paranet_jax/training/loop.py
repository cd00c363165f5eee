"""The one training loop."""

import math
import time
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack, closing

import jax
import numpy as np

from paranet_jax.errors import ParaNetError
from paranet_jax.runtime.hosts import failing_together, gather, on_first_host
from paranet_jax.training.batches import Batch
from paranet_jax.training.layout import DeviceLayout, to_host
from paranet_jax.training.metrics import Metrics
from paranet_jax.training.schedule import Schedule
from paranet_jax.training.settings import Settings
from paranet_jax.training.step import Stepper, Totals, all_finite
from paranet_jax.training.tasks import Task
from paranet_jax.training.validation import mean_loss
from paranet_jax.training.workdir import Saver, Workdir

_STEPS_IN_FLIGHT = 1
"""A step's loss is read while the next one runs, so an accelerator does not wait for the host."""
_STEPS_BETWEEN_POLLS = 10
"""Several hosts have to ask each other whether to stop."""


class Trainer:
    """Every host runs the same loop, and the first writes the records and the model."""

    def __init__(self, settings: Settings, workdir: Workdir, task: Task) -> None:
        self._settings, self._workdir, self._task = settings, workdir, task
        layout = DeviceLayout(settings.layout == "sharded")
        self._batches = task.batches("train", layout.share)
        self._held_out = task.batches("validation", layout.share) if settings.data.corpora("validation") else None
        self._schedule = Schedule(settings, self._batches.steps_per_epoch)
        self.stepper = Stepper(settings, task.objective, layout)
        self.saver = Saver(workdir.checkpoints, settings.checkpoint.keep)
        if self.saver.last_step is None:
            self._state = self.stepper.begin(task.first_weights())
            self.progress = self._schedule.begin()
        else:
            self._state, self.progress = self.saver.restore(self.stepper.template)
        self._in_flight: deque[tuple[int, Totals]] = deque()
        self._metrics: Metrics | None = None
        self._since, self._timed_tokens = time.perf_counter(), 0

    def run(self, asked_to_stop: Callable[[], bool]) -> bool:
        """Whether the run is finished. If not, it was asked to stop, and is saved."""
        progress, every = self.progress, self._settings.checkpoint.every
        with ExitStack() as stack:
            stack.callback(self.saver.wait)
            with failing_together():
                if jax.process_index() == 0:
                    self._metrics = stack.enter_context(closing(Metrics(self._workdir.path, progress)))
            batches = stack.enter_context(closing(self._batches.endless(progress.step)))
            if progress.step == 0 and self._settings.model.init and self._held_out:
                self._record_baseline()
            while progress.step < progress.last_step:
                self._step(next(batches))
                polls = jax.process_count() == 1 or progress.step % _STEPS_BETWEEN_POLLS == 0
                stopping = polls and any(gather(asked_to_stop()))
                if stopping or progress.step % every == 0 or progress.step == progress.last_step:
                    self._settle()
                    with failing_together():
                        if self._metrics:
                            self._workdir.publish_records()
                    self.saver.save(self._state, progress)
                if stopping:
                    break
        finished = progress.step == progress.last_step
        if finished and not gather(any(self._workdir.model.glob("*.json")))[0]:
            progress.best_step = progress.step
            self._export(to_host(self._state.weights))
        return finished

    def _step(self, batch: Batch) -> None:
        progress, schedule = self.progress, self._schedule
        rate = schedule.rate(progress)
        self._state, totals = self.stepper.update(self._state, batch, rate, progress.step >= progress.frozen_from)
        schedule.advance(progress)
        self._in_flight.append((progress.step, totals))
        self._collect(_STEPS_IN_FLIGHT)
        if self._metrics:
            self._metrics.tick(progress)
        validates = self._held_out is not None and schedule.validates(progress)
        if validates or progress.step % self._settings.log_every == 0 or progress.step == progress.last_step:
            self._record(rate, validates)

    def _collect(self, leave: int = 0) -> None:
        while len(self._in_flight) > leave:
            step, totals = self._in_flight.popleft()
            loss, tokens = float(totals.loss), int(totals.tokens)
            if not math.isfinite(loss):
                raise _diverged(f"The loss is not finite ({loss}) at step {step}")
            self.progress.loss_sum += loss
            self.progress.tokens += tokens
            self._timed_tokens += tokens

    def _settle(self) -> None:
        """Waits for the steps in flight and checks them, so that a diverged state is never saved or exported."""
        self._collect()
        if not all_finite(self._state):
            raise _diverged(f"The weights or their gradients are not finite after step {self.progress.step}")

    def _record(self, rate: float, validates: bool) -> None:
        self._collect()
        progress = self.progress
        values = {
            "loss": progress.loss_sum / progress.tokens,
            "epoch": progress.step / self._schedule.steps_per_epoch,
            "learning_rate": rate,
            "tokens_per_second": self._timed_tokens / (time.perf_counter() - self._since),
        }
        values |= self._validate() if validates else {}
        progress.loss_sum, progress.tokens = 0.0, 0
        self._write(values)

    def _record_baseline(self) -> None:
        """Where fine-tuning starts from. The loss is that of the first batch."""
        with closing(self._batches.endless(0)) as batches:
            totals = self.stepper.measure(self._state.weights, next(batches))
        self._write({"loss": float(totals.loss) / int(totals.tokens), "epoch": 0.0} | self._validate())

    def _write(self, values: dict[str, float]) -> None:
        with failing_together():
            if self._metrics:
                self._metrics.record(self.progress, values)
        self._since, self._timed_tokens = time.perf_counter(), 0

    def _validate(self) -> dict[str, float]:
        assert self._held_out is not None
        self._settle()
        loss = mean_loss(self.stepper, self._state.weights, self._held_out)
        if not math.isfinite(loss):
            raise _diverged(f"The validation loss is not finite ({loss}) after step {self.progress.step}")
        weights = to_host(self._state.weights)
        values = {"validation_loss": loss} | self._task.scores(weights)
        score = loss if self._settings.validation.metric == "loss" else -values["validation_bleu"]
        if self._schedule.judge(self.progress, score):
            self._export(weights)
        return values

    def _export(self, weights: dict[str, np.ndarray]) -> None:
        def export() -> None:
            self._task.export(self._workdir.model, weights)
            self._workdir.publish(self._workdir.model.name)

        on_first_host(export)


def _diverged(problem: str) -> ParaNetError:
    return ParaNetError(f"{problem}; start again in a new --workdir, with a lower optimiser.learning_rate")
