//! Entries that are too large for memory. They are written as a stream and read by offset, never memory-mapped.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use rayon::prelude::*;

use super::entry::{
    CHECKSUM_CHUNK_BYTES, CacheKey, HEADER_BYTES, build_header, get_entry_path, is_valid_header,
    update_last_used,
};
use crate::fs::{AtomicFile, Visibility, read_exact_at, write_all_at};
use crate::hash_bytes;

/// Reading a larger entry at every start would take longer than most jobs. It is synced before it gets its name.
const MAX_VERIFIED_BYTES: u64 = 4 << 30;

/// An open entry, whose content never changes.
pub struct FileEntry {
    pub file: File,
}

impl FileEntry {
    /// The content's offset in the file.
    pub const CONTENT_OFFSET: usize = HEADER_BYTES;

    pub(super) fn open(directory: &Path, key: &CacheKey) -> Option<Self> {
        let path = get_entry_path(directory, key);
        // A read-only cache is still usable.
        let _ = update_last_used(&path);
        let (file, mut header) = (File::open(path).ok()?, [0; HEADER_BYTES]);
        read_exact_at(&file, &mut header, 0).ok()?;
        let is_verified = file.metadata().ok()?.len() <= MAX_VERIFIED_BYTES;
        let verify = || is_verified.then(|| compute_file_checksum(&file).unwrap_or_default());
        is_valid_header(&header, key, verify).then_some(Self { file })
    }

    /// Without a `directory` that can be written, the entry is an unnamed temporary file.
    pub(super) fn create<E>(
        directory: Option<&Path>,
        key: &CacheKey,
        write_content: impl FnOnce(&File) -> Result<(), E>,
        to_error: impl Fn(&Path, io::Error) -> E,
    ) -> Result<Self, E> {
        let named = directory.and_then(|directory| {
            fs::create_dir_all(directory).ok()?;
            AtomicFile::create_unique(&get_entry_path(directory, key), Visibility::Private).ok()
        });
        let path = named.as_ref().map_or_else(std::env::temp_dir, |named| named.partial_path().into());
        let to_error = |cause| to_error(&path, cause);
        let file = named.as_ref().map_or_else(tempfile::tempfile, |named| named.file().try_clone());
        let mut file = file.map_err(to_error)?;
        file.write_all(&build_header(key, hash_bytes(&[]))).map_err(to_error)?;
        write_content(&file)?;
        if let Some(named) = named {
            let checksum = compute_file_checksum(&file).map_err(to_error)?;
            write_all_at(&file, &build_header(key, checksum), 0)
                .and_then(|()| named.commit())
                .map_err(to_error)?;
        }
        Ok(Self { file })
    }
}

fn compute_file_checksum(file: &File) -> io::Result<[u8; 16]> {
    let length = file.metadata()?.len() as usize;
    let starts = (HEADER_BYTES..length).into_par_iter().step_by(CHECKSUM_CHUNK_BYTES);
    let chunk_hashes = starts.map_init(Vec::new, |chunk, start| {
        chunk.resize(CHECKSUM_CHUNK_BYTES.min(length - start), 0);
        read_exact_at(file, chunk, start as u64).map(|()| hash_bytes(chunk))
    });
    Ok(hash_bytes(chunk_hashes.collect::<io::Result<Vec<_>>>()?.as_flattened()))
}
