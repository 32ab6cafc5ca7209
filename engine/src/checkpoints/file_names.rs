//! The names of the files in a model directory.

/// The configuration.
pub const CONFIG_FILE: &str = "config.json";
/// The first that a directory has is its tokenizer.
pub const TOKENIZER_FILES: [&str; 3] = ["tokenizer.json", "sentencepiece.bpe.model", "spiece.model"];
/// Files that `transformers` reads beside the tokenizer.
pub const TOKENIZER_EXTRAS: [&str; 2] = ["tokenizer_config.json", "special_tokens_map.json"];
/// What a QE Brain needs to compute the QuEst++ features.
pub const FEATURES_FILE: &str = "features.bin";
/// The weights of a full model.
pub const WEIGHTS_FILE: &str = "model.safetensors";
/// The weights of an adapter. The name differs so that `transformers` does not load it as a full model.
pub const ADAPTER_FILE: &str = "adapter.safetensors";

/// The settings that a training run saves beside its model.
pub const RECIPE_FILE: &str = "recipe.toml";

/// The first that a directory has is a full model's weights, or the index of their shards.
pub(super) const WEIGHTS_FILES: [&str; 4] =
    [WEIGHTS_FILE, "model.safetensors.index.json", "pytorch_model.bin", "pytorch_model.bin.index.json"];
pub(super) const TRANSQUEST_FILE: &str = "model_args.json";
pub(super) const COMET_FILE: &str = "hparams.yaml";
pub(super) const COMET_WEIGHTS: &str = "checkpoints/model.ckpt";
