"""The installed wheel, on the tiny models. All sentences here are model-written."""

import importlib.metadata
import json
import multiprocessing
import os
import pickle
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path

import mtqe
import pytest

ROOT = Path(__file__).parents[3]
SRC, MT = ((ROOT / "examples" / name).read_text("utf-8").splitlines() for name in ("src.txt", "mt.txt"))


@pytest.fixture(autouse=True)
def among_the_fixtures(monkeypatch, tmp_path):
    monkeypatch.chdir(ROOT / "tests/fixtures")
    monkeypatch.setenv("MTQE_CACHE", str(tmp_path))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")


def command(*arguments):
    files = ["-s", ROOT / "examples/src.txt", "-t", ROOT / "examples/mt.txt"]
    words = [Path(sys.executable).with_name("mtqe"), "score", *files, *arguments]
    return subprocess.run(words, capture_output=True, text=True, check=True).stdout.splitlines()


def test_scores_and_records_are_those_of_the_command():
    scorer = mtqe.Scorer("format-2")
    assert [f"{score:.6f}" for score in scorer.score(SRC, MT)] == command("--model", "format-2")
    records = [json.loads(line) for line in command("--model", "format-2", "--format", "jsonl")]
    assert scorer.estimate(iter(SRC), tuple(MT)) == records
    assert scorer.estimate(SRC[0], MT[0]) == records[0]
    assert scorer.score(SRC[0], MT[:2])[1] == scorer.score(SRC[0], MT[1])
    assert scorer.score([], []) == []


def test_call_replaces_check_options_of_scorer(recwarn):
    scorer, pair = mtqe.Scorer("tiny-xlmr", skip_checks="all"), ("Open %s", "Deschide")
    assert pickle.loads(pickle.dumps(scorer)).estimate(*pair)["issues"] == []
    (issue,) = scorer.estimate(*pair, skip_checks=["url", "number"])["issues"]
    assert (issue["check"], issue["severity"]) == ("placeholder", "error")
    scorer.score(*pair, tgt_lang="yo")
    scorer.estimate(*pair, src_lang="yor_Latn")
    (warning,) = recwarn
    assert "not pretrained on Yoruba" in str(warning.message) and warning.filename == __file__
    with pytest.raises(ValueError, match="tgt_lang: `German` is not a language tag"):
        mtqe.Scorer("tiny-xlmr", tgt_lang="German")
    with pytest.raises(ValueError, match="unknown check `spelling`"):
        scorer.score(*pair, skip_checks=["spelling"])


def test_scorer_reports_the_direction_of_its_main_number(tmp_path):
    shutil.copytree("tiny-xlmr", tmp_path / "monotransquest-hter")
    assert mtqe.Scorer(tmp_path / "monotransquest-hter").lower_is_better
    assert not mtqe.Scorer("tiny-xlmr").lower_is_better


def test_the_comet_calls_give_its_shape(tmp_path):
    # With its encoder's files beside it, a model asks no hub.
    shutil.copytree("comet/kiwi", tmp_path / "kiwi")
    for file in ("comet/transquest/config.json", "tiny-xlmr/tokenizer.json"):
        shutil.copy(file, tmp_path / "kiwi")
    os.chdir(tmp_path)
    model = mtqe.load_from_checkpoint(mtqe.download_model("kiwi/checkpoints/model.ckpt"))
    found = model.predict(
        [{"src": src, "mt": mt} for src, mt in zip(SRC, MT, strict=True)], batch_size=8, gpus=0
    )
    assert [f"{score:.6f}" for score in found.scores] == command("--model", "kiwi")
    assert found.system_score == found["system_score"] == found[1] == pytest.approx(sum(found[0]) / len(SRC))


def copy_comet_model(name, encoder, directory):
    shutil.copytree(f"comet/{name}", directory / name)
    for file in (f"comet/{encoder}/config.json", "tiny-xlmr/tokenizer.json"):
        shutil.copy(file, directory / name)
    return directory / name


def test_xcomet_metadata_matches_comet(tmp_path):
    recorded = json.loads(Path("comet/large_models.json").read_bytes())
    model = mtqe.load_from_checkpoint(copy_comet_model("xcomet", "xl-encoder", tmp_path))
    model._scorers["cpu"] = mtqe.Scorer(tmp_path / "xcomet", precision="f32", overlong="truncate")
    for case, sides in [("xcomet", ["src", "mt"]), ("xcomet+ref", ["src", "mt", "ref"])]:
        columns = [Path(f"comet/{side}.txt").read_text("utf-8").split("\n")[:-1] for side in sides]
        actual = model.predict([dict(zip(sides, texts)) for texts in zip(*columns)], gpus=0)
        expected = recorded[case]
        assert actual.scores == pytest.approx(expected.pop("scores"), abs=5e-5)
        assert list(actual.metadata) == list(expected)
        for actual_spans, expected_spans in zip(actual.metadata.error_spans, expected.pop("error_spans")):
            keys = ("start", "end", "severity")
            assert [[span[key] for key in keys] for span in actual_spans] == [
                [span[key] for key in keys] for span in expected_spans
            ]
        for key, values in expected.items():
            assert actual.metadata[key] == pytest.approx(values, abs=5e-5)


def test_references_context_and_mbr(tmp_path):
    recorded = json.loads(Path("comet/large_models.json").read_bytes())
    path = copy_comet_model("regression", "transquest", tmp_path)
    scorer = mtqe.Scorer(path, precision="f32", skip_checks="all")
    mean = sum(scorer.score(SRC[0], [MT[0]] * 2, MT[1:3])) / 2
    assert scorer.score(SRC[0], MT[:1], [MT[1:3]]) == pytest.approx([mean])

    columns = [[row[side] for row in recorded["context"]["rows"]] for side in ("src", "mt", "ref")]
    actual = mtqe.Scorer(path, precision="f32", overlong="truncate", enable_context=True).score(*columns)
    assert actual == pytest.approx(recorded["context"]["scores"], abs=5e-5)

    files = [tmp_path / name for name in ("sources", "candidates")]
    for file in files:
        file.write_text("".join(f"{text}\n" for text in recorded["mbr"][file.name]), "utf-8")
    qe_scorer = mtqe.Scorer(
        copy_comet_model("kiwi", "transquest", tmp_path), precision="f32", skip_checks="all"
    )
    for key, pruning in [("choices", {}), ("pruned_choices", {"top_k": 3, "qe_scorer": qe_scorer})]:
        mtqe.rank(files, tmp_path / "best", candidates=6, mbr=True, scorer=scorer, **pruning)
        assert (tmp_path / "best").read_text("utf-8").splitlines() == recorded["mbr"][key]


def test_mistakes_name_their_cause():
    scorer = mtqe.Scorer("tiny-xlmr", precision="f32", overlong="error")
    with pytest.raises(ValueError, match="src has 8 texts, but mt has 1"):
        scorer.score(SRC, MT[0])
    with pytest.raises(TypeError, match=r"mt\[1\] is float"):
        scorer.score(SRC[:2], ["Yes", float("nan")])
    with pytest.raises(ValueError, match="pair 1: .* tokens"):
        scorer.score("Da", ["Yes", "yes " * 500])
    with pytest.raises(mtqe.Error, match="no such model directory"):
        mtqe.Scorer("./absent")
    with pytest.raises(ValueError, match="f32"):
        mtqe.Scorer("tiny-xlmr", precision="f8")
    assert (
        subprocess.run([sys.executable, "-m", "mtqe", "score"], capture_output=True, check=False).returncode
        == 2
    )


def test_it_works_after_a_fork_and_after_pickling(tmp_path):
    scorer = mtqe.Scorer("tiny-xlmr", precision="f32")
    context, expected = multiprocessing.get_context("fork"), scorer.score(SRC, MT)
    results = context.Queue()
    os.chdir(tmp_path)
    context.Process(target=lambda: results.put(scorer.score(SRC, MT)), daemon=True).start()
    assert results.get(timeout=60) == pickle.loads(pickle.dumps(scorer)).score(SRC, MT) == expected


def test_another_thread_runs_meanwhile_and_ctrl_c_ends_the_call():
    scorer = mtqe.Scorer("tiny-xlmr", precision="f32", threads=1, mc_dropout=500)
    # Hours of work: the call can end only by the signal, which the timer can send only if it has the GIL.
    translations = [f"{MT[0]} {number}" for number in range(100_000)]
    # A background job inherits an ignored SIGINT, and Python then installs no handler.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        scorer.score(SRC[0], translations)


@pytest.mark.parametrize("path", ["LICENSE-APACHE", "LICENSE-MIT", "checks/data/LICENSE-UNICODE"])
def test_wheel_has_current_license_text(path):
    actual = importlib.metadata.distribution("mtqe").read_text(f"licenses/{Path(path).name}")
    assert actual == (ROOT / path).read_text("utf-8")
