import gzip
import io

import pytest

from paranet_jax import ParaNetError
from paranet_jax.files.lines import file_lines, read_lines

LINES = ["Café one.", "", "  Two\tparts\u2028here\x0c."]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("closed", [False, True])
def test_files_as_people_save_them_give_the_same_lines(encoding, newline, closed):
    content = (newline.join(LINES) + newline * closed).encode(encoding)
    assert list(read_lines(io.BytesIO(content), "file")) == LINES


@pytest.mark.parametrize(("encoding", "line"), [("cp1252", 2), ("utf-16", 1), ("utf-16-le", 1)])
def test_other_encodings_are_refused_with_the_line(encoding, line):
    with pytest.raises(ParaNetError, match=f"file, line {line} is not UTF-8"):
        list(read_lines(io.BytesIO("One.\nCafé.\n".encode(encoding)), "file"))


def test_a_gzipped_file_gives_its_lines_unless_it_is_cut_short(tmp_path):
    path, content = tmp_path / "any name", gzip.compress("\r\n".join(LINES).encode("utf-8-sig"))
    path.write_bytes(content)
    assert list(file_lines(path)) == LINES
    for size in range(2, len(content)):
        with pytest.raises(ParaNetError, match="gzip file that is cut short"):
            list(read_lines(io.BytesIO(content[:size]), "file"))
