//! The disk cache of slow results: packed weights, compiled kernels, tokenizer indexes, self-test results.
//!
//! The cache is optional. An entry that is missing, stale or corrupt is rebuilt, and a failed write is ignored.

mod entry;
mod eviction;
mod file_entry;

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use bytes::Bytes;

pub use entry::{CacheEntry, CacheKey};
pub use eviction::PrunePolicy;
pub use file_entry::FileEntry;

#[derive(Clone, Debug)]
pub struct Cache {
    directory: Option<PathBuf>,
}

impl Cache {
    /// In `MTQE_CACHE`, or else `mtqe` in the user's cache directory.
    pub fn from_env() -> Self {
        let configured = std::env::var_os("MTQE_CACHE").filter(|path| !path.is_empty()).map(PathBuf::from);
        Self::new(configured.or_else(|| Some(dirs::cache_dir()?.join("mtqe"))))
    }

    /// `None` disables the cache.
    pub fn new(directory: Option<PathBuf>) -> Self {
        Self { directory }
    }

    pub fn directory(&self) -> Option<&Path> {
        self.directory.as_deref()
    }

    /// Returns the content, memory-mapped and aligned to 64 bytes.
    pub fn get(&self, key: &CacheKey) -> Option<Bytes> {
        entry::read_entry(self.directory()?, key)
    }

    pub fn put(&self, key: &CacheKey, content: &[u8]) {
        let Some(directory) = self.directory() else { return };
        // A read-only or full disk costs only time: the entry is rebuilt on the next run.
        let _ = self.prune(&PrunePolicy::default());
        let _ = entry::write_entry(directory, key, content);
    }

    pub fn get_or_build<E>(
        &self,
        key: &CacheKey,
        build: impl FnOnce() -> Result<Bytes, E>,
    ) -> Result<Bytes, E> {
        if let Some(content) = self.get(key) {
            return Ok(content);
        }
        build().inspect(|content| self.put(key, content))
    }

    /// As [`Cache::get_or_build`], for content that `write_content` appends to a file. `to_error` gets the path and
    /// the cause of any other I/O error.
    pub fn get_or_write_file<E>(
        &self,
        key: &CacheKey,
        write_content: impl FnOnce(&File) -> Result<(), E>,
        to_error: impl Fn(&Path, io::Error) -> E,
    ) -> Result<FileEntry, E> {
        if let Some(entry) = self.directory().and_then(|directory| FileEntry::open(directory, key)) {
            return Ok(entry);
        }
        let _ = self.prune(&PrunePolicy::default());
        FileEntry::create(self.directory(), key, write_content, to_error)
    }

    /// Lists entries and temporary files, most recently used first. Other programs' files are not listed.
    pub fn list_entries(&self) -> io::Result<Vec<CacheEntry>> {
        self.directory().map_or(Ok(Vec::new()), entry::list_entries)
    }

    pub fn total_bytes(&self) -> io::Result<u64> {
        Ok(self.list_entries()?.iter().map(|entry| entry.bytes).sum())
    }

    /// Removes orphaned temporary files and the entries that exceed `policy`, and returns what it removed.
    pub fn prune(&self, policy: &PrunePolicy) -> io::Result<Vec<CacheEntry>> {
        eviction::remove_entries(eviction::select_evicted(self.list_entries()?, policy))
    }

    /// Removes everything but the files that are being written, and returns what it removed.
    pub fn clear(&self) -> io::Result<Vec<CacheEntry>> {
        eviction::remove_entries(self.list_entries()?)
    }
}
