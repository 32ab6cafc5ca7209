//! Synthetic gross errors made from a training set, with rule-based labels. `docs/training/data.md` lists the rules.
//!
//! Released checkpoints depend on these exact draws: they hold only the embedding rows that the data uses, without
//! their token IDs. So this cannot share the rules of `perturbation`.

use fastrand::Rng;
use mtqe_corpus::Example;
use mtqe_engine::input::words::{self, Words};

use crate::config::{Recipe, Task};
use crate::label_scale::LabelScale;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Corruption {
    Untranslated,
    Empty,
    Unrelated,
    Truncated,
    Looping,
    ChangedNumber,
}

/// The rows that are tried to find one that a kind of corruption applies to.
const MAX_ROW_ATTEMPTS: usize = 30;

/// A corrupted translation: the original with some of its words replaced by other text.
pub struct Corrupted {
    pub text: String,
    replaced: std::ops::Range<usize>,
}

impl Corruption {
    /// Sampling weights. The kinds that are hard to detect are drawn more often.
    const WEIGHTS: [(Self, usize); 6] = [
        (Self::Untranslated, 2),
        (Self::Empty, 1),
        (Self::Unrelated, 2),
        (Self::Truncated, 2),
        (Self::Looping, 2),
        (Self::ChangedNumber, 5),
    ];

    fn draw_kind(rng: &mut Rng) -> Self {
        let kinds = Self::WEIGHTS.into_iter().flat_map(|(kind, weight)| std::iter::repeat_n(kind, weight));
        rng.choice(kinds.collect::<Vec<_>>()).expect("the weights are positive")
    }

    /// `words` are the translation's, and `other` is another row's translation. `None` if it does not apply.
    pub fn corrupt_translation(
        self,
        source: &str,
        translation: &str,
        words: &Words,
        other: &str,
        rng: &mut Rng,
    ) -> Option<Corrupted> {
        let count = words.len();
        let replace_all = |text: &str| Corrupted { text: text.into(), replaced: 0..count };
        let corrupted = match self {
            Self::Untranslated => replace_all(source),
            Self::Empty => replace_all(""),
            Self::Unrelated => replace_all(other),
            Self::Truncated | Self::Looping if count < 4 => return None,
            Self::Truncated => {
                let kept = (count * rng.usize(25..=60)).div_ceil(100);
                Corrupted { text: translation[..words[kept - 1].end].into(), replaced: kept..count }
            }
            Self::Looping => {
                let end = rng.usize(2..count);
                let (before, after) = translation.split_at(words[end - 1].end);
                // With the white space before them, if the script has any.
                let phrase = &before[words[end.saturating_sub(rng.usize(1..=4)).max(1) - 1].end..];
                Corrupted {
                    text: [before, &phrase.repeat(rng.usize(3..=8)), after].concat(),
                    replaced: end..end,
                }
            }
            Self::ChangedNumber => {
                let get_word = |word: usize| &translation[words[word].clone()];
                let numbers = (0..count)
                    .filter(|&word| get_word(word).contains(|character: char| character.is_ascii_digit()));
                let word = rng.choice(numbers.collect::<Vec<_>>())?;
                let digits: Vec<_> =
                    get_word(word).match_indices(|character: char| character.is_ascii_digit()).collect();
                let offset = words[word].start + rng.choice(digits)?.0;
                let other = (b'1'..=b'9').filter(|&digit| digit != translation.as_bytes()[offset]);
                let digit = char::from(rng.choice(other.collect::<Vec<_>>())?);
                Corrupted {
                    text: format!("{}{digit}{}", &translation[..offset], &translation[offset + 1..]),
                    replaced: word..word + 1,
                }
            }
        };
        (corrupted.text != translation).then_some(corrupted)
    }

    fn replaces_all(self) -> bool {
        matches!(self, Self::Untranslated | Self::Empty | Self::Unrelated)
    }

    fn compute_score(self, intact: f32, scale: LabelScale, lower_is_better: bool) -> f32 {
        if lower_is_better {
            return -self.compute_score(-intact, LabelScale { mean: -scale.mean, ..scale }, false);
        }
        match self {
            Self::Untranslated | Self::Empty | Self::Unrelated => {
                scale.destandardize(-3.0).min(intact - scale.std_dev)
            }
            Self::Truncated | Self::Looping => intact - 2.0 * scale.std_dev,
            Self::ChangedNumber => intact - 1.5 * scale.std_dev,
        }
    }
}

/// Corruptions of some of the scored `intact_rows`. `split_tagged` splits the text of a row that has tags.
pub fn create_corrupted_rows(
    intact_rows: &[Example],
    split_tagged: fn(&str) -> Words,
    recipe: &Recipe,
    rng: &mut Rng,
) -> Vec<Example> {
    let scored: Vec<(&Example, f32)> = intact_rows.iter().filter_map(|row| Some((row, row.score?))).collect();
    let scale = LabelScale::from_labels(&scored.iter().map(|(_, score)| *score).collect::<Vec<_>>());
    let mut rows = Vec::new();
    for _ in 0..(recipe.augmentation.corruptions * scored.len() as f32).round() as usize {
        // The kind is drawn before the row, or the kinds that few rows allow would be rare.
        let kind = Corruption::draw_kind(rng);
        let attempt = |_| {
            let [(row, score), (other, _)] = [(); 2].map(|()| scored[rng.usize(..scored.len())]);
            let split = if row.tags.is_some() { split_tagged } else { words::split_raw_text };
            let words = split(&row.translation);
            Some((
                row,
                score,
                split,
                kind.corrupt_translation(&row.source, &row.translation, &words, &other.translation, rng)?,
            ))
        };
        let Some((row, score, split, corrupted)) = (0..MAX_ROW_ATTEMPTS).find_map(attempt) else { continue };
        let labels = row
            .tags
            .as_ref()
            .zip(row.hter)
            .and_then(|(tags, hter)| relabel_corrupted_row(tags, hter, &corrupted, split));
        let (tags, hter) =
            labels.map(|(tags, hter)| (tags, if kind.replaces_all() { 1.0 } else { hter })).unzip();
        let all_bad = |source_tags: &Vec<bool>| vec![true; source_tags.len()];
        rows.push(Example {
            source: row.source.clone(),
            translation: corrupted.text,
            line: row.line,
            score: Some(kind.compute_score(score, scale, row.score_is_effort)),
            score_is_effort: row.score_is_effort,
            critical: (recipe.has_task(Task::Critical) && kind != Corruption::Looping).then_some(true),
            source_tags: row
                .source_tags
                .as_ref()
                .filter(|_| kind.replaces_all() && tags.is_some())
                .map(all_bad),
            tags,
            hter,
            ..Example::default()
        });
    }
    rows
}

/// Returns the tags and the HTER after the corruption. Inserted words are BAD, and so is the gap of a pure deletion.
/// Each changed word adds one edit.
fn relabel_corrupted_row(
    tags: &[bool],
    hter: f32,
    corrupted: &Corrupted,
    split: fn(&str) -> Words,
) -> Option<(Vec<bool>, f32)> {
    let (count, replaced) = (tags.len() / 2, &corrupted.replaced);
    let new_word_count = split(&corrupted.text).len().checked_sub(count - replaced.len())?;
    let mut changed = tags[..2 * replaced.start].to_vec();
    changed.push(new_word_count == 0);
    changed.extend([true, false].repeat(new_word_count));
    changed.extend(&tags[2 * replaced.end + 1..]);
    Some((changed, (hter + new_word_count.max(replaced.len()) as f32 / count.max(1) as f32).min(1.0)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn corruption_worsens_the_score_in_either_direction() {
        let scale = LabelScale { mean: 0.25, std_dev: 0.125 };
        let compute_scores = |kind: Corruption| {
            [false, true].map(|lower_is_better| kind.compute_score(0.5, scale, lower_is_better))
        };
        assert_eq!(compute_scores(Corruption::Empty), [-0.125, 0.625]);
        assert_eq!(compute_scores(Corruption::Looping), [0.25, 0.75]);
    }

    #[test]
    fn corruption_labels_only_changed_words_as_bad() {
        let (source, translation) = ("Trenul pleacă la ora 17.", "The train leaves at 17 sharp.");
        let (words, mut rng) = (words::split_raw_text(translation), Rng::with_seed(1));
        for (kind, _) in Corruption::WEIGHTS.repeat(40) {
            let corrupted =
                kind.corrupt_translation(source, translation, &words, "It rains.", &mut rng).unwrap();
            let (tags, hter) =
                relabel_corrupted_row(&[false; 15], 0.0, &corrupted, words::split_raw_text).unwrap();
            let new_words = words::split_raw_text(&corrupted.text);
            assert!(tags.len() == 2 * new_words.len() + 1 && hter > 0.0);
            let ok_words =
                new_words.into_iter().zip(tags.iter().skip(1).step_by(2)).filter(|(_, is_bad)| !**is_bad);
            let ok_words = ok_words.map(|(bytes, _)| &corrupted.text[bytes]).collect::<Vec<_>>().join(" ");
            match kind {
                Corruption::Looping => assert_eq!(ok_words, "The train leaves at 17 sharp ."),
                Corruption::ChangedNumber => assert_eq!(ok_words, "The train leaves at sharp ."),
                Corruption::Truncated => assert!(translation.starts_with(&ok_words) && tags[tags.len() - 1]),
                _ => assert!(ok_words.is_empty() && tags.contains(&true)),
            }
        }
        assert!(
            Corruption::ChangedNumber
                .corrupt_translation(source, "No.", &words::split_raw_text("No."), "", &mut rng)
                .is_none()
        );
    }
}
