//! Built-in sample pairs: the calibration set, the precision validation set, and benchmark input.

use std::sync::LazyLock;

/// Model-written pairs in many languages and of mixed quality, `source<TAB>translation`.
pub(crate) const SAMPLE_PAIRS_TSV: &str = include_str!("samples.tsv");

/// The first lines are the calibration set, and the rest the validation set.
const CALIBRATION_PAIRS: usize = 48;

type Pair = (&'static str, &'static str);

/// All built-in (source, translation) pairs.
pub fn sample_pairs() -> impl Iterator<Item = Pair> {
    SAMPLE_PAIRS_TSV.lines().filter_map(|line| line.split_once('\t'))
}

/// The last pair concatenates the others, and represents long input after truncation to the model's limit.
pub(crate) fn calibration_pairs() -> impl Iterator<Item = Pair> {
    static JOINED: LazyLock<[String; 2]> = LazyLock::new(|| {
        let sides: (Vec<_>, Vec<_>) = sample_pairs().take(CALIBRATION_PAIRS).unzip();
        [sides.0.join(" "), sides.1.join(" ")]
    });
    sample_pairs().take(CALIBRATION_PAIRS).chain([(JOINED[0].as_str(), JOINED[1].as_str())])
}

/// Clearly wrong translations of validation sources: alternately of another sentence, and cut after a quarter.
pub(crate) fn degraded_pairs() -> impl Iterator<Item = Pair> {
    const PAIR_COUNT: usize = 24;
    let degrade = |(index, ((source, translation), (_, unrelated))): (usize, (Pair, Pair))| match index % 2 {
        0 => (source, unrelated),
        _ => (source, &translation[..translation.ceil_char_boundary(translation.len() / 4)]),
    };
    validation_pairs().zip(validation_pairs().skip(PAIR_COUNT)).enumerate().take(PAIR_COUNT).map(degrade)
}

/// The pairs on which a precision is compared with f32. None is used for calibration.
pub fn validation_pairs() -> impl Iterator<Item = Pair> {
    sample_pairs().skip(CALIBRATION_PAIRS)
}
