//! Builds model input sequences from a source and its translations.

use std::ops::Range;
use std::str::FromStr;

use crate::layers::{Sequence, TaggedTokens};
use crate::tokenizer::Tokenizer;

/// Each text has two, as in `<s> SRC </s></s> MT </s></s> AMT </s>`.
const SPECIAL_TOKENS_PER_TEXT: usize = 2;

/// The maximum preallocation for a sequence. A window holds only part of its pair's tokens.
const RESERVED_TOKENS: usize = 512;

/// What to do with a pair that is longer than the model's limit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Overlong {
    /// Split all texts at the same relative positions, score each window, and take the length-weighted mean.
    #[default]
    Window,
    /// Truncate as the model's original implementation does.
    Truncate,
    /// Reject the pair.
    Error,
}

impl FromStr for Overlong {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.to_ascii_lowercase().as_str() {
            "window" => Ok(Self::Window),
            "truncate" => Ok(Self::Truncate),
            "error" => Ok(Self::Error),
            _ => Err(format!("{text:?} is not one of window, truncate, error")),
        }
    }
}

/// The tokens of one text.
pub struct TokenizedText {
    ids: Vec<u32>,
    /// The index of each word's first token, if words were requested.
    word_tokens: Option<Vec<usize>>,
}

impl TokenizedText {
    /// The ids do not depend on `words`. A word is represented by the token that contains its first character.
    pub fn encode(tokenizer: &Tokenizer, text: &str, words: Option<&[Range<usize>]>) -> crate::Result<Self> {
        let Some(words) = words else { return Ok(Self { ids: tokenizer.encode(text)?, word_tokens: None }) };
        let (ids, starts): (_, Vec<usize>) = tokenizer.encode_with_starts(text)?.into_iter().unzip();
        let find_token =
            |word: &Range<usize>| starts.partition_point(|&index| index <= word.start).saturating_sub(1);
        Ok(Self { ids, word_tokens: Some(words.iter().map(find_token).collect()) })
    }

    /// As [`TokenizedText::encode`] without words, and also returns the byte range of each token in `text`.
    pub(crate) fn encode_with_ranges(
        tokenizer: &Tokenizer,
        text: &str,
    ) -> crate::Result<(Self, Vec<Range<usize>>)> {
        let (ids, mut starts): (_, Vec<usize>) = tokenizer.encode_with_starts(text)?.into_iter().unzip();
        starts.push(text.len());
        // Several tokens may share one character, such as a lone word mark and the piece after it.
        let to_range = |&[start, next]: &[usize; 2]| {
            start..(start + text[start..next].trim_end().len()).max(text.ceil_char_boundary(start + 1))
        };
        Ok((Self { ids, word_tokens: None }, starts.array_windows().map(to_range).collect()))
    }

    /// Each `</s>` in `text` is the separator token, which ends a preceding sentence.
    pub(crate) fn encode_with_context(tokenizer: &Tokenizer, text: &str) -> crate::Result<Self> {
        let sentences = text.split("</s>").map(|sentence| tokenizer.encode(sentence));
        let ids = sentences.collect::<Result<Vec<_>, _>>()?.join(&tokenizer.eos_id());
        Ok(Self { ids, word_tokens: None })
    }

    /// Removes the earliest preceding sentences until the text fits in `limit` tokens or has none left. Returns whether
    /// it was too long.
    pub(crate) fn trim_context(&mut self, tokenizer: &Tokenizer, limit: usize) -> bool {
        let excess = (self.ids.len() + SPECIAL_TOKENS_PER_TEXT).saturating_sub(limit);
        if excess > 0 {
            let ends = (1..=self.ids.len()).filter(|&end| self.ids[end - 1] == tokenizer.eos_id());
            let end = ends.clone().find(|&end| end >= excess).or(ends.max());
            self.ids.drain(..end.unwrap_or(0));
        }
        excess > 0
    }

    /// Whether the text has no tokens.
    pub fn is_empty(&self) -> bool {
        self.ids.is_empty()
    }

    fn take_prefix(&self, tokens: usize) -> TokenRange {
        TokenRange { tokens: 0..tokens, is_last: tokens == self.ids.len() }
    }
}

/// A range of one text's tokens. The last range also receives the words of a text that has no tokens.
struct TokenRange {
    tokens: Range<usize>,
    is_last: bool,
}

/// How a model's input combines several texts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InputLayout {
    /// One sequence. Truncation shortens the longest text first, as `transformers` does.
    Joined,
    /// One sequence. Truncation drops the end, as COMET does.
    CometJoined,
    /// Each text is encoded separately, with its own token limit.
    Separate,
    /// One sequence, in which each text follows a prompt and has no special token. Truncation drops the end.
    Prompted,
}

/// The texts of one input, such as a source and a translation, in the order in which the model reads them.
pub struct TokenizedPair<'a> {
    tokenizer: &'a Tokenizer,
    texts: Vec<&'a TokenizedText>,
    layout: InputLayout,
    features: &'a [f32],
    /// For [`InputLayout::Prompted`], the tokens before each text.
    prompts: &'a [Vec<u32>],
    /// `Some` if the model classifies the tokens of the first text.
    tag_class_count: Option<usize>,
}

impl<'a> TokenizedPair<'a> {
    /// The usual input, perhaps with an additional machine translation (AMT).
    pub fn new(
        tokenizer: &'a Tokenizer,
        source: &'a TokenizedText,
        translation: &'a TokenizedText,
        amt: Option<&'a TokenizedText>,
    ) -> Self {
        Self::with_layout(
            tokenizer,
            [source, translation].into_iter().chain(amt).collect(),
            InputLayout::Joined,
        )
    }

    /// `texts` has at most three elements.
    pub(crate) fn with_layout(
        tokenizer: &'a Tokenizer,
        texts: Vec<&'a TokenizedText>,
        layout: InputLayout,
    ) -> Self {
        Self { tokenizer, texts, layout, features: &[], prompts: &[], tag_class_count: None }
    }

    pub(crate) fn with_prompts(self, prompts: &'a [Vec<u32>]) -> Self {
        Self { prompts, ..self }
    }

    pub(crate) fn with_tag_classes(self, tag_class_count: Option<usize>) -> Self {
        Self { tag_class_count, ..self }
    }

    /// For QE Brain. Each window of a long pair gets the whole pair's QuEst++ `features`.
    pub fn for_qe_brain(
        tokenizer: &'a Tokenizer,
        [source, translation]: [&'a TokenizedText; 2],
        features: &'a [f32],
    ) -> Self {
        Self { features, ..Self::with_layout(tokenizer, vec![source, translation], InputLayout::Separate) }
    }

    /// The length of the longest sequence that the encoder reads, including special tokens.
    pub fn token_count(&self) -> usize {
        let lengths = self.texts.iter().map(|text_tokens| text_tokens.ids.len());
        let length =
            if self.layout == InputLayout::Separate { lengths.max().unwrap_or(0) } else { lengths.sum() };
        length + self.count_special_tokens()
    }

    /// In one sequence.
    fn count_special_tokens(&self) -> usize {
        match self.layout {
            InputLayout::Prompted => self.prompts.iter().take(self.texts.len()).map(Vec::len).sum(),
            _ => SPECIAL_TOKENS_PER_TEXT * self.texts_per_sequence(),
        }
    }

    fn texts_per_sequence(&self) -> usize {
        if self.layout == InputLayout::Separate { 1 } else { self.texts.len() }
    }

    /// Returns one sequence of at most `limit` tokens: the whole pair if it fits.
    pub fn truncate_to(&self, limit: usize) -> Sequence {
        let lengths =
            [0, 1, 2].map(|index| self.texts.get(index).map_or(0, |text_tokens| text_tokens.ids.len()));
        let capacity = limit - self.count_special_tokens();
        let kept = match (self.layout, lengths) {
            (InputLayout::Separate, _) => lengths.map(|length| length.min(capacity)),
            (InputLayout::Prompted, _) => lengths.map(|length| length.min(limit)),
            (InputLayout::CometJoined, _) => {
                lengths.map(|length| length.min(limit - 2 * SPECIAL_TOKENS_PER_TEXT))
            }
            (InputLayout::Joined, [source, translation, amt]) => {
                let amt = amt.min((capacity / 3).max(capacity.saturating_sub(source + translation)));
                let capacity = capacity - amt;
                let half = (capacity + usize::from(source > translation)) / 2;
                let source = source.min(half.max(capacity.saturating_sub(translation)));
                [source, translation.min(capacity - source), amt]
            }
        };
        let mut sequence = self.build_sequence(
            self.texts.iter().zip(kept).map(|(text_tokens, kept)| text_tokens.take_prefix(kept)),
        );
        if matches!(self.layout, InputLayout::CometJoined | InputLayout::Prompted) {
            sequence.ids.truncate(limit);
        }
        sequence
    }

    /// Returns sequences of at most `limit` tokens that contain every token and word exactly once.
    pub fn split_into_windows(&self, limit: usize) -> Vec<Sequence> {
        if self.token_count() <= limit {
            return vec![self.truncate_to(limit)];
        }
        // A boundary moves back by up to `max_shift` tokens to fall between words, and rounding adds one token per
        // text.
        let (max_shift, text_count) = ((limit / 16).min(8), self.texts_per_sequence());
        let special = self.count_special_tokens();
        let count = (self.token_count() - special).div_ceil(limit - special - text_count * (max_shift + 1));
        let find_boundary = |ids: &[u32], window: usize| {
            let even_boundary = ids.len() * window / count;
            let between_words =
                |&index: &usize| ids.get(index).is_none_or(|&id| self.tokenizer.starts_word(id));
            (even_boundary.saturating_sub(max_shift)..=even_boundary)
                .rfind(between_words)
                .unwrap_or(even_boundary)
        };
        let get_range = |text_tokens: &TokenizedText, window: usize| TokenRange {
            tokens: find_boundary(&text_tokens.ids, window)..find_boundary(&text_tokens.ids, window + 1),
            is_last: window + 1 == count,
        };
        (0..count)
            .map(|window| {
                let mut sequence =
                    self.build_sequence(self.texts.iter().map(|text_tokens| get_range(text_tokens, window)));
                // The start and end tokens are tagged once, as if the translation were whole.
                if let Some(TaggedTokens { positions, .. }) = &mut sequence.tagged_tokens {
                    *positions = usize::from(window > 0)..positions.end - usize::from(window + 1 < count);
                }
                sequence
            })
            .collect()
    }

    fn build_sequence(&self, ranges: impl Iterator<Item = TokenRange>) -> Sequence {
        let Sequence { mut ids, mut segments, mut breaks, mut context_lengths, mut tagged_tokens, .. } =
            Sequence::default();
        ids.reserve(self.token_count().min(RESERVED_TOKENS));
        for (index, (text_tokens, TokenRange { tokens, is_last })) in
            self.texts.iter().zip(ranges).enumerate()
        {
            let text_ids = &text_tokens.ids[tokens.clone()];
            if self.layout == InputLayout::Prompted {
                ids.extend(self.prompts[index].iter().chain(text_ids));
                continue;
            }
            let start_offset = ids.len();
            let is_first = start_offset == 0 || self.layout == InputLayout::Separate;
            breaks.extend((is_first && start_offset > 0).then_some(start_offset as u32));
            ids.push(if is_first { self.tokenizer.bos_id() } else { self.tokenizer.eos_id() });
            ids.extend(text_ids);
            ids.push(self.tokenizer.eos_id());
            if self.layout == InputLayout::Separate {
                let separator = text_ids.iter().rposition(|&id| id == self.tokenizer.eos_id());
                context_lengths.push(separator.map_or(0, |position| position as u32 + 1));
            }
            if let (0, Some(class_count)) = (index, self.tag_class_count) {
                tagged_tokens = Some(TaggedTokens { positions: 0..ids.len(), class_count });
            }
            if let Some(words) = &text_tokens.word_tokens {
                let before = |token| words.partition_point(|&word| word < token);
                let words =
                    &words[before(tokens.start)..if is_last { words.len() } else { before(tokens.end) }];
                let words = words.iter().map(|word| start_offset + 1 + word - tokens.start);
                segments.push(
                    [start_offset]
                        .into_iter()
                        .chain(words)
                        .chain([ids.len() - 1])
                        .map(|index| index as u32)
                        .collect(),
                );
            }
        }
        Sequence { ids, segments, breaks, features: self.features.into(), context_lengths, tagged_tokens }
    }
}
