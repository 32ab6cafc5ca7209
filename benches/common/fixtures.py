"""Copies the test fixtures, adding the tokenizer and config files that some models share."""

import shutil
from pathlib import Path

from benches.common.process import REPOSITORY


def copy_fixtures(directory: Path) -> Path:
    shutil.copytree(REPOSITORY / "tests/fixtures", directory, dirs_exist_ok=True)
    shutil.copy(directory / "tiny-xlmr/tokenizer.json", directory / "tiny-mbart")
    for hparams in directory.glob("comet/*/hparams.yaml"):
        for name in ("config.json", "sentencepiece.bpe.model"):
            shutil.copy(directory / "comet/transquest" / name, hparams.parent)
    for name in ("xcomet", "kiwi-xl"):
        shutil.copy(directory / "comet/xl-encoder/config.json", directory / "comet" / name)
    return directory
