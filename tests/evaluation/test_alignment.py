import json

import pytest

from paranet_jax import ParaNet, ParaNetError
from paranet_jax.cli.main import main
from paranet_jax.evaluation.alignment import agreement, read_links
from tests import tiny

ROWS = "the cat 's dog\ta dog\t0-0 3-1\t1-1\nbig bird\tbird\t1-0\t\n"


def written(folder, content):
    (folder / "links.tsv").write_bytes(content.encode())
    return str(folder / "links.tsv")


def test_figures_count_tokens_and_match_hand_arithmetic(tmp_path):
    pairs = read_links(written(tmp_path, ROWS))
    # "'s" is two words, so the word numbered 4 is the token numbered 3.
    figures = agreement(pairs, [[(4, 1), (1, 1), (2, 0), (3, 0)], [(1, 0)]])
    assert {name: figure.mean for name, figure in figures.items()} == pytest.approx(
        {"Precision": 2 / 4, "Recall": 2 / 3, "F1": 4 / 7, "AER": 1 - 5 / 7}
    )


def test_a_file_as_people_save_it_reads_the_same(tmp_path):
    clean = [pair[:4] for pair in read_links(written(tmp_path, ROWS))]
    saved = "\ufeff" + ROWS.replace("\t\n", "\n").replace("\n", "\r\n\r\n")
    assert [pair[:4] for pair in read_links(written(tmp_path, saved))] == clean


@pytest.mark.parametrize("row", ["a\tb", "a\tb\t0-1", "a\tb\t0:0", "\tb\t", "a\tb\t0-0\t\tmore", "a,b,0-0"])
def test_a_faulty_line_is_named(tmp_path, row):
    with pytest.raises(ParaNetError, match="line 3"):
        read_links(written(tmp_path, f"{ROWS}{row}\n"))


def test_the_command_reads_a_folder_and_reports_three_ways_of_linking(config_file, tmp_path, capsys):
    written(tmp_path, ROWS + "the old dog\tthe old dog\t0-0 1-1 2-2\n")
    assert (
        main(["evaluate", "alignment", str(tmp_path), "--skip", "2", "--model", config_file, "--format", "json"]) == 0
    )
    (systems,) = json.loads(capsys.readouterr().out).values()
    assert list(systems) == ["Eq. 8", "The default, one to one", "With phrases"]
    assert systems["With phrases"]["F1"]["mean"] == systems["The default, one to one"]["F1"]["mean"] == 1
    assert main(["evaluate", "alignment", str(tmp_path), "--skip", "3"]) == 1 and "no pairs" in capsys.readouterr().err


def test_phrase_links_do_not_depend_on_the_order_and_a_blank_text_has_none(net):
    for a, b in zip(tiny.texts(4, 1), tiny.texts(4, 2), strict=True):
        assert net.align(a, b, phrases=True).links == sorted((i, j) for j, i in net.align(b, a, phrases=True).links)
    assert net.align("", "the cat", phrases=True).unaligned_b == [0, 1]


@pytest.mark.slow
@pytest.mark.pretrained
def test_a_phrase_is_linked_whole_and_a_word_with_no_counterpart_is_not():
    net, a, b = ParaNet.load(), "They did not put off the check-up", "They did not postpone the medical examination"
    assert net.align(a, b, phrases=True).links == [(0, 0), (1, 1), (2, 2), (3, 3), (4, 3), (5, 4), (6, 5), (6, 6)]
    assert all(len(set(side)) == len(side) for side in zip(*net.align(a, b).links, strict=True))
    assert net.align("She left yesterday.", "She left.", phrases=True).unaligned_a == [2]
