"""MetricX-24's scores from `transformers`' own T5 classes."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch

MAX_TOKENS = 1536
EXTRA_ID_10 = 250_089


def predict_scores(
    model: Any, tokenizer: Any, rows: Sequence[Mapping[str, str]], is_qe: bool, batch_size: int = 1
) -> list[float]:
    """`model` is a `T5ForConditionalGeneration` or an `MT5ForConditionalGeneration`. Batches are sorted by length."""
    prompts = {"source": "source", "candidate": "hypothesis"} | ({} if is_qe else {"reference": "reference"})
    texts = [" ".join(f"{prompt}: {row[key]}" for prompt, key in prompts.items()) for row in rows]
    sequences = [ids[:-1] for ids in tokenizer(texts, max_length=MAX_TOKENS, truncation=True).input_ids]
    order = sorted(range(len(rows)), key=lambda index: len(sequences[index]))
    scores: dict[int, float] = {}
    for start in range(0, len(order), batch_size):
        indices = order[start : start + batch_size]
        inputs = tokenizer.pad({"input_ids": [sequences[index] for index in indices]}, return_tensors="pt")
        with torch.inference_mode():
            logits = model(**inputs, decoder_input_ids=torch.zeros(len(indices), 1, dtype=torch.long)).logits
        token_id = getattr(model.config, "score_token_id", EXTRA_ID_10)
        scores.update(zip(indices, logits[:, 0, token_id].clamp(0, 25).tolist()))
    return [scores[index] for index in range(len(rows))]
