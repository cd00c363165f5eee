"""Options that `paraphrase` and `translate` share."""

from argparse import ArgumentParser, Namespace

from paranet_jax.config import DTYPES, updated
from paranet_jax.errors import ParaNetError
from paranet_jax.job import FORMATS, Job, Sampling


def add_shared_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("texts", nargs="*", metavar="TEXT", help="with no TEXT and no -i, standard input is read")
    parser.add_argument("-i", "--input", metavar="FILE", help="UTF-8 text, one sentence a line")
    parser.add_argument("-o", "--output", metavar="FILE", help="default: standard output")
    parser.add_argument("--overwrite", action="store_true", default=None, help="replace an existing output file")
    parser.add_argument("--format", choices=FORMATS, help="default: text")
    parser.add_argument("--beam", type=int, metavar="W", help="beam width (default: 4)")
    parser.add_argument("--dtype", choices=DTYPES, help="default: auto, the fastest that suits the device")
    parser.add_argument("--batch-tokens", type=int, metavar="N", help="tokens x pivots x beams a device holds")
    group = parser.add_argument_group("sampling")
    group.add_argument("--sample", action="store_true", default=None, help="draw samples instead of searching")
    group.add_argument("--temperature", type=float, metavar="T", help="default: 1")
    group.add_argument("--top-p", type=float, metavar="P", help="default: 1")
    group.add_argument("--seed", type=int, help="default: 0")


def job_from(options: Namespace, defaults: Job) -> Job:
    given = {key: value for key, value in vars(options).items() if value is not None}
    sampling = {key: given[key] for key in vars(Sampling()) if key in given}
    job = updated(defaults, {key: given[key] for key in vars(defaults) if key in given} | {"sampling": sampling})
    if sampling and not job.sample:
        raise ParaNetError("--temperature, --top-p and --seed apply only to sampling; add --sample")
    if options.texts and options.input:
        raise ParaNetError("Both TEXT and -i were given; choose one")
    return job
