//! Spills rows to disk, so that a job can see the whole of a pipe before it processes the first row.

use std::path::Path;

use crate::{Result, Row, Rows, SpillFile};

/// Writes rows to a compressed temporary file.
pub struct RowSpill {
    file: SpillFile,
    row_count: u64,
    buffer: Vec<u8>,
}

impl RowSpill {
    /// Uses the directory of `output_path`, or else the temporary directory.
    pub fn create_beside(output_path: Option<&Path>) -> Result<Self> {
        Ok(Self { file: SpillFile::create_beside_path(output_path)?, row_count: 0, buffer: Vec::new() })
    }

    pub fn write_row(&mut self, row: Row) -> Result<()> {
        self.buffer.clear();
        serde_json::to_writer(&mut self.buffer, &row).expect("a row is JSON");
        self.row_count += 1;
        self.file.write_record(&self.buffer)
    }

    /// The rows that were written, in the format of `original`, and then `last_error` if there is one.
    pub fn into_rows(self, original: Rows, mut last_error: Option<crate::Error>) -> Result<Rows> {
        let Self { mut file, row_count, mut buffer } = self;
        let (mut reader, mut indices) = (file.open_reader()?, 0..row_count);
        Ok(Rows::new(original.paths, original.source_format, move || {
            if indices.next().is_none() {
                return last_error.take().map_or(Ok(None), Err);
            }
            reader.read_record(&mut buffer)?;
            Ok(Some(serde_json::from_slice(&buffer).expect("write_row wrote it")))
        }))
    }
}
