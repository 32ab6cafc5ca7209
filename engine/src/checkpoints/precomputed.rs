//! The results of a built-in model's first use that do not depend on the user's machine.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// `models/NAME/precomputed.json`. What it lacks is computed at first use, as for any other model.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Precomputed {
    /// Of the adapter, its configuration and the sample pairs.
    pub inputs_hash: String,
    /// Of the merged weights and the tokenizer.
    pub digest: Option<[u8; 16]>,
    /// The correlation and the mean error against f32, for each packed layout in which they were measured.
    pub fidelity: BTreeMap<String, [f64; 2]>,
    /// Each output's values over the validation pairs, in f32.
    pub f32_values: Option<Vec<Vec<f32>>>,
}
