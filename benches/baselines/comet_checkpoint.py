"""COMET models with random estimators, saved as `comet-train` would save them."""

from pathlib import Path
from typing import Any

import pytorch_lightning
import torch
import yaml
from comet.models import str2model


def build_model(class_identifier: str, encoder: str, **hparams: Any) -> Any:
    model = str2model[class_identifier](pretrained_model=encoder, **hparams)
    if model.layerwise_attention is not None:
        # At their initial value of 0, softmax and sparsemax agree.
        for scalar in model.layerwise_attention.scalar_parameters:
            torch.nn.init.normal_(scalar, std=0.4)
        torch.nn.init.constant_(model.layerwise_attention.gamma, 1.3)
    return model


def save_checkpoint(model: Any, directory: Path, **yaml_overrides: Any) -> Path:
    checkpoint = directory / "checkpoints/model.ckpt"
    checkpoint.parent.mkdir(parents=True, exist_ok=True)
    trainer = pytorch_lightning.Trainer(logger=False, accelerator="cpu")
    trainer.strategy.connect(model)
    trainer.save_checkpoint(checkpoint)
    (directory / "hparams.yaml").write_text(yaml.safe_dump(dict(model.hparams) | yaml_overrides))
    return checkpoint


def save_large_checkpoint(model: Any, directory: Path) -> Path:
    """As `save_checkpoint`, whose writer holds a second copy of the weights in memory."""
    checkpoint, hparams = directory / "checkpoints/model.ckpt", dict(model.hparams)
    checkpoint.parent.mkdir(parents=True, exist_ok=True)
    version = {"pytorch-lightning_version": pytorch_lightning.__version__}
    torch.save({"state_dict": model.state_dict(), "hyper_parameters": hparams} | version, checkpoint)
    (directory / "hparams.yaml").write_text(yaml.safe_dump(hparams))
    return checkpoint
