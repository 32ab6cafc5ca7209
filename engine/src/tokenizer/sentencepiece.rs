//! SentencePiece's own model file, which is all the tokenizer that TransQuest, mBART-50 and mT5 ship.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use prost::Message;
use serde_json::json;

use super::{ErrorKind, UnsupportedFeature};

/// The fields that we read of `sentencepiece_model.proto`.
#[derive(Message)]
struct Model {
    #[prost(message, repeated, tag = "1")]
    pieces: Vec<Piece>,
    #[prost(message, optional, tag = "2")]
    trainer: Option<Trainer>,
    #[prost(message, optional, tag = "3")]
    normalizer: Option<Normalizer>,
}

#[derive(Message)]
struct Piece {
    #[prost(string, tag = "1")]
    text: String,
    #[prost(float, tag = "2")]
    score: f32,
}

#[derive(Message)]
struct Trainer {
    #[prost(int32, optional, tag = "3")]
    model_type: Option<i32>,
}

#[derive(Message)]
struct Normalizer {
    #[prost(bytes = "vec", tag = "2")]
    table: Vec<u8>,
}

const UNIGRAM: i32 = 1;

/// Returns the equivalent `tokenizer.json`. T5 uses SentencePiece's ids. In fairseq's, four control tokens replace
/// SentencePiece's three, and `<mask>` comes last. As in `transformers`, an unknown character is never split into bytes.
pub fn to_json(file: &[u8]) -> Result<Vec<u8>, ErrorKind> {
    let model = Model::decode(file).map_err(|error| ErrorKind::Corrupt(error.into()))?;
    if model.trainer.and_then(|trainer| trainer.model_type).is_some_and(|kind| kind != UNIGRAM) {
        return Err(UnsupportedFeature::ModelType("BPE, word or character".into()).into());
    }
    let (controls, pieces) = model.pieces.split_at(model.pieces.len().min(3));
    let controls: Vec<&str> = controls.iter().map(|piece| piece.text.as_str()).collect();
    let (controls, unknown_id, mask) = match controls[..] {
        ["<unk>", "<s>", "</s>"] => (vec!["<s>", "<pad>", "</s>", "<unk>"], 3, Some(("<mask>", 0.0))),
        ["<pad>", "</s>", "<unk>"] => (controls, 2, None),
        _ => {
            return Err(
                UnsupportedFeature::ControlTokens(controls.into_iter().map(String::from).collect()).into()
            );
        }
    };
    let pieces = pieces.iter().map(|piece| (piece.text.as_str(), f64::from(piece.score)));
    let vocabulary: Vec<_> = controls.into_iter().map(|text| (text, 0.0)).chain(pieces).chain(mask).collect();
    let table = model.normalizer.map(|normalizer| normalizer.table).filter(|table| !table.is_empty());
    let metaspace = json!({ "type": "Metaspace", "replacement": "▁", "prepend_scheme": "always" });
    Ok(serde_json::to_vec(&json!({
        "normalizer": table.map(|table| json!({ "type": "Precompiled", "precompiled_charsmap": BASE64_STANDARD.encode(table) })),
        "pre_tokenizer": { "type": "Sequence", "pretokenizers": [{ "type": "WhitespaceSplit" }, metaspace] },
        "model": { "type": "Unigram", "unk_id": unknown_id, "vocab": vocabulary },
    }))?)
}
