//! Selects, tokenizes and orders the texts of a request that a model reads.

use super::{ReferenceUse, Request};
use crate::architectures::{CometClass, MIN_TOKEN_LIMIT, MetricXConfig};
use crate::checkpoints::ModelDirectory;
use crate::heads::Heads;
use crate::input::quest::QuestFeatures;
use crate::input::words::Words;
use crate::input::{InputLayout, TokenizedPair, TokenizedText};
use crate::tokenizer::Tokenizer;
use crate::{Cache, Result};

pub(crate) struct InputEncoder {
    tokenizer: Tokenizer,
    comet: Option<CometClass>,
    has_context: bool,
    tag_class_count: Option<usize>,
    /// MetricX's prompts. Empty for other models.
    prompts: Vec<Vec<u32>>,
    is_bilingual: bool,
    quest: Option<QuestFeatures>,
    pub needs_amt: bool,
    /// Special tokens included.
    pub max_tokens: usize,
}

pub(crate) struct TokenizedRequest {
    source: TokenizedText,
    translation: TokenizedText,
    /// The byte range of each token of the translation, if the model classifies them.
    pub token_ranges: Words,
    /// The AMTs or the references, if the model reads them.
    others: Vec<TokenizedText>,
    features: Vec<f32>,
}

impl InputEncoder {
    pub fn new(directory: &ModelDirectory, heads: Heads, cache: &Cache) -> Result<Self> {
        let config = &directory.metadata.config;
        let comet = config.comet().map(|comet| comet.class);
        // COMET leaves two positions unused when it encodes a text alone.
        let unused = if comet.is_some_and(CometClass::encodes_separately) { 2 } else { 0 };
        let tokenizer = directory.open_tokenizer(cache)?;
        let prompts = config
            .metricx()
            .iter()
            .flat_map(|_| MetricXConfig::PROMPTS)
            .map(|prompt| tokenizer.encode(prompt))
            .collect::<Result<_, _>>()?;
        Ok(Self {
            tokenizer,
            comet,
            has_context: config.comet().is_some_and(|comet| comet.has_context),
            tag_class_count: config.comet().and_then(|comet| Some(comet.tagger.as_ref()?.class_count())),
            prompts,
            is_bilingual: config.expert().is_some(),
            quest: directory.open_quest_features()?,
            needs_amt: heads.amt,
            max_tokens: config.transformer.max_tokens() - unused,
        })
    }

    pub fn limit_tokens(&mut self, tokens: usize) {
        self.max_tokens = self.max_tokens.min(tokens.max(MIN_TOKEN_LIMIT));
    }

    pub fn reference_use(&self) -> ReferenceUse {
        match self.comet {
            Some(CometClass::Regression | CometClass::Unified { source: false, reference: true }) => {
                ReferenceUse::Required
            }
            Some(CometClass::Unified { reference: true, .. } | CometClass::XComet) => ReferenceUse::Optional,
            None if !self.prompts.is_empty() => ReferenceUse::Optional,
            _ => ReferenceUse::Never,
        }
    }

    /// `words` are those of the source and of the translation.
    pub fn tokenize_request(&self, request: Request, words: Option<&[Words; 2]>) -> Result<TokenizedRequest> {
        let words = words.filter(|_| self.tag_class_count.is_none());
        let tokenize_text =
            |text, index: usize| self.tokenize_text(text, words.and_then(|words| words.get(index)));
        let (translation, token_ranges) = match self.tag_class_count {
            Some(_) => TokenizedText::encode_with_ranges(&self.tokenizer, request.translation)?,
            None => (tokenize_text(request.translation, 1)?, Words::new()),
        };
        let amts = request.amts.iter().map(String::as_str).filter(|_| self.needs_amt);
        let references = request
            .references
            .iter()
            .map(String::as_str)
            .filter(|_| self.reference_use() != ReferenceUse::Never);
        Ok(TokenizedRequest {
            source: tokenize_text(request.source, 0)?,
            translation,
            token_ranges,
            others: amts.chain(references).map(|text| tokenize_text(text, 2)).collect::<Result<_>>()?,
            features: self
                .quest
                .iter()
                .flat_map(|quest| quest.compute_features(request.source, request.translation))
                .collect(),
        })
    }

    pub fn tokenize_text(&self, text: &str, words: Option<&Words>) -> Result<TokenizedText> {
        if self.has_context {
            return TokenizedText::encode_with_context(&self.tokenizer, text);
        }
        // A prompt ends in a space, which absorbs those around the text.
        let text = if self.prompts.is_empty() { text } else { text.trim() };
        TokenizedText::encode(&self.tokenizer, text, words.map(Vec::as_slice))
    }

    /// Shortens each text's context to the token limit, since a window of context alone must not be scored. Returns
    /// whether any was too long.
    pub fn trim_context(&self, request: &mut TokenizedRequest) -> bool {
        let texts = [&mut request.source, &mut request.translation].into_iter().chain(&mut request.others);
        self.has_context
            && texts.fold(false, |any, text| text.trim_context(&self.tokenizer, self.max_tokens) | any)
    }

    /// The input of a model that encodes each text alone.
    pub fn build_single_text<'a>(&'a self, text: &'a TokenizedText) -> TokenizedPair<'a> {
        TokenizedPair::with_layout(&self.tokenizer, vec![text], InputLayout::Separate)
    }

    /// Returns the inputs over which the model's predictions are averaged. With the source and references, a unified
    /// COMET model has the pass over the source, then those over each reference, then those over both.
    pub fn build_pairs<'a>(&'a self, request: &'a TokenizedRequest) -> Vec<TokenizedPair<'a>> {
        let TokenizedRequest { source: src, translation: mt, others, features, .. } = request;
        if self.is_bilingual {
            return vec![TokenizedPair::for_qe_brain(&self.tokenizer, [src, mt], features)];
        }
        let append_each_other = |first: &[&'a TokenizedText]| match others.is_empty() {
            true => vec![first.to_vec()],
            false => others.iter().map(|other| [first, &[other]].concat()).collect(),
        };
        let (layout, orders) = match self.comet {
            None if self.prompts.is_empty() => (InputLayout::Joined, append_each_other(&[src, mt])),
            None => (InputLayout::Prompted, append_each_other(&[src, mt])),
            Some(class) if class.encodes_separately() => {
                (InputLayout::Separate, append_each_other(&[mt, src]))
            }
            Some(class) if !class.reads_source() => (InputLayout::CometJoined, append_each_other(&[mt])),
            Some(_) if others.is_empty() => (InputLayout::CometJoined, vec![vec![mt, src]]),
            Some(_) => {
                let passes = [vec![vec![mt, src]], append_each_other(&[mt]), append_each_other(&[mt, src])];
                (InputLayout::CometJoined, passes.concat())
            }
        };
        let build_pair = |texts| {
            TokenizedPair::with_layout(&self.tokenizer, texts, layout)
                .with_prompts(&self.prompts)
                .with_tag_classes(self.tag_class_count)
        };
        orders.into_iter().map(build_pair).collect()
    }
}
