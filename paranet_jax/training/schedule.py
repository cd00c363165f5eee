"""What the host decides as a run goes on: the learning rate, the phases, and when to stop."""

import math
from dataclasses import dataclass

from paranet_jax.training.settings import Settings

_LONGEST_WARMUP_DIVISOR = 5
"""Warm-up takes at most a fifth of a run, or a short run would end before its rate had risen."""


@dataclass
class Progress:
    """Saved with each checkpoint. `step` also fixes the next batch and its dropout."""

    last_step: int
    frozen_from: int
    """From this many steps on, the embeddings are frozen."""
    step: int = 0
    decayed: float = 1.0
    best: float | None = None
    """The lowest loss, or minus the highest BLEU."""
    best_step: int = 0
    stalls: int = 0
    loss_sum: float = 0.0
    tokens: int = 0
    """This and `loss_sum` count from the last record of metrics."""
    metrics_bytes: int = 0


class Schedule:
    def __init__(self, settings: Settings, steps_per_epoch: float) -> None:
        self._optimiser, self._validation = settings.optimiser, settings.validation
        self.steps_per_epoch = steps_per_epoch
        self._steps = min(filter(None, (settings.steps, math.ceil(settings.epochs * steps_per_epoch))))
        self._frozen_steps = int(self._steps * self._optimiser.frozen_share)

    def begin(self) -> Progress:
        return Progress(self._steps, self._steps - self._frozen_steps)

    def rate(self, progress: Progress) -> float:
        """For the step after `progress.step`."""
        step, warmup = progress.step + 1, max(1, min(self._optimiser.warmup, self._steps // _LONGEST_WARMUP_DIVISOR))
        after_warmup = {
            "constant": 1.0,
            "linear": (self._steps + 1 - step) / max(1, self._steps + 1 - warmup),
            "inverse-sqrt": math.sqrt(warmup / step),
        }[self._optimiser.schedule]
        return self._optimiser.learning_rate * progress.decayed * (step / warmup if step < warmup else after_warmup)

    def ends_epoch(self, step: int) -> bool:
        return int(step / self.steps_per_epoch) > int((step - 1) / self.steps_per_epoch)

    def validates(self, progress: Progress) -> bool:
        every, step = self._validation.every, progress.step
        return step == progress.last_step or (step % every == 0 if every else self.ends_epoch(step))

    def judge(self, progress: Progress, score: float) -> bool:
        """Take in a validation score, of which lower is better. Whether it is the best yet."""
        if progress.best is None or score < progress.best:
            progress.best, progress.best_step, progress.stalls = score, progress.step, 0
            return True
        progress.stalls += 1
        if not self._is_late(progress):
            progress.decayed *= self._optimiser.decay
        if progress.stalls == self._validation.patience and progress.step < progress.frozen_from:
            progress.frozen_from, progress.last_step = progress.step, progress.step + self._frozen_steps
        return False

    def advance(self, progress: Progress) -> None:
        progress.step += 1
        if self._is_late(progress) and self.ends_epoch(progress.step):
            progress.decayed *= self._optimiser.decay

    def _is_late(self, progress: Progress) -> bool:
        """From then on the rate decays after every epoch, whatever validation says."""
        return 0 < self._optimiser.decay_after_epoch <= progress.step / self.steps_per_epoch
