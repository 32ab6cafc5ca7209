//! The names that a model family uses in its checkpoints.

pub(crate) struct Family {
    /// For messages.
    pub name: &'static str,
    /// The prefix of its class names in `transformers`, if that library has it.
    pub class_prefix: Option<&'static str>,
    /// Whether the `transformers` classes with a head can load the heads that mtqe saves.
    pub has_compatible_heads: bool,
    pub tensor_names: TensorNames,
}

/// Module names, without `.weight` or `.bias`. `{stack}` stands for a layer stack's name, such as `encoder`.
/// A module that the family lacks is `None`.
pub(crate) struct TensorNames {
    /// The parent of all modules except `classifier`. The checkpoint of a bare encoder may omit it.
    pub root: &'static str,
    pub token_embedding: &'static str,
    pub token_type_embedding: Option<&'static str>,
    pub position_embedding: Option<&'static str>,
    pub embedding_norm: Option<&'static str>,
    /// The list of layers, which is followed by a layer's index.
    pub layers: &'static str,
    pub layer: LayerNames,
    /// A decoder's names, if they differ from `layer`.
    pub decoder_layer: Option<LayerNames>,
    /// The table of a relative position bias.
    pub relative_bias: Option<&'static str>,
    /// The layer norm after a pre-norm stack.
    pub final_norm: Option<&'static str>,
    /// The head that predicts the score.
    pub classifier: &'static str,
}

/// Relative to one layer.
pub(crate) struct LayerNames {
    pub self_attention: AttentionNames,
    pub cross_attention: Option<AttentionNames>,
    pub feed_forward_up: &'static str,
    /// In a gated network, the projection that multiplies the activated `feed_forward_up`.
    pub feed_forward_gate: Option<&'static str>,
    pub feed_forward_down: &'static str,
    pub feed_forward_norm: &'static str,
}

pub(crate) struct AttentionNames {
    pub query: &'static str,
    pub key: &'static str,
    pub value: &'static str,
    pub output: &'static str,
    pub norm: &'static str,
}

/// Replaces `{stack}` in one of [`TensorNames`].
pub(super) fn expand_name(template: &str, stack_name: &str) -> String {
    template.replace("{stack}", stack_name)
}

/// The layers of fairseq's transformers.
pub(super) const FAIRSEQ_LAYER: LayerNames = LayerNames {
    self_attention: AttentionNames {
        query: "self_attn.q_proj",
        key: "self_attn.k_proj",
        value: "self_attn.v_proj",
        output: "self_attn.out_proj",
        norm: "self_attn_layer_norm",
    },
    cross_attention: Some(AttentionNames {
        query: "encoder_attn.q_proj",
        key: "encoder_attn.k_proj",
        value: "encoder_attn.v_proj",
        output: "encoder_attn.out_proj",
        norm: "encoder_attn_layer_norm",
    }),
    feed_forward_up: "fc1",
    feed_forward_gate: None,
    feed_forward_down: "fc2",
    feed_forward_norm: "final_layer_norm",
};
