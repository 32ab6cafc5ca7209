//! The input and the result of scoring one translation.

use std::borrow::Cow;

use mtqe_statistics::to_nfc;

use crate::{CheckOptions, Estimate, RejectionReason};

/// One translation to score. Canonically equivalent texts get the same result, and offsets index these strings.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Request<'a> {
    /// The source text.
    pub source: &'a str,
    /// The translation to score.
    pub translation: &'a str,
    /// Additional machine translations of the source. A model that reads one returns the mean over them.
    pub amts: &'a [String],
    /// Human translations. A model that reads one returns the mean over them.
    pub references: &'a [String],
    /// Replaces [`Options::checks`](crate::Options::checks) for this request.
    pub checks: Option<&'a CheckOptions>,
}

impl Request<'_> {
    /// An estimate from byte lengths, which sizes chunks before tokenization.
    pub(crate) fn estimated_tokens(self) -> usize {
        let pair = (self.source.len() + self.translation.len()) / 4 + 4;
        self.amts.iter().chain(self.references).map(|text| pair + text.len() / 4).sum::<usize>().max(pair)
    }

    /// Calls `read` with the same request in NFC. Text that is already in NFC is not copied.
    pub(super) fn with_nfc<R>(self, read: impl FnOnce(Request) -> R) -> R {
        let Self { source, translation, amts, references, checks } = self;
        let (source, translation) = (to_nfc(source), to_nfc(translation));
        let (amts, references) = (map_texts(amts, to_nfc), map_texts(references, to_nfc));
        read(Request {
            source: &source,
            translation: &translation,
            amts: &amts,
            references: &references,
            checks,
        })
    }
}

/// Copies `texts` only if `map` changes one of them.
pub(super) fn map_texts<'a>(texts: &'a [String], map: impl Fn(&'a str) -> Cow<'a, str>) -> Cow<'a, [String]> {
    match texts.iter().all(|text| matches!(map(text), Cow::Borrowed(_))) {
        true => texts.into(),
        false => texts.iter().map(|text| map(text).into_owned()).collect(),
    }
}

/// Whether a model reads a reference translation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ReferenceUse {
    /// A reference is ignored.
    Never,
    /// A reference is read if it is given.
    Optional,
    /// A request without a reference is rejected.
    Required,
}

/// The estimate for one request, or why it was rejected.
pub type Outcome = Result<Estimate, RejectionReason>;
