//! Synthetic errors in correct parallel text, and label-preserving changes. `docs/training/data.md` lists the kinds.

mod kind;
mod lexicon;
mod perturber;
mod replacement_pools;
mod rules;
mod side;
#[cfg(test)]
mod tests;
mod text;

pub use lexicon::Lexicon;
pub use perturber::{Edit, Perturbed, Perturber};
pub use side::Side;
