"""What `vyre module new` and `vyre module check` run. It prints one JSON object."""

import json
import os
import sys
import threading
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NoReturn

from vyre_kernel.contract import JsonObject, VyreError
from vyre_kit.check import check
from vyre_kit.project import Project
from vyre_kit.scaffold import scaffold
from vyre_kit.trial import Trial

_SECONDS = 30  # As long as the daemon waits for an import and a start.


def _run(words: list[str], home: Path) -> JsonObject:
    with Trial(home, ()) as trial:
        match words:
            case ["check", folder, mode]:
                return asdict(check(Project(Path(folder)), trial, write=mode == "write"))
            case ["new", name, folder]:
                source = scaffold(name, Path(folder), trial)
                faults = check(Project(Path(folder)), trial, write=True).faults
                return {"error": faults[0]} if faults else {"folder": folder, "source": source}
    return {"error": "Usage: check FOLDER write|compare, or new NAME FOLDER"}


def main() -> None:
    answer, scratch = os.dup(1), TemporaryDirectory(ignore_cleanup_errors=True)
    os.dup2(2, 1)  # What the module prints is not the answer.
    sys.dont_write_bytecode = True  # A cache can hide an edit that was made in the same second.

    def finish(report: JsonObject) -> NoReturn:
        os.write(answer, json.dumps(report).encode())
        scratch.cleanup()
        sys.stdout.flush()
        os._exit(0)  # The module's threads may never end.

    hung = f"The module did not import, start and stop within {_SECONDS} s. Do slow work later."
    timer = threading.Timer(_SECONDS, finish, [{"error": hung}])
    timer.daemon = True
    timer.start()
    try:
        finish(_run(sys.argv[1:], Path(scratch.name, "home")))
    except (VyreError, OSError) as error:
        finish({"error": str(error)})
    except Exception as error:
        finish({"error": f"The module failed as it stopped. {type(error).__name__}: {error}"})


main()
