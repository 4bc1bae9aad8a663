import pickle
import subprocess
import sys

from tests.support import ROOT


def on_two_ranks(module, folder):
    """Run a module as ranks 0 and 1, and return what each pickled."""
    processes = [
        subprocess.Popen([sys.executable, "-m", module, str(rank), folder], cwd=ROOT)
        for rank in range(2)
    ]
    try:
        assert [process.wait(300) for process in processes] == [0, 0]
    finally:
        for process in processes:
            process.kill()
    return [pickle.loads((folder / f"{rank}.pickle").read_bytes()) for rank in range(2)]
