//! The position of a row in a file of any format.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// Lines and rows are 1-based.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Location {
    /// The first line of a row in a text file.
    Line(u64),
    /// A translation unit or a message, as in XLIFF and PO, with the line of its text.
    Unit { id: Arc<str>, line: u64 },
    /// A row of a workbook.
    SheetRow { sheet: Arc<str>, row: u64 },
    /// A row of a columnar file. `row` counts from the start of the file.
    RowGroup { group: u32, row: u64 },
}

impl Location {
    /// The key of a unit of a localization file.
    pub fn key(&self) -> Option<&str> {
        match self {
            Self::Unit { id, .. } => Some(id),
            _ => None,
        }
    }

    /// The line or row number, for an output that has room for only a number.
    pub fn number(&self) -> u64 {
        match *self {
            Self::Line(line) | Self::Unit { line, .. } => line,
            Self::SheetRow { row, .. } | Self::RowGroup { row, .. } => row,
        }
    }
}

impl From<u64> for Location {
    fn from(line: u64) -> Self {
        Self::Line(line)
    }
}

impl From<&Self> for Location {
    fn from(location: &Self) -> Self {
        location.clone()
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Line(line) => write!(f, "line {line}"),
            Self::Unit { id, line } => write!(f, "line {line} (unit {id:?})"),
            Self::SheetRow { sheet, row } => write!(f, "row {row} of sheet {sheet:?}"),
            Self::RowGroup { group, row } => write!(f, "row {row} (row group {group})"),
        }
    }
}
