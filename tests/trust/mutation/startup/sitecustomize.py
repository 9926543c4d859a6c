"""With this folder on PYTHONPATH, each Python process loads the switched code, not the source.

MUTANT is the number of the chosen mutant. The processes share one small file, which counts how
often each mutant would have made a difference.
"""

import marshal
import mmap
import os
from importlib.machinery import SourceFileLoader

RAISED = 1 << 30
chosen = int(os.environ.get("MUTANT", -1))
_FOLDER = os.environ["MUTATION_FOLDER"]
with open(f"{_FOLDER}/code", "rb") as _file:  # noqa: PTH123 - pathlib is slow to import.
    _CODE = marshal.load(_file)
with open(f"{_FOLDER}/board", "r+b") as _file:  # noqa: PTH123
    board = memoryview(mmap.mmap(_file.fileno(), 0)).cast("i")


def _off(number):
    return chosen == number


def _tell(number, mutated, value):
    if chosen == number:
        return mutated
    if bool(value) is not mutated:
        board[number] += 1
    return value


class _Watch:
    """Around a call that a mutant leaves out. That matters most where the call raises."""

    def __init__(self, number):
        self._number = number

    def __enter__(self):
        board[self._number] += 1

    def __exit__(self, kind, error, trace):
        if kind:
            board[self._number] |= RAISED


def _exec_module(loader, module, ordinary=SourceFileLoader.exec_module):
    if loader.path in _CODE:
        vars(module).update(_off=_off, _tell=_tell, _Watch=_Watch)
        exec(_CODE[loader.path], vars(module))
    else:
        ordinary(loader, module)


SourceFileLoader.exec_module = _exec_module
