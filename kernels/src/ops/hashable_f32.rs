//! A float field that lets an op derive `Hash`.

use std::hash::{Hash, Hasher};

/// Hashed by its bits.
#[derive(Clone, Copy, Debug)]
pub(crate) struct HashableF32(pub f32);

impl Hash for HashableF32 {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.to_bits().hash(state);
    }
}
