"""On PYTHONPATH of a user's command, so that each Python process watches for a launch or is recorded."""

import importlib.machinery
import importlib.util
import os
import sys

_HERE = os.path.dirname(os.path.abspath(__file__))


def _run_hidden_sitecustomize() -> None:
    paths = [path for path in sys.path if os.path.abspath(path) != _HERE]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", paths)
    if spec and spec.loader:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


def _watch() -> None:
    sys.path.append(os.path.dirname(_HERE))
    if "KERNEL_LENS_RECORD" in os.environ:
        from kernel_lens_runner.recording_program import record_once_imported

        record_once_imported()
    else:
        from kernel_lens_runner.finding.watching_program import watch_once_imported

        watch_once_imported()


_run_hidden_sitecustomize()
_watch()
