"""The paraphrase job as an `ml_collections` launch, on one host or on the hosts of a `jax.distributed` cluster."""

import sys
from argparse import ArgumentParser
from contextlib import ExitStack
from itertools import chain, islice, zip_longest

from paranet_jax.cli.commands.paraphrase import begun_method, paraphrase_schema, paraphraser
from paranet_jax.cli.inputs import text_inputs
from paranet_jax.cli.main import reporting_errors
from paranet_jax.cli.options import read_config
from paranet_jax.cli.outputs import open_writer
from paranet_jax.cli.runner import run_job
from paranet_jax.config import Config
from paranet_jax.errors import ParaNetError
from paranet_jax.files.lines import STANDARD_STREAM
from paranet_jax.presets import resolve

_USAGE = "usage: python decode.py --config configs/default.py [--config.KEY=VALUE ...] [TEXT ...]"
_RECORDS_PER_ROUND = 1024


def main() -> int:
    if {"-h", "--help"} & set(sys.argv):
        print(f"{_USAGE}\n\nThe keys are listed in docs/reference/configuration.md.")
        return 0
    return reporting_errors(_launch)


def _launch() -> None:
    parser = ArgumentParser(usage=_USAGE, allow_abbrev=False, add_help=False)
    parser.add_argument("--config", "-config", nargs="?")
    options, arguments = parser.parse_known_args()
    if not options.config:
        raise ParaNetError(f"No config was given; {_USAGE}")
    settings, texts = read_config(options.config, arguments)
    config = resolve(settings)
    job = config.job
    if texts and (job.input or config.hosts.enabled):
        raise ParaNetError("TEXT cannot be given with job.input or on several hosts; choose one")
    if config.hosts.enabled:
        _run_on_hosts(config)
    else:
        run_job(job, text_inputs(job, texts), *paraphraser(config, {}, begun_method(job)), paraphrase_schema(job))


def _run_on_hosts(config: Config) -> None:
    """Every host reads the file and does every n-th row. The first collects the records and writes them."""
    import jax

    from paranet_jax.runtime.hosts import failing_together, gather, join_cluster

    if (job := config.job).input in STANDARD_STREAM:
        raise ParaNetError("Several hosts cannot share standard input; set job.input to a file that each can read")
    join_cluster(config.hosts)
    begun = gather(begun_method(job))[0]
    with ExitStack() as stack:
        with failing_together():
            load, settings = paraphraser(config, {}, begun)
            inputs, writer = text_inputs(job), None
            if inputs.digest is None:
                raise ParaNetError(f"{job.input} is not a regular file; set job.input to a file that each can read")
            rows = iter(inputs.table.rows())
            if jax.process_index() == 0:
                writer = stack.enter_context(open_writer(job, inputs, rows, settings, paraphrase_schema(job)))
        if len(set(gather(inputs.digest))) > 1:
            raise ParaNetError(f"{job.input} differs between hosts; give each the same file")
        done, finished = gather(writer and [writer.done, writer.finished])[0]
        if finished:
            return
        with failing_together():
            work = load()

        share = islice(inputs.table.rows(), done + jax.process_index(), None, jax.process_count())
        records = iter(work(map(inputs.text, share)))
        while any(by_host := gather(list(islice(records, _RECORDS_PER_ROUND)))):
            for record in filter(None, chain(*zip_longest(*by_host))):
                if writer:
                    writer.write(next(rows), record)
        if writer:
            writer.finish()
