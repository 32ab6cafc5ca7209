import random

from build_minimal_pairs import select_examples


def create_record(**changes):
    record = {
        "lp": "de-en",
        "kind": "antonym",
        "src": "Es ist kalt.",
        "mt": "It is hot.",
        "spans": "[[6, 9]]",
        "intact_src": "Es ist kalt.",
        "intact_mt": "It is cold.",
    }
    return record | changes


def test_wrong_rows_are_critical_and_rank_below_their_originals():
    examples = list(select_examples([create_record()] * 100, random.Random(0)))
    wrong, original = sorted(set(examples), key=lambda example: example.rating)
    assert (wrong.translation, wrong.is_critical, wrong.spans) == ("It is hot.", True, ((6, 9),))
    assert (original.translation, original.is_critical, original.spans) == ("It is cold.", False, ())
    assert examples.count(wrong) == 100
    assert 45 < examples.count(original) < 75


def test_error_in_the_source_leaves_the_words_unlabelled():
    record = create_record(src="Es ist heiß.", mt="It is cold.", spans="")
    assert next(select_examples([record], random.Random(0))).spans is None


def test_other_kinds_and_long_rows_are_dropped():
    records = [create_record(kind="typo"), create_record(mt="It is hot. " * 20)]
    assert not list(select_examples(records * 20, random.Random(0)))
