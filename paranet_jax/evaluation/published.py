"""The figures in Tables 2 to 5 of Mallinson et al. 2017."""

from collections.abc import Sequence

_COMBINATIONS = ("fr", "de", "cs", "de,fr", "cs,de", "cs,fr", "cs,de,fr")
_FITTED = {
    ("ppdb", "Spearman"): (0.700, 0.710, 0.713, 0.722, 0.731, 0.724, 0.735),
    ("pit", "F1"): (0.624, 0.620, 0.622, 0.622, 0.615, 0.634, 0.620),
    ("pit", "Pearson"): (0.569, 0.571, 0.569, 0.569, 0.570, 0.568, 0.568),
    ("sts", "Pearson"): (0.682, 0.678, 0.688, 0.684, 0.687, 0.690, 0.689),
}
OTHERS = {
    ("ppdb", "Spearman"): {"ParaNet's best Eq. 7, not fitted": 0.53, "PPDB, not fitted": 0.41, "PPDB 2.0": 0.713},
    ("pit", "F1"): {"ASOBEK": 0.674, "MITRE": 0.667},
    ("pit", "Pearson"): {"ASOBEK": 0.475, "MITRE": 0.619},
    ("sts", "Pearson"): {"Tokencos": 0.587, "DLS@CU": 0.801},
}


def stand_in(languages: Sequence[str]) -> str | None:
    """The one language that takes the place of Czech, if there is one."""
    others = [code for code in languages if code not in ("fr", "de")]
    return others[0] if len(others) == 1 and others != ["cs"] else None


def fitted_figure(task: str, metric: str, languages: Sequence[str], for_czech: str | None) -> float | None:
    key = ",".join(sorted("cs" if code == for_czech else code for code in languages))
    return dict(zip(_COMBINATIONS, _FITTED[task, metric], strict=True)).get(key)
