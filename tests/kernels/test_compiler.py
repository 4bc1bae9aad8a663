"""The compiler and its cache, on real files, signals and forks."""

import os
import shutil
import signal
import subprocess
import sys
import threading
import time

import numba
import numpy as np
import pytest
from numba.extending import intrinsic

from streameval.kernels.compiler import INT, compiled_once, kernel
from tests.support import ROOT

needs_posix = pytest.mark.skipif(os.name != "posix", reason="it needs fork and POSIX signals")


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    numba.config.reload_config()
    yield tmp_path / "cache"
    monkeypatch.undo()
    numba.config.reload_config()


def double(value):
    return 2 * value


def doubling(before=lambda: None):
    """Return what each new process starts with: a function that is yet to be compiled."""

    def build(cache):
        before()
        return numba.cfunc("int64(int64)", cache=cache)(double)

    return compiled_once(build)


def flip_a_bit_of_code(data):
    position = data.find(b"\x7fELF") + 70
    return data[:position] + bytes([data[position] ^ 1]) + data[position + 1 :]


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-9], flip_a_bit_of_code])
def test_a_damaged_file_is_compiled_again_and_replaced(cache, suffix, damage):
    doubling()()
    [file] = cache.rglob(f"*.{suffix}")
    file.write_bytes(damage(file.read_bytes()))
    again, later = doubling()(), doubling()()
    assert (again.cache_hits, again.ctypes(4)) == (0, 8)
    assert (later.cache_hits, later.ctypes(4)) == (1, 8)


def test_a_cache_that_cannot_be_written_is_done_without(cache):
    doubling()()
    [version] = cache.glob("*/compiled-*")
    shutil.rmtree(version)
    version.touch()
    assert doubling()().ctypes(4) == 8


def test_other_code_keeps_its_own_cache(cache):
    doubling()()
    numba.njit("int64(int64)", cache=True)(double)
    assert sorted("compiled-" in str(file) for file in cache.rglob("*.nbi")) == [False, True]


def test_a_change_to_an_imported_file_runs_and_leaves_no_stale_files(cache, tmp_path):
    kernels = tmp_path / "streameval" / "kernels"
    kernels.mkdir(parents=True)
    for name in ("__init__.py", "cache.py", "compiler.py"):
        shutil.copy(ROOT / "streameval" / "kernels" / name, kernels)
    (kernels.parent / "__init__.py").touch()
    (kernels / "step.py").write_text("STEP = 1")
    (kernels / "walk.py").write_text(
        "from streameval.kernels.compiler import INT, kernel\n"
        "from streameval.kernels.step import STEP\n"
        "@kernel(INT)\n"
        "def walk(start): return start + STEP\n"
    )

    def walk(meanwhile=""):
        code = f"from streameval.kernels.walk import walk\n{meanwhile}\nprint(walk(0))"
        return int(subprocess.check_output([sys.executable, "-B", "-c", code], cwd=tmp_path))

    upgrade = "with open('streameval/kernels/step.py', 'w') as file: file.write('STEP = 2')"
    assert walk(meanwhile=upgrade) == 1
    [root] = cache.iterdir()
    (root / "walk.walk-3.py311.nbi").touch()  # as the first release left them
    assert walk() == 2
    assert len(list(root.iterdir())) == len(list(root.rglob("*.nbi"))) == 1


@needs_posix
@pytest.mark.parametrize("receiver", [threading.main_thread, threading.current_thread])
def test_ctrl_c_while_compiling_arrives_at_once_and_the_work_is_kept(receiver):
    interrupted, builds = threading.Event(), []

    def press_ctrl_c():
        time.sleep(0.1)  # until the main thread waits, which only a signal to itself would end
        signal.pthread_kill(receiver().ident, signal.SIGINT)
        builds.append(interrupted.wait(30))

    compiled = doubling(press_ctrl_c)
    with pytest.raises(KeyboardInterrupt):
        compiled()
    interrupted.set()
    assert compiled().ctypes(4) == 8
    assert builds == [True]


def three_arrays(steps):
    total = 0.0
    for step in range(steps):
        total += np.sqrt(step)
    return np.full(1, total), np.zeros(2), np.zeros(3)


def one_array(steps):
    total = 0.0
    for step in range(steps):
        total += np.sqrt(step)
    return np.full(1, total)


@needs_posix
@pytest.mark.parametrize("function", [one_array, three_arrays])
def test_what_a_signal_raises_while_a_kernel_runs_arrives_as_it_is(function):
    run = kernel(INT)(function)
    run(1)
    for kind in (KeyboardInterrupt, MemoryError, SystemExit):

        def handler(*_, kind=kind):
            raise kind

        previous = signal.signal(signal.SIGVTALRM, handler)
        try:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0.002)
            with pytest.raises(kind):
                run(50_000_000)
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
            signal.signal(signal.SIGVTALRM, previous)
        assert run(2)[0] == 1


def test_a_kernel_that_finds_no_memory_says_so():
    with pytest.raises(MemoryError):
        kernel(INT)(lambda size: np.empty(size))(2**57)


shortages = []


@intrinsic
def short_of_memory(_context, value):
    def generate(_context, _builder, _signature, arguments):
        if shortages:
            raise shortages.pop()
        return arguments[0]

    return value(value), generate


def test_no_memory_while_compiling_is_a_memory_error_and_the_next_call_works():
    run = kernel(INT)(lambda value: short_of_memory(value))
    shortages.append(MemoryError())
    with pytest.raises(MemoryError):
        run(3)
    assert run(3) == 3


@needs_posix
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_forked_while_another_thread_compiles_can_compile():
    started = threading.Event()
    compiled = doubling(lambda: (started.set(), time.sleep(0.2)))
    thread = threading.Thread(target=compiled)
    thread.start()
    started.wait()
    if not (child := os.fork()):
        try:
            signal.alarm(30)
            os._exit(compiled().ctypes(1) + doubling()().ctypes(2))
        finally:
            os._exit(1)
    thread.join()
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 6
