//! The file of a cache entry: `KIND-HASH`, holding a header and the content.

use std::cmp::Reverse;
use std::fs::{self, DirEntry, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use rayon::prelude::*;

use crate::fs::{AtomicFile, Visibility, get_partial_file_destination, map_file};
use crate::hash_bytes;

/// The hash of the version, the checksum of the content, then zeros. Its size keeps the content aligned.
pub(super) const HEADER_BYTES: usize = 64;
pub(super) const CHECKSUM_CHUNK_BYTES: usize = 4 << 20;
const PADDING_OFFSET: usize = 32;
/// The modification time records the last use, since many file systems do not update access times.
const LAST_USED_RESOLUTION: Duration = Duration::from_secs(3600);

/// A new `version` replaces the entry of the same `kind` and `id`, so the cache does not grow when a model is
/// retrained or mtqe is upgraded.
pub struct CacheKey<'a> {
    /// The prefix of the file name.
    pub kind: &'a str,
    /// What the entry is for, such as a model's path and a precision.
    pub id: &'a str,
    /// Everything else that the content depends on.
    pub version: &'a str,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CacheEntry {
    pub path: PathBuf,
    pub kind: String,
    pub bytes: u64,
    /// Accurate to an hour.
    pub last_used: SystemTime,
    /// Whether it is a partial file: one that is being written, or that a killed process left.
    pub is_temporary: bool,
}

pub(super) fn get_entry_path(directory: &Path, key: &CacheKey) -> PathBuf {
    directory.join(format!("{}-{:032x}", key.kind, u128::from_le_bytes(hash_bytes(key.id.as_bytes()))))
}

pub(super) fn read_entry(directory: &Path, key: &CacheKey) -> Option<Bytes> {
    let path = get_entry_path(directory, key);
    // A read-only cache is still usable.
    let _ = update_last_used(&path);
    let mut header = map_file(&path).ok().filter(|file| file.len() >= HEADER_BYTES)?;
    let content = header.split_off(HEADER_BYTES);
    is_valid_header(&header, key, || Some(compute_checksum(&content))).then_some(content)
}

/// `compute_checksum` is called only if the version matches, and returns `None` to skip the comparison.
pub(super) fn is_valid_header(
    header: &[u8],
    key: &CacheKey,
    compute_checksum: impl FnOnce() -> Option<[u8; 16]>,
) -> bool {
    header[..16] == hash_bytes(key.version.as_bytes())
        && compute_checksum().is_none_or(|checksum| header[16..PADDING_OFFSET] == checksum)
}

pub(super) fn build_header(key: &CacheKey, checksum: [u8; 16]) -> Vec<u8> {
    [hash_bytes(key.version.as_bytes()), checksum, [0; 16], [0; 16]].concat()
}

pub(super) fn update_last_used(path: &Path) -> io::Result<()> {
    if path.metadata()?.modified()?.elapsed().is_ok_and(|age| age > LAST_USED_RESOLUTION) {
        File::options().write(true).open(path)?.set_modified(SystemTime::now())?;
    }
    Ok(())
}

pub(super) fn write_entry(directory: &Path, key: &CacheKey, content: &[u8]) -> io::Result<()> {
    fs::create_dir_all(directory)?;
    let entry = AtomicFile::create_unique(&get_entry_path(directory, key), Visibility::Private)?;
    entry.file().write_all(&build_header(key, compute_checksum(content)))?;
    entry.file().write_all(content)?;
    // The checksum detects an entry that a crash truncated.
    entry.commit_without_sync()
}

/// In parallel, since every startup checks all packed weights.
fn compute_checksum(content: &[u8]) -> [u8; 16] {
    let chunk_hashes: Vec<[u8; 16]> = content.par_chunks(CHECKSUM_CHUNK_BYTES).map(hash_bytes).collect();
    hash_bytes(chunk_hashes.as_flattened())
}

pub(super) fn list_entries(directory: &Path) -> io::Result<Vec<CacheEntry>> {
    let files = match fs::read_dir(directory) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        files => files?.collect::<io::Result<Vec<_>>>()?,
    };
    let mut entries: Vec<CacheEntry> = files.iter().filter_map(inspect_file).collect();
    entries.sort_by_key(|entry| Reverse(entry.last_used));
    Ok(entries)
}

/// `None` unless both the name and the header are an entry's, since `MTQE_CACHE` may hold the user's own files.
fn inspect_file(file: &DirEntry) -> Option<CacheEntry> {
    let (path, name) = (file.path(), file.file_name().into_string().ok()?);
    let destination = get_partial_file_destination(&name);
    let (kind, hash) = destination.unwrap_or(&name).rsplit_once('-')?;
    let metadata = path.symlink_metadata().ok()?;
    if hash.len() != 32 || !hash.bytes().all(|byte| byte.is_ascii_hexdigit()) || !metadata.is_file() {
        return None;
    }
    let mut header = Vec::new();
    File::open(&path).ok()?.take(HEADER_BYTES as u64).read_to_end(&mut header).ok()?;
    // A process may be killed before it writes the header.
    if !(has_header_layout(&header) || header.is_empty() && destination.is_some()) {
        return None;
    }
    Some(CacheEntry {
        path,
        kind: kind.into(),
        bytes: metadata.len(),
        last_used: metadata.modified().ok()?,
        is_temporary: destination.is_some(),
    })
}

/// Whether `header` is two hashes and zero padding. The hashes are all ASCII with a probability of 2^-32.
fn has_header_layout(header: &[u8]) -> bool {
    header.get(PADDING_OFFSET..HEADER_BYTES).is_some_and(|padding| padding.iter().all(|&byte| byte == 0))
        && !header[..PADDING_OFFSET].is_ascii()
}

/// Proves that mtqe wrote the file at `path`, by reading all of it.
pub(super) fn has_valid_checksum(path: &Path) -> bool {
    map_file(path).is_ok_and(|file| {
        file.len() >= HEADER_BYTES && file[16..PADDING_OFFSET] == compute_checksum(&file[HEADER_BYTES..])
    })
}
