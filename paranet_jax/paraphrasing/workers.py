"""Paraphrasing on several cores. Each worker process does all the work on its texts but the models', which it asks for.

They are plain subprocesses, because `multiprocessing` would run the user's own script again in each.
"""

import atexit
import gc
import os
import pickle
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from threading import Event, Semaphore
from typing import IO, Any

from paranet_jax.errors import ParaNetError
from paranet_jax.runtime.devices import STREAMS, as_stream

Work = Callable[[Any, Sequence[str]], list[Any]]
"""From the models and some texts to a result for each. It must pickle."""

_idle: list["_Worker"] = []
"""Kept for the next call, since one takes seconds to start."""


class _Worker:
    def __init__(self) -> None:
        environment = os.environ | {
            "JAX_PLATFORMS": "cpu",
            "PYTHONPATH": os.pathsep.join(entry or "." for entry in sys.path),
        }
        command = [sys.executable, "-P", "-c", f"from {__name__} import _serve; _serve()"]
        self._process: Any = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment, start_new_session=True
        )
        self._work: Work | None = None

    def run(self, work: Work, texts: Sequence[str], answer: Callable[[str, tuple[Any, ...]], Any]) -> list[Any]:
        message: Any = None if work is self._work else work, texts
        self._work = work
        while True:
            try:
                _send(self._process.stdin, message)
                kind, content = pickle.load(self._process.stdout)
            except (EOFError, BrokenPipeError, pickle.UnpicklingError) as error:
                raise ParaNetError(
                    f"A worker process has died (status {self._process.wait()}); free some memory, "
                    "or set PARANET_WORKERS=0"
                ) from error
            if kind == "done":
                return content
            if kind == "failed":
                raise content
            message = answer(kind, content)

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def stop(self) -> None:
        self._process.kill()
        self._process.communicate()


def in_workers(work: Work, models: Any, blocks: Iterable[Sequence[str]], count: int) -> Iterator[Any]:
    """The results for each block of texts, in order. Only `STREAMS` of the workers have the device at a time."""
    device, abandoned = Semaphore(STREAMS), Event()

    def answer(name: str, arguments: tuple[Any, ...]) -> Any:
        with device, as_stream(abandoned):
            return getattr(models, name)(*arguments)

    def run(texts: Sequence[str]) -> list[Any]:
        worker = _free_worker()
        try:
            results = worker.run(work, texts, answer)
        except BaseException:
            worker.stop()
            raise
        _idle.append(worker)
        return results

    running: deque[Future[list[Any]]] = deque()
    threads = ThreadPoolExecutor(count)
    try:
        for block in blocks:
            running.append(threads.submit(run, block))
            if len(running) > count:
                yield from running.popleft().result()
        while running:
            yield from running.popleft().result()
    finally:
        abandoned.set()
        threads.shutdown(cancel_futures=True)


def _free_worker() -> _Worker:
    with suppress(IndexError):
        while not (worker := _idle.pop()).is_alive():
            worker.stop()
        return worker
    return _Worker()


@atexit.register
def _stop_idle() -> None:
    while _idle:
        _idle.pop().stop()


def _send(stream: IO[bytes], message: Any) -> None:
    stream.write(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))
    stream.flush()


class _Asking:
    """In a worker, this stands for the models."""

    def __init__(self, questions: IO[bytes], answers: IO[bytes]) -> None:
        self._questions, self._answers = questions, answers

    def __getattr__(self, name: str) -> Callable[..., Any]:
        return partial(self._ask, name)

    def _ask(self, name: str, *arguments: Any) -> Any:
        _send(self._questions, (name, arguments))
        return pickle.load(self._answers)


def _serve() -> None:
    incoming, outgoing, sys.stdout = sys.stdin.buffer, sys.stdout.buffer, sys.stderr
    work: Any = None
    gc.freeze()
    gc.disable()  # A block's many small objects would be scanned again and again.
    with suppress(EOFError, BrokenPipeError):  # The parent has gone.
        while True:
            new, texts = pickle.load(incoming)
            work = new or work
            try:
                _send(outgoing, ("done", work(_Asking(outgoing, incoming), texts)))
            except ParaNetError as error:
                _send(outgoing, ("failed", error))
            gc.collect()
