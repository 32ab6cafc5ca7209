"""Records what scipy and scikit-learn give, for the Rust tests to compare with.

Run from anywhere: python record_metrics.py. It rewrites metrics.json beside itself.
"""

import json
import math
import random
import statistics
import warnings
from pathlib import Path

import numpy as np
from scipy import stats  # type: ignore[import-untyped]
from sklearn import metrics  # type: ignore[import-untyped]

Case = dict[str, object]


def defined(value: float) -> float | None:
    return None if math.isnan(value) else float(value)


def delta_avg(predicted: list[float], gold: list[float]) -> float | None:
    """The definition, as slow as it is written. No library has this metric."""
    if len(gold) < 4 or len(set(predicted)) == 1:
        return None
    ranked = [gold[i] for i in sorted(range(len(gold)), key=lambda i: -predicted[i])]
    deltas = []
    for n in range(2, len(gold) // 2 + 1):
        q = len(gold) // n
        heads = [statistics.fmean(ranked[: k * q]) for k in range(1, n)]
        deltas.append(statistics.fmean(heads) - statistics.fmean(gold))
    return statistics.fmean(deltas)


def sentence_case(predicted: list[float], gold: list[float]) -> Case:
    return {
        "predicted": predicted,
        "gold": gold,
        "pearson": defined(stats.pearsonr(predicted, gold).statistic),
        "spearman": defined(stats.spearmanr(predicted, gold).statistic),
        "mae": metrics.mean_absolute_error(gold, predicted),
        "rmse": metrics.root_mean_squared_error(gold, predicted),
        "delta_avg": delta_avg(predicted, gold),
    }


def class_case(predicted: list[int], gold: list[int]) -> Case:
    ok, bad = (metrics.f1_score(gold, predicted, pos_label=label, zero_division=np.nan) for label in (0, 1))
    return {
        "predicted": predicted,
        "gold": gold,
        "mcc": metrics.matthews_corrcoef(gold, predicted),
        "f1_ok": defined(ok),
        "f1_bad": defined(bad),
        "f1_multi": defined(ok * bad),
    }


def pearson_interval(predicted: list[float], gold: list[float]) -> Case:
    interval = stats.bootstrap(
        (predicted, gold),
        lambda a, b, axis: stats.pearsonr(a, b, axis=axis).statistic,
        paired=True,
        method="percentile",
        n_resamples=20_000,
        rng=np.random.default_rng(0),
    ).confidence_interval
    return {"predicted": predicted, "gold": gold, "pearson": list(interval)}


def t_test(x: list[float], y: list[float]) -> Case:
    result = stats.ttest_rel(x, y)
    t = float(result.statistic)
    return {"x": x, "y": y, "t": t if math.isfinite(t) else None, "p": defined(result.pvalue)}


def main() -> None:
    # Constant input is among the cases on purpose.
    warnings.simplefilter("ignore")
    rng = random.Random(0)

    def numbers(count: int, digits: int, offset: float = 0) -> tuple[list[float], list[float]]:
        gold = [round(rng.gauss(offset, 1), digits) for _ in range(count)]
        return [round(value + rng.gauss(0, 1), digits) for value in gold], gold

    def classes(count: int, bad: float, wrong: float) -> tuple[list[int], list[int]]:
        gold = [int(rng.random() < bad) for _ in range(count)]
        return [label ^ (rng.random() < wrong) for label in gold], gold

    sentences = [numbers(count, 3) for count in (2, 3, 4, 5, 101)]
    sentences += [numbers(60, 0), numbers(30, 3, offset=1e6)]
    sentences += [([0.1] * 7, numbers(7, 3)[1]), (numbers(7, 3)[0], [0.1] * 7)]
    words = [classes(80, 0.3, 0.2), classes(120, 0.05, 0.05), classes(30, 0.5, 0.9)]
    words += [([0] * 4, [0, 1, 1, 0]), ([1] * 3, [0, 1, 0]), ([0] * 3, [0] * 3)]
    recorded = {
        "sentences": [sentence_case(*case) for case in sentences],
        "classes": [class_case(*case) for case in words],
        "intervals": [pearson_interval(*numbers(100, 2))],
        "t_tests": [t_test(*numbers(count, 2)) for count in (1, 2, 5, 60)]
        + [t_test([1, 2, 4], y) for y in ([1, 2, 4], [2, 3, 5], [2, 3, 5.1])],
    }
    text = json.dumps(recorded, allow_nan=False).replace("{", "\n{").lstrip()
    Path(__file__).with_name("metrics.json").write_text(text + "\n")


if __name__ == "__main__":
    main()
