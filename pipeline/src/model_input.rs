//! The parts of a row that a scorer reads.

use mtqe_corpus::Row;
use mtqe_engine::Texts;

pub(crate) fn get_texts_with_reference(row: &Row) -> Texts<'_> {
    let Row { source, translations, amts, references, check_options, .. } = row;
    Texts { source, translations, amts, references, checks: check_options.as_deref() }
}

pub(crate) fn get_texts_without_reference(row: &Row) -> Texts<'_> {
    Texts { references: &[], ..get_texts_with_reference(row) }
}
