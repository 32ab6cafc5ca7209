//! Downloads models from the Hugging Face hub into the cache that its Python library also uses.

mod client;
mod download;
mod error;
mod name;
mod proxy;
mod rate_limit;
mod settings;
mod store;

use std::path::{Path, PathBuf};

use client::{Client, RemoteFile};
pub use error::Error;
use mtqe_platform::system::{get_available_disk_space, get_disk_size};
use name::ModelId;
pub use proxy::ProxySettings;
pub use settings::Settings;
use store::RepositoryCache;

use crate::{Cache, Progress};

/// As [`fetch_files`], for the first of several sets of files that the cache has, or else that the hub has.
pub fn fetch_any(
    settings: &Settings,
    name: &str,
    sets: &[Vec<&str>],
    progress: &dyn Fn(Progress),
) -> Result<PathBuf, Error> {
    let parsed = ModelId::parse(name)?;
    let store = RepositoryCache::new(&settings.cache, &parsed);
    if let Some(snapshot) = sets.iter().find_map(|files| store.find_snapshot(files)) {
        return Ok(snapshot);
    }
    let mut errors = Vec::new();
    for files in sets {
        let lacks_file = |error: &Error| matches!(error, Error::MissingFile { file, .. } if files.contains(&file.as_str()));
        if errors.iter().any(lacks_file) {
            continue;
        }
        match fetch_files(settings, name, files, progress) {
            // A mirror's bare 403 or 404 does not say whether the model or only this file is missing.
            Err(error @ (Error::MissingFile { .. } | Error::NotFound { .. } | Error::Forbidden { .. })) => {
                errors.push(error);
            }
            result => return result,
        }
    }
    // `MissingFile` is the more specific error.
    let error = errors.into_iter().min_by_key(|error| !matches!(error, Error::MissingFile { .. }));
    Err(error.unwrap_or(Error::InvalidFileName(String::new())))
}

pub(crate) fn is_valid_name(name: &str) -> bool {
    ModelId::parse(name).is_ok()
}

/// Whether the cache has any file of the model `name`.
pub(crate) fn is_cached(settings: &Settings, name: &str) -> bool {
    ModelId::parse(name).is_ok_and(|name| RepositoryCache::new(&settings.cache, &name).exists())
}

/// Returns the snapshot directory that holds `files` of `name` (`owner/name` or `owner/name@revision`), all from one
/// commit.
///
/// If the cache has them all, no request is sent, even if the branch has moved since. Otherwise they come from the
/// branch's current commit, so two calls for different files can return different directories.
pub fn fetch_files(
    settings: &Settings,
    name: &str,
    files: &[&str],
    progress: &dyn Fn(Progress),
) -> Result<PathBuf, Error> {
    let name = ModelId::parse(name)?;
    if let Some(file) = files.iter().find(|file| !name::is_safe_path(file)) {
        return Err(Error::InvalidFileName(file.to_string()));
    }
    let store = RepositoryCache::new(&settings.cache, &name);
    if let Some(snapshot) = store.find_snapshot(files) {
        return Ok(snapshot);
    }
    if settings.offline {
        return Err(Error::Offline { model: name.to_string(), cache: settings.cache.clone() });
    }

    let client = Client::new(settings, &name, progress)?;
    // All metadata is fetched first, so that a missing file is reported before any download.
    let remotes = client.fetch_all_metadata(files)?;
    let commit = &remotes.first().ok_or(Error::InvalidFileName(String::new()))?.commit;
    let is_missing =
        |remote: &&RemoteFile| !store.blob_path(remote).is_file() && !store.contains_file(remote);
    check_disk_space(&settings.cache, remotes.iter().filter(is_missing))?;
    for remote in &remotes {
        let (_lock, blob) = (store.lock_blob(remote), store.blob_path(remote));
        let is_downloaded = || blob.is_file() || store.contains_file(remote);
        // Where locks do not work, another process may finish first and remove this one's partial file.
        if !is_downloaded()
            && let Err(error) = download::download_blob(&client, remote, &blob, progress)
            && !is_downloaded()
        {
            return Err(error);
        }
        if !store.contains_file(remote) {
            store.link_blob(remote)?;
        }
    }
    // Last, so that an interrupted update leaves the older snapshot in use.
    store.write_ref(commit)?;
    Ok(store.snapshot_path(commit))
}

/// A pickle is later copied to mtqe's own cache, so it counts twice if that is on the same disk.
fn check_disk_space<'a>(hub_cache: &Path, files: impl Iterator<Item = &'a RemoteFile>) -> Result<(), Error> {
    let is_same_disk = Cache::from_env().directory().and_then(get_disk_size) == get_disk_size(hub_cache);
    let count_bytes = |file: &RemoteFile| {
        let is_copied = is_same_disk && [".ckpt", ".bin"].iter().any(|suffix| file.name.ends_with(suffix));
        file.size.saturating_mul(if is_copied { 2 } else { 1 })
    };
    let required = files.map(count_bytes).fold(0, u64::saturating_add);
    match get_available_disk_space(hub_cache).filter(|&available| available < required) {
        Some(available) => Err(Error::DiskSpace { cache: hub_cache.into(), required, available }),
        None => Ok(()),
    }
}
