//! XLM-R XL and XXL (Goyal et al., 2021): XLM-R with pre-norm layers.

use serde_json::{Map, Value};

use super::bert::{XLM_ROBERTA, parse_xlm_roberta_spec};
use super::error::ConfigError;
use super::family::{AttentionNames, Family, LayerNames, TensorNames};
use super::spec::{NormPlacement, TransformerSpec};

const CLASS_PREFIX: &str = "XLMRobertaXL";

pub(super) const XLM_ROBERTA_XL: Family = Family {
    name: "XLM-R XL",
    class_prefix: Some(CLASS_PREFIX),
    has_compatible_heads: true,
    tensor_names: TensorNames {
        embedding_norm: None,
        layer: LayerNames {
            self_attention: AttentionNames {
                norm: "attention.self_attn_layer_norm",
                ..XLM_ROBERTA.tensor_names.layer.self_attention
            },
            feed_forward_norm: "LayerNorm",
            ..XLM_ROBERTA.tensor_names.layer
        },
        final_norm: Some("encoder.LayerNorm"),
        ..XLM_ROBERTA.tensor_names
    },
};

/// One revision of XXL has the `model_type` of XLM-R, and differs only in its class name.
pub(super) fn has_xl_class(json: &Map<String, Value>) -> bool {
    let classes = json.get("architectures").and_then(Value::as_array);
    classes.into_iter().flatten().filter_map(Value::as_str).any(|class| class.starts_with(CLASS_PREFIX))
}

pub(super) fn parse_spec(json: &Map<String, Value>) -> Result<TransformerSpec, ConfigError> {
    Ok(TransformerSpec { norm_placement: NormPlacement::Pre, ..parse_xlm_roberta_spec(json)? })
}
