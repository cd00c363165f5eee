"""Link the words of pairs that people have aligned."""

import json
from argparse import ArgumentParser, Namespace

import paranet_jax
from paranet_jax.cli.options import add_encoding_argument, add_model_arguments, model_overrides, require_counts
from paranet_jax.errors import ParaNetError
from paranet_jax.remote import local


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="+", metavar="FILE", help="or a folder; each line has two texts, sure links and possible links")
    add("--skip", type=int, metavar="N", help="leave out each file's first N pairs")
    add("--pairs", type=int, metavar="N", help="then take only the next N (default: all)")
    add("--format", choices=("text", "json"), default="text", help="text is Markdown")
    add_encoding_argument(add)
    add_model_arguments(parser)


def run(options: Namespace) -> None:
    from paranet_jax.evaluation import alignment
    from paranet_jax.evaluation.reports import as_json, markdown

    require_counts(options, "skip pairs")
    names = [str(path) for name in options.files for path in sorted(local(name).glob("*.tsv*")) or [name]]
    files = {name: alignment.read_links(name, options.encoding)[options.skip :][: options.pairs] for name in names}
    if empty := [name for name, pairs in files.items() if not pairs]:
        raise ParaNetError(f"{empty[0]} has no pairs to test; check it, and --skip")
    net = paranet_jax.ParaNet.load(options.model or "default", **model_overrides(options))
    report = {
        name: alignment.compared(pairs, alignment.evidence_of(net.routes, pairs)) for name, pairs in files.items()
    }
    if options.format == "json":
        print(json.dumps(as_json(report)))
        return
    rows = [
        [local(name).name, str(len(files[name])), system, *figures.values()]
        for name, systems in report.items()
        for system, figures in systems.items()
    ]
    print(markdown(["File", "Pairs", "Links", "Precision", "Recall", "F1", "AER"], rows).removesuffix("\n"), end="")
