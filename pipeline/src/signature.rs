//! Everything except the text that a score depends on: one line for a paper to quote, and the key of the journal.

use std::fmt;

use mtqe_engine::{Fields, Scorer};
use mtqe_estimate::RecordField;

/// The version, the [`Scorer::fingerprint`] and the optional inputs that the model reads, displayed as
/// `mtqe:0.2.0|model:33a46b0d8579|config:5d41402a|precision:int8|reference:yes`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Signature {
    entries: Vec<(&'static str, String)>,
}

impl Signature {
    pub fn new(scorer: &Scorer, reference_count: usize, amt_count: usize) -> Self {
        let mut entries = vec![("mtqe", env!("CARGO_PKG_VERSION").into())];
        entries.extend_from_slice(scorer.fingerprint().entries());
        let references = if reference_count == 1 { "yes".into() } else { reference_count.to_string() };
        entries.extend((reference_count > 0).then_some(("reference", references)));
        entries.extend((amt_count > 0).then(|| ("amts", amt_count.to_string())));
        Self { entries }
    }

    pub(crate) fn with_entries(mut self, entries: impl IntoIterator<Item = (&'static str, String)>) -> Self {
        self.entries.extend(entries);
        self
    }

    /// Adds the outputs that are computed, since a journal stores only those.
    pub(crate) fn to_journal_key(&self, fields: Fields) -> String {
        let names: Vec<_> = RecordField::list_present(fields, true).map(RecordField::name).collect();
        format!("{self}|outputs:{}", names.join(","))
    }
}

impl fmt::Display for Signature {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let parts: Vec<_> = self.entries.iter().map(|(name, value)| format!("{name}:{value}")).collect();
        formatter.write_str(&parts.join("|"))
    }
}
