//! The names of the checks, and what a check reports.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// A named check.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Check {
    /// The source has content and the translation has none.
    Empty,
    /// The translation is a copy of the source.
    Untranslated,
    /// A side is in the wrong language, or the sides are swapped.
    Language,
    /// A format specifier or variable is missing, added or changed.
    Placeholder,
    /// A tag is missing, added or badly nested.
    Markup,
    /// A number is missing, added or changed.
    Number,
    /// A URL or mail address is missing, added or changed.
    Url,
    /// Mojibake, replacement characters or control characters.
    Encoding,
    /// The translation repeats itself and the source does not.
    Repetition,
    /// The pair occurred earlier in the input. Only `filter` reports it.
    Duplicate,
    /// A side has no text to translate. Only `filter` reports it.
    NoText,
}

impl Check {
    /// Every check, in the order in which issues are reported.
    pub const ALL: [Self; 11] = [
        Self::Empty,
        Self::Untranslated,
        Self::Language,
        Self::Placeholder,
        Self::Markup,
        Self::Number,
        Self::Url,
        Self::Encoding,
        Self::Repetition,
        Self::Duplicate,
        Self::NoText,
    ];

    /// The name in records and in `--skip-checks`.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Empty => "empty",
            Self::Untranslated => "untranslated",
            Self::Language => "language",
            Self::Placeholder => "placeholder",
            Self::Markup => "markup",
            Self::Number => "number",
            Self::Url => "url",
            Self::Encoding => "encoding",
            Self::Repetition => "repetition",
            Self::Duplicate => "duplicate",
            Self::NoText => "no_text",
        }
    }
}

impl fmt::Display for Check {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.as_str())
    }
}

/// A name that is not that of a check.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("unknown check `{name}`: expected `all` or any of {}", Check::ALL.map(Check::as_str).join(", "))]
pub struct UnknownCheckError {
    pub name: String,
}

impl FromStr for Check {
    type Err = UnknownCheckError;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let check = Self::ALL.into_iter().find(|check| check.as_str().eq_ignore_ascii_case(name));
        check.ok_or_else(|| UnknownCheckError { name: name.to_owned() })
    }
}

/// A set of checks. Its text form is that of `--skip-checks`: names separated by commas, or `all`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CheckSet(u16);

impl CheckSet {
    pub const EMPTY: Self = Self(0);
    pub const ALL: Self = Self((1 << Check::ALL.len()) - 1);

    pub const fn contains(self, check: Check) -> bool {
        self.0 & (1 << check as u16) != 0
    }

    pub const fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub const fn insert(&mut self, check: Check) {
        self.0 |= 1 << check as u16;
    }

    pub const fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// The members, in the order of [`Check::ALL`].
    pub fn iter(self) -> impl Iterator<Item = Check> {
        Check::ALL.into_iter().filter(move |&check| self.contains(check))
    }
}

impl FromIterator<Check> for CheckSet {
    fn from_iter<I: IntoIterator<Item = Check>>(checks: I) -> Self {
        Self(checks.into_iter().fold(0, |bits, check| bits | 1 << check as u16))
    }
}

impl FromStr for CheckSet {
    type Err = UnknownCheckError;

    fn from_str(names: &str) -> Result<Self, Self::Err> {
        let mut checks = Self::EMPTY;
        for name in names.split(',').map(str::trim).filter(|name| !name.is_empty()) {
            if name.eq_ignore_ascii_case("all") {
                checks = Self::ALL;
            } else {
                checks.insert(name.parse()?);
            }
        }
        Ok(checks)
    }
}

impl fmt::Display for CheckSet {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if *self == Self::ALL {
            return formatter.pad("all");
        }
        formatter.pad(&self.iter().map(Check::as_str).collect::<Vec<_>>().join(","))
    }
}

/// How certain a check is. `Error` compares greater than `Warning`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    /// A correct translation can also look like this.
    Warning,
    /// The translation is almost certainly wrong.
    Error,
}

impl Severity {
    /// The name in records.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Warning => "warning",
            Self::Error => "error",
        }
    }
}

impl fmt::Display for Severity {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.as_str())
    }
}

/// One finding of a check.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Issue {
    pub check: Check,
    pub severity: Severity,
    /// One line that names the offending item.
    pub message: String,
    /// Offset into the translation, in code points. An item that is missing from it has `start == end`.
    pub start: usize,
    /// Exclusive end offset, in code points.
    pub end: usize,
}

impl Issue {
    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}
