//! Parses `tokenizer.json`, and rejects features that would be tokenized differently from the `tokenizers` library.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::{ErrorKind, UnsupportedFeature};

/// Files need not mark these as special, but text must never give their ids.
const CONTROL_TOKENS: [&str; 5] = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"];

pub struct Definition<'a> {
    /// In order of id.
    pub vocabulary: Vec<Entry>,
    pub bos: u32,
    pub eos: u32,
    pub unknown: u32,
    pub mask: Option<u32>,
    /// JSON, for the library to read.
    pub normalizer: &'a str,
    pub pre_tokenizer: &'a str,
}

#[derive(Deserialize)]
pub struct Entry {
    pub text: String,
    pub score: f64,
    #[serde(skip)]
    pub is_control: bool,
}

#[derive(Deserialize)]
struct File<'a> {
    #[serde(default)]
    added_tokens: Vec<AddedToken>,
    #[serde(borrow)]
    normalizer: Option<&'a RawValue>,
    pre_tokenizer: Option<&'a RawValue>,
    model: Model<'a>,
}

#[derive(Deserialize)]
struct AddedToken {
    content: String,
    special: bool,
}

#[derive(Deserialize)]
struct Model<'a> {
    #[serde(rename = "type")]
    kind: Option<String>,
    unk_id: Option<u32>,
    #[serde(default)]
    byte_fallback: bool,
    #[serde(borrow)]
    vocab: &'a RawValue,
}

pub fn parse_definition(json: &[u8]) -> Result<Definition<'_>, ErrorKind> {
    let file: File = serde_json::from_slice(json)?;
    if let Some(reason) = find_unsupported_feature(&file) {
        return Err(ErrorKind::Unsupported(reason));
    }
    let mut vocabulary: Vec<Entry> = serde_json::from_str(file.model.vocab.get())?;
    let unknown = file.model.unk_id.filter(|&id| (id as usize) < vocabulary.len());
    let unknown = unknown.ok_or(UnsupportedFeature::NoUnknownPiece)?;
    for (entry, id) in vocabulary.iter_mut().zip(0..) {
        entry.is_control = id == unknown
            || CONTROL_TOKENS.contains(&entry.text.as_str())
            || file.added_tokens.iter().any(|token| token.content == entry.text);
    }
    let find_id = |text: &'static str| match vocabulary.iter().rposition(|entry| entry.text == text) {
        Some(id) => Ok(id as u32),
        None => Err(UnsupportedFeature::MissingToken(text)),
    };
    Ok(Definition {
        // T5 has no start token, and starts its decoder with the padding token.
        bos: if matches!(find_id("<pad>"), Ok(0)) { 0 } else { find_id("<s>")? },
        eos: find_id("</s>")?,
        unknown,
        mask: find_id("<mask>").ok(),
        vocabulary,
        normalizer: file.normalizer.map_or("null", RawValue::get),
        pre_tokenizer: file.pre_tokenizer.map_or("null", RawValue::get),
    })
}

fn find_unsupported_feature(file: &File) -> Option<UnsupportedFeature> {
    // XLM-R's own file predates the `type` field. Only Unigram keeps its vocabulary as a list.
    let is_list = file.model.vocab.get().starts_with('[');
    let kind = file.model.kind.as_deref().unwrap_or(if is_list { "Unigram" } else { "BPE or WordPiece" });
    if kind != "Unigram" {
        return Some(UnsupportedFeature::ModelType(kind.into()));
    }
    if file.model.byte_fallback {
        return Some(UnsupportedFeature::ByteFallback);
    }
    let added = file.added_tokens.iter().find(|token| !token.special)?;
    Some(UnsupportedFeature::AddedToken(added.content.clone()))
}
