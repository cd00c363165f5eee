"""Reading the evaluation data, which users fetch themselves."""

from pathlib import Path

from paranet_jax.files.lines import file_lines


def sample_lines(path: Path, count: int) -> list[str]:
    """Evenly spaced lines, so that line-aligned files stay aligned and many documents are covered."""
    lines = list(file_lines(path))
    if len(lines) < count:
        raise SystemExit(f"{path} has {len(lines)} lines, but {count} are needed")
    return [lines[i * len(lines) // count] for i in range(count)]


def ntrex(folder: Path, language: str, count: int) -> list[str]:
    name = {"en": "src.eng", "fr": "ref.fra"}[language]
    paths = sorted(folder.glob(f"newstest2019-{name}.txt*"))
    if not paths:
        raise SystemExit(f"{folder} has no newstest2019-{name}.txt; see docs/explanation/performance.md")
    return sample_lines(paths[0], count)
