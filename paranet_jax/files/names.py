"""What a file's name says about it."""

from pathlib import PurePath

from paranet_jax.errors import ParaNetError

STANDARD_STREAM = ("", "-")

_FORMATS = {".txt": "text", ".csv": "csv", ".tsv": "tsv", ".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "jsonl"}
_UNSUPPORTED = (".xlsx", ".xls", ".ods", ".parquet", ".zip", ".bz2", ".xz", ".zst")


def is_gzip(name: str) -> bool:
    return name.lower().endswith(".gz")


def format_of(name: str, default: str) -> str:
    suffix = PurePath(name.lower().removesuffix(".gz")).suffix
    if suffix in _UNSUPPORTED:
        raise ParaNetError(f"{name}: {suffix} files are not supported; use .txt, .csv, .tsv or .jsonl, or their .gz")
    return _FORMATS.get(suffix, default)
