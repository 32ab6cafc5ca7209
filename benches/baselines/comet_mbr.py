"""`comet-mbr` on the CPU in f32, although it always asks for a GPU and f16. Prints the seconds after loading."""

import time
from typing import Any

from comet.cli import mbr
from comet.models import RegressionMetric

load_times: list[float] = []


def record_load_time(model: Any) -> Any:
    load_times.append(time.perf_counter())
    return model


if __name__ == "__main__":
    RegressionMetric.cuda = RegressionMetric.half = record_load_time
    mbr.mbr_command()
    print(time.perf_counter() - load_times[-1])
