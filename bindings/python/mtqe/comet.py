"""The calls of the `comet` package, so that a program changes only its import."""

import os
import warnings
from collections.abc import Iterable, Mapping
from statistics import fmean
from typing import Any

from .scorer import Scorer


class Prediction(dict[str, Any]):
    """Its items can also be had as attributes, or by position."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(name)
        return self[name]

    def __getitem__(self, key: str | int) -> Any:
        return list(self.values())[key] if isinstance(key, int) else super().__getitem__(key)


class Model:
    def __init__(self, checkpoint: str | os.PathLike[str]) -> None:
        self._checkpoint = os.path.abspath(checkpoint) if os.path.exists(checkpoint) else checkpoint
        self._has_context = False
        self._scorers = {"auto": Scorer(checkpoint)}

    def enable_context(self) -> None:
        """From now on, the text before the last `</s>` of each segment is encoded but not scored."""
        self._scorers = {"auto": Scorer(self._checkpoint, enable_context=True)}
        self._has_context = True

    def eval(self) -> "Model":
        return self

    def predict(
        self,
        samples: Iterable[Mapping[str, str]],
        batch_size: int = 16,
        gpus: int | None = None,
        devices: object = None,
        mc_dropout: int = 0,
        progress_bar: bool = True,
        accelerator: str = "auto",
        num_workers: int | None = None,
        length_batching: bool = True,
    ) -> Prediction:
        """Each sample has `src`, `mt` and perhaps `ref`. Batches are sized by tokens in any case."""
        if mc_dropout or devices is not None:
            raise ValueError("for mc_dropout or a choice of device, use mtqe.Scorer")
        device = "cpu" if gpus == 0 or accelerator == "cpu" else "auto"
        if device not in self._scorers:
            self._scorers[device] = Scorer(self._checkpoint, device=device, enable_context=self._has_context)
        is_gpu_requested = bool(gpus) or accelerator in ("gpu", "cuda")
        if is_gpu_requested and (
            reason := self._scorers[device]._open(all_outputs=False).get_fallback_reason()
        ):
            warnings.warn(f"a GPU was requested, but scoring runs on the CPU: {reason}", stacklevel=2)
        rows = list(samples)

        def column(key: str) -> list[str]:
            for index, row in enumerate(rows):
                if key not in row:
                    raise ValueError(f"sample {index} has no {key!r}")
            return [row[key] for row in rows]

        src, mt, ref = (
            column("src"),
            column("mt"),
            column("ref") if any("ref" in row for row in rows) else None,
        )
        scores, metadata = self._scorers[device]._score_with_metadata(src, mt, ref)
        prediction = Prediction(scores=scores, system_score=fmean(scores) if scores else float("nan"))
        if metadata and metadata[0]:
            prediction["metadata"] = Prediction({key: [row[key] for row in metadata] for key in metadata[0]})
        return prediction


def download_model(model: str) -> str:
    """Gives a name for `load_from_checkpoint`, which downloads what the cache lacks."""
    return model


def load_from_checkpoint(checkpoint_path: str | os.PathLike[str]) -> Model:
    """Opens anything that `mtqe score --model` does."""
    return Model(checkpoint_path)
