//! Runs the checks on a pair.

use crate::issue::{Check, CheckSet, Issue};
use crate::language::{self, LanguageTag};
use crate::rules;

/// The values of `--src-lang`, `--tgt-lang` and `--skip-checks`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct CheckOptions {
    pub src_lang: Option<LanguageTag>,
    pub tgt_lang: Option<LanguageTag>,
    pub skipped: CheckSet,
}

/// Checks pairs. It is cheap to construct, and keeps no state between pairs.
#[derive(Clone, Debug, Default)]
pub struct Checker {
    options: CheckOptions,
}

impl Checker {
    pub fn new(options: CheckOptions) -> Self {
        Self { options }
    }

    pub fn options(&self) -> &CheckOptions {
        &self.options
    }

    /// The issues of `translation`, sorted by check, then errors first, then by offset.
    /// Never reports [`Check::Duplicate`] or [`Check::NoText`].
    pub fn check_pair(&self, source: &str, translation: &str) -> Vec<Issue> {
        let CheckOptions { src_lang, tgt_lang, skipped } = &self.options;
        let languages = [src_lang, tgt_lang].map(|tag| tag.as_ref().map(LanguageTag::language));
        let mut issues = rules::run_rules(source, translation, languages, *skipped);
        if !skipped.contains(Check::Language) {
            issues.extend(language::check_language(
                source,
                translation,
                src_lang.as_ref(),
                tgt_lang.as_ref(),
            ));
        }
        issues.sort_by_key(|issue| (issue.check, !issue.is_error(), issue.start));
        issues
    }
}
