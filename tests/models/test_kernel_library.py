"""Building and keeping the kernels. A script stands in for the compiler, and hands over a library that is built."""

import errno
import subprocess
from pathlib import Path

import pytest

from paranet_jax import ParaNetError
from paranet_jax.kernels import building, library
from paranet_jax.runtime import devices
from tests import tiny

pytestmark = tiny.needs_int8


@pytest.fixture
def compiler(tmp_path, monkeypatch):
    """Takes shell code to run before the library is handed over. Gives the file that logs each build."""
    built, script, log = library.load()._name, tmp_path / "c++", tmp_path / "builds"
    (tmp_path / "kernels").mkdir()
    monkeypatch.setattr(library, "cache_folder", lambda name: tmp_path / name)
    monkeypatch.setattr(library, "_prebuilt", lambda _: None)
    monkeypatch.setenv("CXX", str(script))
    monkeypatch.delenv("PARANET_KERNELS", raising=False)

    def behaving(code=""):
        lines = ["#!/bin/sh", code, 'case "$*" in *-print-file-name*) exit;; esac', "for last; do :; done"]
        script.write_text("\n".join([*lines, f'echo "$*" >> {log}', f'cp "{built}" "$last"\n']))
        script.chmod(0o755)
        return log

    return behaving


@pytest.mark.parametrize("size", [0, 5000, -100])
def test_a_library_that_was_cut_is_built_again(compiler, tmp_path, size):
    log = compiler()
    path = Path(library._fastest_library()._name)
    whole = path.read_bytes()
    path.unlink()  # This process has mapped the first one.
    path.write_bytes(whole[:size])
    for _ in range(2):
        assert Path(library._fastest_library()._name).read_bytes() == whole
    assert len(log.read_text().splitlines()) == 2


def test_a_compiler_that_lacks_the_newest_instructions_builds_older_ones(compiler, monkeypatch):
    monkeypatch.setattr(building, "runnable", lambda: ["amx", "vnni", "avx2"])
    compiler("""case "$*" in *-mamx*) echo "c++: error: unrecognized option '-mamx-tile'" >&2; exit 1;; esac""")
    assert Path(library._fastest_library()._name).name.startswith("vnni")


@pytest.mark.parametrize(
    ("report", "message"),
    [
        ("In file included from a.h:\\\\na.h:3: error: no member named x", "could not build .*no member named x"),
        ("ld: final link failed: No space left on device", "No space left.*free some space"),
    ],
)
def test_a_failed_build_gives_its_real_cause(compiler, report, message):
    compiler(f'printf "{report}" >&2; exit 1')
    with pytest.raises(ParaNetError, match=message) as caught:
        library._fastest_library()
    assert "install g++" not in str(caught.value)


def test_a_full_cache_disk_only_warns(compiler, monkeypatch, caplog):
    def refuse(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    compiler()
    monkeypatch.setattr(library, "write_whole", refuse)
    assert library._fastest_library().paranet_linear and "No space left" in caplog.text


@pytest.mark.parametrize(
    ("code", "message"), [(None, "install g++"), ('for a; do :; done; : > "$a"; exit', "do not load")]
)
def test_without_working_kernels_auto_warns_and_int8_is_refused(compiler, monkeypatch, caplog, code, message, tmp_path):
    monkeypatch.chdir(tmp_path)
    if code:
        compiler(code)
    monkeypatch.setattr(library, "load", library.load.__wrapped__)
    assert devices._fastest_cpu_dtype.__wrapped__() == "float32" and message in caplog.text
    with pytest.raises(ParaNetError, match="or use float32"):
        devices.choose_dtype("int8", devices.make_mesh())


@pytest.mark.skipif("sys.platform != 'linux'")
def test_the_library_does_not_need_the_systems_cpp_library():
    if "/" not in subprocess.check_output(["c++", "-print-file-name=libstdc++.a"], text=True):
        pytest.skip("this compiler has no static C++ library")
    assert b"libstdc++.so" not in Path(library.load()._name).read_bytes()


@pytest.mark.skipif("sys.platform != 'linux'")
def test_threads_follow_a_quota(python):
    program = """
import os, pathlib, sys, joblib
os.cpu_count, joblib.cpu_count = lambda: 64, lambda: int(sys.argv[1])
from paranet_jax.translation.engine import Engines
Engines("float32", None, None)
print(sum("XLAEigen" in path.read_text() for path in pathlib.Path("/proc/self/task").glob("*/comm")))
"""
    assert [python("-c", program, quota).communicate(timeout=120)[0] for quota in (1, 5)] == ["1\n", "5\n"]
