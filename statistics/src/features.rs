//! The 17 baseline features of QuEst++ (Specia et al., 2015). `docs/training/qe-brain.md` lists them.

use ahash::AHashSet;
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

use super::lexicon::Lexicon;
use super::ngrams::{LanguageModel, ORDER};
use super::sentences::{ParallelCorpus, UNKNOWN_WORD, normalize_text};

pub const FEATURE_COUNT: usize = 17;

/// A rarer n-gram belongs to no frequency quartile.
const MIN_QUARTILE_FREQUENCY: u32 = 3;

/// Saved models serialize it field by field, so its fields and their types are part of the model format.
#[derive(Deserialize, Serialize)]
pub struct Features {
    source: LanguageModel,
    target: LanguageModel,
    /// For each source word, the number of translations with a probability above 0.2, and above 0.01.
    translations: [Vec<u32>; 2],
    /// For each n-gram order, the highest counts in the first and in the third quartile.
    quartiles: [[u32; 2]; ORDER],
}

impl Features {
    pub fn new(corpus: ParallelCorpus) -> Self {
        let (lexicon, words) = (Lexicon::new(&corpus), corpus.source.vocabulary.size());
        let translations =
            [0.2, 0.01].map(|min_probability| lexicon.count_translations(words, min_probability));
        drop(lexicon);
        let (source, target) =
            rayon::join(|| LanguageModel::new(corpus.source), || LanguageModel::new(corpus.target));
        let quartiles = std::array::from_fn(|order_index| {
            let mut counts: Vec<_> = source
                .list_counts(order_index + 1)
                .filter(|&count| count >= MIN_QUARTILE_FREQUENCY)
                .collect();
            counts.sort_unstable();
            [1, 3].map(|quarters| counts.get(counts.len() * quarters / 4).copied().unwrap_or(0))
        });
        Self { source, target, translations, quartiles }
    }

    /// Whether every index is in bounds, which deserialization does not guarantee.
    pub fn is_valid(&self) -> bool {
        let covers = |counts: &Vec<u32>| self.source.vocabulary.has_ids_below(counts.len());
        self.source.is_valid() && self.target.is_valid() && self.translations.iter().all(covers)
    }

    /// A mean or fraction over zero words is 0.
    pub fn extract_features(&self, source: &str, target: &str) -> [f64; FEATURE_COUNT] {
        let ratio = |total: f64, count: usize| if count == 0 { 0.0 } else { total / count as f64 };
        let (words, target_words) =
            (self.source.vocabulary.encode_text(source), self.target.vocabulary.encode_text(target));
        let counts = self.source.get_ngram_counts(&words);
        let translations = |table: usize, weight: fn(u32) -> f64| {
            let known = words.iter().zip(&counts).filter(|(_, counts)| counts[0] > 0);
            let each = known.map(|(&word, counts)| {
                f64::from(self.translations[table][word as usize]) * weight(counts[0])
            });
            ratio(each.fold(0.0, |total, each| total + each), words.len())
        };
        let [[unigrams_1, unigrams_4], [bigrams_1, bigrams_4], [trigrams_1, trigrams_4]] =
            std::array::from_fn(|order_index| {
                let ([first, third], ngram_counts) =
                    (self.quartiles[order_index], counts.get(order_index..).unwrap_or_default());
                [MIN_QUARTILE_FREQUENCY..=first, MIN_QUARTILE_FREQUENCY.max(third + 1)..=u32::MAX].map(
                    |quartile| {
                        ratio(
                            ngram_counts
                                .iter()
                                .filter(|counts| quartile.contains(&counts[order_index]))
                                .count() as f64,
                            ngram_counts.len(),
                        )
                    },
                )
            });
        let seen: AHashSet<_> = words.iter().filter(|&&word| word != UNKNOWN_WORD).collect();
        let characters = source.nfc().filter(|each| !each.is_whitespace()).count();
        [
            words.len() as f64,
            target_words.len() as f64,
            ratio(characters as f64, words.len()),
            self.source.log_probability(&words),
            self.target.log_probability(&target_words),
            ratio(target_words.len() as f64, count_distinct_words(target)),
            translations(0, |_| 1.0),
            translations(1, |count| f64::from(count).recip()),
            unigrams_1,
            unigrams_4,
            bigrams_1,
            bigrams_4,
            trigrams_1,
            trigrams_4,
            ratio(seen.len() as f64, count_distinct_words(source)),
            count_punctuation(source),
            count_punctuation(target),
        ]
    }
}

fn count_distinct_words(text: &str) -> usize {
    normalize_text(text).split_whitespace().collect::<AHashSet<_>>().len()
}

fn count_punctuation(text: &str) -> f64 {
    text.split_whitespace().filter(|word| matches!(*word, "." | "," | "!" | "?" | ":" | ";")).count() as f64
}
