"""The file handling of `paranet paraphrase` around a stand-in for the models. It also runs as a script."""

import argparse
import os
import signal
import sys
from itertools import islice

from paranet_jax.cli.jobs import run_job
from paranet_jax.cli.main import reporting_errors
from paranet_jax.cli.options import add_shared_arguments, job_from
from paranet_jax.job import Job

WINDOW = 64


def record(text):
    outputs = [text.upper(), f"So {text}"] if any(map(str.isalpha, text)) else []
    paraphrases = [{"text": output, "score": 1 / rank} for rank, output in enumerate(outputs, 1)]
    return {"source": text, "paraphrases": paraphrases, "warnings": [] if outputs else ["no words"]}


def work(texts):
    rest = iter(texts)
    while window := list(islice(rest, WINDOW)):
        yield from map(record, window)


def stopping(count, stop):
    def stopped(texts):
        yield from islice(work(texts), count)
        stop()

    return stopped


def main(arguments, load=lambda: work, settings=None):
    parser = argparse.ArgumentParser()
    parser.add_argument("-n", type=int)
    add_shared_arguments(parser)
    options = parser.parse_args(list(map(str, arguments)))
    return reporting_errors(lambda: run_job(job_from(options, Job()), options.texts, load, settings))


if __name__ == "__main__":
    count = int(os.environ.get("KILL_AFTER", 0))
    chosen = stopping(count, lambda: os.kill(os.getpid(), signal.SIGKILL)) if count else work
    sys.exit(main(sys.argv[1:], lambda: chosen))
