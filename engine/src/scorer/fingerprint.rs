//! Everything in a scorer that can change a number.

use std::fmt;

use mtqe_platform::hash_bytes;
use serde_json::json;

use super::checks::ERROR_SCORE_CEILING;
use super::{MonteCarlo, Options, Scorer};
use crate::Overlong;

/// Identifies a scorer's models and options. On one device, scorers with equal fingerprints give equal results.
///
/// It displays as `model:33a46b0d8579|config:5d41402a|precision:int8`, followed by the options that are not at their
/// defaults. `model` is [`Scorer::model_hash`], and `config` is a hash of all of the models' settings.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fingerprint(Vec<(&'static str, String)>);

impl Fingerprint {
    /// The names and values, in the order of display.
    pub fn entries(&self) -> &[(&'static str, String)] {
        &self.0
    }
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let parts: Vec<_> = self.0.iter().map(|(name, value)| format!("{name}:{value}")).collect();
        formatter.write_str(&parts.join("|"))
    }
}

impl Scorer {
    /// Returns the key under which this scorer's results may be stored or quoted.
    pub fn fingerprint(&self) -> Fingerprint {
        // The patterns have no `..`, so a new option does not compile until it is classified here.
        let Options {
            overlong,
            pretokenized,
            monte_carlo,
            ref checks,
            model_only,
            raw_heads,
            context,
            mbr,
            // The precisions in use are listed instead.
            precision: _,
            // Devices differ only in rounding, so a job may resume on another.
            device: _,
            // These change no number.
            threads: _,
            batch_rows: _,
            detail: _,
            cache: _,
        } = self.options;
        let (passes, last_layers) =
            monte_carlo.map(|MonteCarlo { passes, last_layers }| (passes, last_layers)).unzip();
        let overlong = match overlong {
            Overlong::Window => None,
            Overlong::Truncate => Some("truncate"),
            Overlong::Error => Some("error"),
        };
        let mut precisions: Vec<_> = self.members.iter().map(|member| member.precision.name()).collect();
        if precisions.iter().all(|name| *name == precisions[0]) {
            precisions.truncate(1);
        }
        let mut settings: Vec<_> = self.members.iter().map(|member| member.settings.clone()).collect();
        // A copy of a built-in model has the same settings, but is not capped unless it declares a rating scale.
        settings.extend(self.caps_errors.then(|| json!({ "error_ceiling": ERROR_SCORE_CEILING })));
        let config_digest = hash_bytes(json!(settings).to_string().as_bytes());
        let entries = [
            ("model", Some(self.model_hash())),
            ("config", Some(format!("{:08x}", u128::from_le_bytes(config_digest) >> 96))),
            ("precision", Some(precisions.join(","))),
            ("overlong", overlong.map(String::from)),
            ("pretokenized", pretokenized.then(|| "yes".into())),
            ("mc-dropout", passes.map(|count| count.to_string())),
            ("mc-layers", last_layers.flatten().map(|count| count.to_string())),
            ("src-lang", checks.src_lang.as_ref().map(ToString::to_string)),
            ("tgt-lang", checks.tgt_lang.as_ref().map(ToString::to_string)),
            ("skip-checks", (!checks.skipped.is_empty()).then(|| checks.skipped.to_string())),
            ("model-only", model_only.then(|| "yes".into())),
            ("raw-heads", raw_heads.then(|| "yes".into())),
            ("context", context.then(|| "yes".into())),
            ("mbr", mbr.then(|| "yes".into())),
        ];
        Fingerprint(entries.into_iter().filter_map(|(name, value)| Some((name, value?))).collect())
    }
}
