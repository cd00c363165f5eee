"""A run's records: metrics.jsonl, TensorBoard's events and the terminal."""

import json
import sys
import time
from pathlib import Path

from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto.event_pb2 import Event, SessionLog
from tensorboardX.summary import scalar
from tqdm import tqdm

from paranet_jax.training.schedule import Progress

_QUIET_SECONDS = 60
"""With no terminal, a line takes the bar's place this often."""


class Metrics:
    """On resuming, records from after the checkpoint are removed, because those steps are run again."""

    def __init__(self, workdir: Path, progress: Progress) -> None:
        self._file = (workdir / "metrics.jsonl").open("ab", buffering=0)
        self._file.truncate(min(progress.metrics_bytes, self._file.tell()))
        (workdir / "tensorboard").mkdir(exist_ok=True)
        self._events = EventsWriter(str(workdir / "tensorboard" / "events"))
        start = Event(step=progress.step and progress.step + 1, session_log=SessionLog(status=SessionLog.START))
        self._events.write_event(start)
        self._bar = tqdm(total=progress.last_step, initial=progress.step, unit="step", disable=None, leave=False)
        self._last_line = -float(_QUIET_SECONDS)

    def tick(self, progress: Progress) -> None:
        self._bar.total = progress.last_step
        self._bar.update()

    def record(self, progress: Progress, values: dict[str, float]) -> None:
        line = json.dumps({"step": progress.step} | values).encode() + b"\n"
        while line:
            line = line[self._file.write(line) :]
        progress.metrics_bytes = self._file.tell()
        for name, value in values.items():
            self._events.write_event(Event(wall_time=time.time(), step=progress.step, summary=scalar(name, value)))
        self._events.flush()

        self._bar.set_postfix_str(f"loss {values['loss']:.3f}", refresh=False)
        if "validation_loss" in values or (self._bar.disable and time.monotonic() > self._last_line + _QUIET_SECONDS):
            self._last_line = time.monotonic()
            names = ("epoch", "loss", "validation_loss", "validation_bleu")
            shown = ", ".join(f"{name.replace('_', ' ')} {values[name]:.2f}" for name in names if name in values)
            tqdm.write(f"Step {progress.step} of {progress.last_step}: {shown}", sys.stderr)

    def close(self) -> None:
        self._bar.close()
        self._file.close()
        self._events.close()


def validation_curve(workdir: Path, metric: str) -> list[tuple[int, float]]:
    """The step and the figure of each validation."""
    records = map(json.loads, (workdir / "metrics.jsonl").read_text().splitlines())
    return [(record["step"], record[key]) for record in records if (key := f"validation_{metric}") in record]


def best_step(workdir: Path, metric: str) -> int:
    """The step with the best validation score. The run must have been validated."""
    return (min if metric == "loss" else max)(validation_curve(workdir, metric), key=lambda point: point[1])[0]
