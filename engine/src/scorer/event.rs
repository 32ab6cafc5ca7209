//! Status reports while a model loads.

use super::Fidelity;
use crate::{Precision, Progress};

/// A status report from [`Scorer::open`](crate::Scorer::open).
#[derive(Clone, Copy, Debug)]
pub enum Event<'a> {
    /// A model file is being downloaded.
    Downloading(Progress<'a>),
    /// The cache has nothing for this model in this precision. That takes seconds.
    Preparing(Precision),
    /// The fraction of the weights that has been packed, after `Preparing`.
    Packing(f32),
    /// A faster precision was skipped, because its scores deviate from f32.
    Unfaithful(Precision, Fidelity),
}
