//! A weights file that someone may overwrite while its model is in use.
//!
//! It is read with `pread` and not memory-mapped: a map of a truncated file raises SIGBUS, and gives no point at
//! which to check the data. Replacing the file by a rename, or deleting it, leaves the open file as it was.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::time::SystemTime;

use mtqe_platform::cache::FileEntry;
use mtqe_platform::fs::read_exact_at;

const SAMPLE_COUNT: u64 = 16;
const SAMPLE_BYTES: u64 = 64;

pub(super) struct WatchedFile {
    path: PathBuf,
    file: File,
    initial_state: FileState,
    /// Never cleared, since values that were read meanwhile may have been kept.
    has_changed: AtomicBool,
    read_count: AtomicU64,
    /// The value of `read_count` before the last successful check.
    checked_read_count: AtomicU64,
}

/// Writing to a file changes this. The inode's change time is left out, since a harmless rename changes it too.
#[derive(PartialEq)]
struct FileState {
    length: u64,
    /// `None` for a cache entry, whose modification time records its last use.
    modified: Option<SystemTime>,
    /// Evenly spaced bytes, for a copy that restores an equal modification time.
    samples: Vec<u8>,
}

impl FileState {
    fn read(file: &File, includes_time: bool) -> io::Result<Self> {
        let metadata = file.metadata()?;
        let (length, mut samples) = (metadata.len(), Vec::new());
        for index in 1..=SAMPLE_COUNT {
            let end = length / SAMPLE_COUNT * index;
            let mut sample = vec![0; end.min(SAMPLE_BYTES) as usize];
            read_exact_at(file, &mut sample, end.saturating_sub(SAMPLE_BYTES))?;
            samples.extend(sample);
        }
        Ok(Self { length, modified: includes_time.then(|| metadata.modified()).transpose()?, samples })
    }
}

impl WatchedFile {
    pub fn open(path: &Path) -> io::Result<Self> {
        Self::new(path, File::open(path)?, true)
    }

    /// `path` is for messages.
    pub fn from_cache_entry(path: &Path, entry: FileEntry) -> io::Result<Self> {
        Self::new(path, entry.file, false)
    }

    fn new(path: &Path, file: File, watches_time: bool) -> io::Result<Self> {
        let (initial_state, (has_changed, read_count, checked_read_count)) =
            (FileState::read(&file, watches_time)?, Default::default());
        Ok(Self { path: path.into(), file, initial_state, has_changed, read_count, checked_read_count })
    }

    /// The size when it was opened.
    pub fn length(&self) -> u64 {
        self.initial_state.length
    }

    /// Fills `bytes` from `offset`. They are valid only if a later [`WatchedFile::check_reads`] succeeds.
    pub fn read_unchecked(&self, offset: u64, bytes: &mut [u8]) {
        if read_exact_at(&self.file, bytes, offset).is_err() {
            self.has_changed.store(true, SeqCst);
        }
        self.read_count.fetch_add(1, SeqCst);
    }

    /// Fails unless every read so far returned the original content. Without new reads the file is not examined, so
    /// a model that is entirely in memory keeps working.
    pub fn check_reads(&self) -> mtqe_kernels::Result<()> {
        let read_count = self.read_count.load(SeqCst);
        if read_count > self.checked_read_count.load(SeqCst) {
            // A write updates the modification time before the data, so a check after the read cannot miss it.
            if FileState::read(&self.file, self.initial_state.modified.is_some())
                .is_ok_and(|state| state == self.initial_state)
            {
                self.checked_read_count.fetch_max(read_count, SeqCst);
            } else {
                self.has_changed.store(true, SeqCst);
            }
        }
        match self.has_changed.load(SeqCst) {
            true => Err(mtqe_kernels::Error::WeightsChanged { path: self.path.clone() }),
            false => Ok(()),
        }
    }
}
