//! Resolves a model name to its files, locally or on the hub.

use std::path::{Path, PathBuf};

use super::comet::CometHyperparameters;
use super::file_names::{
    ADAPTER_FILE, COMET_FILE, COMET_WEIGHTS, CONFIG_FILE, FEATURES_FILE, TOKENIZER_FILES, TRANSQUEST_FILE,
    WEIGHTS_FILE, WEIGHTS_FILES,
};
use super::metadata::ModelMetadata;
use super::metricx;
use super::requirement::ModelRequirement;
use super::tensors::shards::{is_shard_index, read_shard_names};
use super::transquest::is_transquest_name;
use crate::{Error, ModelError, Result};

type Progress<'a> = &'a dyn Fn(crate::Progress);

pub(super) struct ModelLocation {
    /// Absolute.
    pub directory: PathBuf,
    /// A name that resolves to these same files.
    pub pinned_name: String,
    /// `Some` for a COMET model.
    pub checkpoint: Option<PathBuf>,
}

impl ModelLocation {
    /// `name` is a directory, a COMET checkpoint within its directory, or a hub name.
    pub fn resolve_name(name: &str, requirement: ModelRequirement, progress: Progress) -> Result<Self> {
        let local = Path::new(name);
        if local.is_file() {
            return Self::from_checkpoint(local);
        }
        let (directory, pinned_name) = if local.is_dir() {
            let directory = local.canonicalize().map_err(Error::io(local))?;
            (directory.clone(), directory.to_string_lossy().into())
        } else {
            #[cfg(feature = "hub")]
            reject_local_path(name)?;
            let directory = download_model(name, requirement, progress)?;
            (directory.clone(), pin_commit(name, &directory))
        };
        let is_comet = directory.join(COMET_FILE).exists() && !directory.join(WEIGHTS_FILE).exists();
        Ok(Self { checkpoint: is_comet.then(|| directory.join(COMET_WEIGHTS)), directory, pinned_name })
    }

    fn from_checkpoint(file: &Path) -> Result<Self> {
        // Only the directory is canonicalized: in the hub cache, the file is a symlink to a blob.
        let absolute = std::path::absolute(file).map_err(Error::io(file))?;
        let parent = absolute.parent().unwrap_or(&absolute).canonicalize().map_err(Error::io(file))?;
        let is_checkpoint = file.extension().is_some_and(|extension| extension == "ckpt");
        let Some(directory) =
            parent.parent().filter(|directory| is_checkpoint && directory.join(COMET_FILE).exists())
        else {
            let cause =
                if is_checkpoint { ModelError::MissingHyperparameters } else { ModelError::NotADirectory };
            return Err(Error::unsupported(file, cause));
        };
        let checkpoint = parent.join(file.file_name().unwrap_or_default());
        Ok(Self {
            directory: directory.into(),
            pinned_name: checkpoint.to_string_lossy().into(),
            checkpoint: Some(checkpoint),
        })
    }
}

/// Returns the first of `names` that exists in `directory`, or else `names[0]`, so that an error names the usual file.
pub(super) fn find_first_file(directory: &Path, names: &[&str]) -> PathBuf {
    names
        .iter()
        .map(|name| directory.join(name))
        .find(|path| path.exists())
        .unwrap_or(directory.join(names[0]))
}

/// Returns the directory with the configuration and tokenizer of a COMET model's encoder, which its checkpoint lacks.
pub(super) fn find_comet_encoder(model_directory: &Path, name: &str, progress: Progress) -> Result<PathBuf> {
    let has_encoder_files = |directory: &PathBuf| {
        directory.join(CONFIG_FILE).exists() && find_first_file(directory, &TOKENIZER_FILES).exists()
    };
    if let Some(directory) =
        [model_directory.into(), model_directory.join(name), name.into()].into_iter().find(has_encoder_files)
    {
        return Ok(directory);
    }
    let sets = TOKENIZER_FILES.map(|tokenizer| vec![CONFIG_FILE, tokenizer]);
    // The hub has moved these under an owner, and a cache may know them by either name.
    if name.starts_with("xlm-roberta-")
        && let Ok(directory) = fetch_files(&format!("FacebookAI/{name}"), &sets, progress)
    {
        return Ok(directory);
    }
    fetch_files(name, &sets, progress)
}

/// MetricX's checkpoints have no tokenizer.
pub(super) fn find_metricx_tokenizer(model_directory: &Path, progress: Progress) -> Result<PathBuf> {
    if find_first_file(model_directory, &TOKENIZER_FILES).exists() {
        return Ok(model_directory.into());
    }
    fetch_files(metricx::TOKENIZER_MODEL, &TOKENIZER_FILES.map(|tokenizer| vec![tokenizer]), progress)
}

/// Small files are fetched first, so that an unusable model is rejected before its weights are downloaded.
fn download_model(name: &str, requirement: ModelRequirement, progress: Progress) -> Result<PathBuf> {
    let directory = fetch_files(name, &[vec![CONFIG_FILE], vec![COMET_FILE]], progress)?;
    if directory.join(COMET_FILE).exists() {
        let settings = CometHyperparameters::read_yaml(&directory.join(COMET_FILE))?;
        // The checkpoint may name another encoder than the YAML does, so only a known one is checked here.
        if let Ok(encoder) = find_comet_encoder(&directory, settings.encoder_name(), progress) {
            requirement.check_memory(name, &ModelMetadata::read_file(&encoder.join(CONFIG_FILE))?.config)?;
        }
        return fetch_files(name, &[vec![COMET_FILE, COMET_WEIGHTS]], progress);
    }
    let mut metadata = ModelMetadata::read_file(&directory.join(CONFIG_FILE))?;
    let is_published_metricx = metadata.config.metricx().is_some() && metadata.heads.is_none();
    metricx::declare_head(&mut metadata, name)?;
    if requirement.needs_trained_head() && metadata.is_bare_encoder() {
        return Err(Error::NoEstimator(name.into()));
    }
    requirement.check_memory(name, &metadata.config)?;
    if metadata.base.is_some() {
        let with_tokenizer = TOKENIZER_FILES.map(|tokenizer| vec![CONFIG_FILE, tokenizer, ADAPTER_FILE]);
        return fetch_files(
            name,
            &[&with_tokenizer[..], &[vec![CONFIG_FILE, ADAPTER_FILE]]].concat(),
            progress,
        );
    }
    if metadata.heads.is_some_and(|heads| heads.quest_features) {
        return fetch_files(
            name,
            &[vec![CONFIG_FILE, TOKENIZER_FILES[0], WEIGHTS_FILE, FEATURES_FILE]],
            progress,
        );
    }
    let tokenizers = if is_published_metricx { vec![None] } else { TOKENIZER_FILES.map(Some).into() };
    let mut sets: Vec<Vec<&str>> = Vec::new();
    for weights in WEIGHTS_FILES {
        // Other safetensors models are spared the request for TransQuest's settings.
        let may_be_transquest = is_transquest_name(name) || weights.ends_with(".bin");
        for settings in may_be_transquest.then_some(Some(TRANSQUEST_FILE)).into_iter().chain([None]) {
            let list_files = |&tokenizer| {
                [Some(CONFIG_FILE), tokenizer, Some(weights), settings].into_iter().flatten().collect()
            };
            sets.extend(tokenizers.iter().map(list_files));
        }
    }
    let directory = fetch_files(name, &sets, progress)?;
    let weights_path = find_first_file(&directory, &WEIGHTS_FILES);
    if !is_shard_index(&weights_path) {
        return Ok(directory);
    }
    let shard_names = read_shard_names(&weights_path)?;
    fetch_files(&pin_commit(name, &directory), &[shard_names.iter().map(String::as_str).collect()], progress)
}

/// `name` at the commit of its `snapshot` directory.
fn pin_commit(name: &str, snapshot: &Path) -> String {
    let repository = name.split_once('@').map_or(name, |(repository, _)| repository);
    format!("{repository}@{}", snapshot.file_name().unwrap_or_default().display())
}

/// A mistyped path such as `runs/modle` is also a valid hub name, but must not be sent to the hub.
#[cfg(feature = "hub")]
fn reject_local_path(name: &str) -> Result<()> {
    use crate::hub;
    let path = Path::new(name);
    let is_weights_file = path.extension().is_some_and(|suffix| suffix == "ckpt" || suffix == "safetensors");
    let has_local_owner = name.split_once('/').is_some_and(|(owner, _)| Path::new(owner).is_dir());
    if name.contains('@') || !hub::is_valid_name(name) || !(is_weights_file || has_local_owner) {
        return Ok(());
    }
    match hub::Settings::from_env() {
        Ok(settings) if hub::is_cached(&settings, name) => Ok(()),
        _ => Err(Error::LocalPathNotFound(name.into())),
    }
}

#[cfg(not(feature = "hub"))]
fn fetch_files(name: &str, _: &[Vec<&str>], _: Progress) -> Result<PathBuf> {
    Err(Error::DirectoryNotFound(name.into()))
}

#[cfg(feature = "hub")]
fn fetch_files(name: &str, sets: &[Vec<&str>], progress: Progress) -> Result<PathBuf> {
    use crate::hub;
    let result =
        hub::Settings::from_env().and_then(|settings| hub::fetch_any(&settings, name, sets, progress));
    result.map_err(|cause| match cause {
        hub::Error::InvalidName(_) => Error::DirectoryNotFound(name.into()),
        cause => Error::Hub { name: name.into(), cause },
    })
}
