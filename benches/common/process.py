"""Times a subprocess or a function call."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

REPOSITORY = Path(__file__).parents[2]
MTQE = REPOSITORY / "target/release/mtqe"


@dataclass(frozen=True)
class CommandResult:
    output: str
    seconds: float
    peak_mb: float
    cpu_seconds: float
    errors: str


def run_command(*command: object) -> CommandResult:
    """Exits with the command's standard error if it fails."""
    arguments = [str(word) for word in command]
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as stderr:
        start = time.perf_counter()
        process = subprocess.Popen(arguments, stdout=output, stderr=stderr)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        stderr.seek(0)
        if process.returncode:
            sys.exit(f"{' '.join(arguments)} failed:\n{stderr.read()}")
        return CommandResult(
            output.read(),
            seconds,
            usage.ru_maxrss * 1024 / 1e6,
            usage.ru_utime + usage.ru_stime,
            stderr.read(),
        )


def run_module(name: str, *arguments: object) -> CommandResult:
    return run_command(sys.executable, "-m", f"benches.{name}", *arguments)


def time_call(function: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = function()
    return time.perf_counter() - start, result
