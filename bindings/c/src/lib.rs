//! The C interface. `include/mtqe.h` is generated from this file, comments included.

use std::cell::RefCell;
use std::error::Error;
use std::ffi::{CStr, CString, c_char};
use std::num::NonZeroUsize;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::null_mut;

use mtqe_corpus::{Row, json_array};
use mtqe_engine::{
    CheckOptions, CheckOverrides, DEFAULT_MODEL, Detail, Estimate, MonteCarlo, Options, Request, Scorer,
    parse_precision,
};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// A loaded model. Threads may share it. It does not survive `fork`.
pub struct MtqeScorer(Scorer);

/// The options of `mtqe score`. NULL, 0 and false are the defaults.
#[repr(C)]
pub struct MtqeOptions {
    pub model: *const c_char,
    pub device: *const c_char,
    pub precision: *const c_char,
    pub overlong: *const c_char,
    pub threads: usize,
    pub mc_dropout: usize,
    pub mc_layers: usize,
    pub pretokenized: bool,
    /// Compute all that the model gives, for `mtqe_estimate`, and not the main number alone.
    pub all_outputs: bool,
    /// The expected languages, as BCP 47 tags.
    pub src_lang: *const c_char,
    pub tgt_lang: *const c_char,
    /// The checks to turn off: names separated by commas, or `all`.
    pub skip_checks: *const c_char,
}

/// Texts are UTF-8, and end in a zero byte. All but the first two may be NULL.
#[repr(C)]
pub struct MtqePair {
    pub source: *const c_char,
    pub translation: *const c_char,
    pub reference: *const c_char,
    /// An additional machine translation.
    pub amt: *const c_char,
    /// These replace the options of the same names for this pair.
    pub src_lang: *const c_char,
    pub tgt_lang: *const c_char,
    pub skip_checks: *const c_char,
}

thread_local!(static LAST_ERROR: RefCell<CString> = RefCell::default());

/// Why this thread's last failed call failed. The text lasts until its next one does.
#[unsafe(no_mangle)]
pub extern "C" fn mtqe_last_error() -> *const c_char {
    LAST_ERROR.with_borrow(|error| error.as_ptr())
}

/// Opens a model, and downloads it if need be. NULL is a failure.
///
/// # Safety
/// `options` is NULL, or each of its texts is NULL or ends in a zero byte.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mtqe_open(options: *const MtqeOptions) -> *mut MtqeScorer {
    catch_errors(null_mut(), || {
        // SAFETY: the caller guarantees that the pointer is NULL or valid, and all-zero is valid for every field.
        let c_options = unsafe { if options.is_null() { std::mem::zeroed() } else { options.read() } };
        // SAFETY: the caller guarantees that each string is NULL or NUL-terminated.
        let texts = [c_options.model, c_options.device, c_options.precision, c_options.overlong]
            .map(|pointer| unsafe { read_c_string(pointer) });
        let [model, device, precision, overlong] = texts;
        let last_layers = NonZeroUsize::new(c_options.mc_layers);
        if last_layers.is_some() && c_options.mc_dropout == 0 {
            return Err("mc_layers needs mc_dropout".into());
        }
        let check_texts = [c_options.src_lang, c_options.tgt_lang, c_options.skip_checks];
        // SAFETY: as for the other strings.
        let checks = unsafe { read_check_options(check_texts, &CheckOptions::default()) }?;
        let options = Options {
            checks: checks.unwrap_or_default(),
            device: device?.map(str::parse).transpose()?.unwrap_or_default(),
            precision: precision?.map(parse_precision).transpose()?.flatten(),
            overlong: overlong?.map(str::parse).transpose()?.unwrap_or_default(),
            threads: NonZeroUsize::new(c_options.threads),
            monte_carlo: NonZeroUsize::new(c_options.mc_dropout)
                .map(|passes| MonteCarlo { passes, last_layers }),
            pretokenized: c_options.pretokenized,
            detail: if c_options.all_outputs { Detail::All } else { Detail::Main },
            ..Options::default()
        };
        let scorer = Scorer::open(model?.unwrap_or(DEFAULT_MODEL), &options, &|_| ())?;
        Ok(Box::into_raw(Box::new(MtqeScorer(scorer))))
    })
}

/// Writes the main number of each pair. On a failure it gives false, and writes nothing.
///
/// # Safety
/// `scorer` is open, and `pairs` and `scores` each have `count` elements.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mtqe_score(
    scorer: *const MtqeScorer,
    pairs: *const MtqePair,
    count: usize,
    scores: *mut f32,
) -> bool {
    catch_errors(false, || {
        if scores.is_null() && count > 0 {
            return Err("scores is NULL".into());
        }
        // SAFETY: this function's contract includes that of `estimate_pairs`.
        let (.., estimates) = unsafe { estimate_pairs(scorer, pairs, count) }?;
        // SAFETY: there is an estimate for each of the `count` pairs.
        estimates
            .iter()
            .enumerate()
            .for_each(|(index, estimate)| unsafe { scores.add(index).write(estimate.main()) });
        Ok(true)
    })
}

/// Gives a JSON array with the record of each pair, for `mtqe_free_text`. NULL is a failure.
///
/// # Safety
/// `scorer` is open, and `pairs` has `count` elements.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mtqe_estimate(
    scorer: *const MtqeScorer,
    pairs: *const MtqePair,
    count: usize,
) -> *mut c_char {
    catch_errors(null_mut(), || {
        // SAFETY: this function's contract is that of `estimate_pairs`.
        let (scorer, rows, estimates) = unsafe { estimate_pairs(scorer, pairs, count) }?;
        Ok(CString::new(json_array::format_records(&rows, &estimates, scorer.fields()))?.into_raw())
    })
}

/// # Safety
/// `text` is NULL, or is from `mtqe_estimate`, unchanged and not yet freed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mtqe_free_text(text: *mut c_char) {
    if !text.is_null() {
        // SAFETY: it came from `CString::into_raw`.
        drop(unsafe { CString::from_raw(text) });
    }
}

/// # Safety
/// `scorer` is NULL, or is open and no call is using it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mtqe_close(scorer: *mut MtqeScorer) {
    if !scorer.is_null() {
        // SAFETY: it came from `Box::into_raw`.
        let scorer = unsafe { Box::from_raw(scorer) };
        drop(catch_unwind(AssertUnwindSafe(|| drop(scorer))));
    }
}

/// Turns an error or a panic into `failure`.
fn catch_errors<T>(failure: T, call: impl FnOnce() -> Result<T>) -> T {
    let result = catch_unwind(AssertUnwindSafe(call)).unwrap_or_else(|_| Err("the engine panicked".into()));
    result.unwrap_or_else(|error| {
        LAST_ERROR.set(CString::new(error.to_string().replace('\0', " ")).unwrap_or_default());
        failure
    })
}

/// # Safety
/// `pointer` is NULL, or its text ends in a zero byte and outlives the result.
unsafe fn read_c_string<'a>(pointer: *const c_char) -> Result<Option<&'a str>> {
    // SAFETY: as above.
    Ok((!pointer.is_null()).then(|| unsafe { CStr::from_ptr(pointer) }.to_str()).transpose()?)
}

/// `pointers` are `src_lang`, `tgt_lang` and `skip_checks`. Returns `None` if all are NULL.
///
/// # Safety
/// Each of `pointers` is NULL, or its text ends in a zero byte.
unsafe fn read_check_options(
    pointers: [*const c_char; 3],
    base: &CheckOptions,
) -> Result<Option<CheckOptions>> {
    // SAFETY: as above.
    let [src_lang, tgt_lang, skip_checks] = pointers.map(|pointer| unsafe { read_c_string(pointer) });
    let overrides = CheckOverrides { src_lang: src_lang?, tgt_lang: tgt_lang?, skip_checks: skip_checks? };
    Ok((overrides != CheckOverrides::default()).then(|| overrides.apply_to(base)).transpose()?)
}

/// # Safety
/// As for [`mtqe_estimate`].
unsafe fn estimate_pairs<'a>(
    scorer: *const MtqeScorer,
    pairs: *const MtqePair,
    count: usize,
) -> Result<(&'a Scorer, Vec<Row>, Vec<Estimate>)> {
    // SAFETY: it is NULL or open.
    let MtqeScorer(scorer) = unsafe { scorer.as_ref() }.ok_or("scorer is NULL")?;
    if pairs.is_null() && count > 0 {
        return Err("pairs is NULL".into());
    }
    let row = |index: usize| -> Result<Row> {
        // SAFETY: `index` is below `count`, and the caller guarantees that each string is NULL or NUL-terminated.
        let ([source, translation, reference, amt], checks) = unsafe {
            let MtqePair { source, translation, reference, amt, src_lang, tgt_lang, skip_checks } =
                pairs.add(index).read();
            let texts = [source, translation, reference, amt]
                .map(|pointer| Ok::<_, Box<dyn Error>>(read_c_string(pointer)?.map(String::from)));
            (texts, read_check_options([src_lang, tgt_lang, skip_checks], &scorer.options().checks)?)
        };
        let row = Row::new(
            source?.ok_or("its source is NULL")?,
            vec![translation?.ok_or("its translation is NULL")?],
            0,
        );
        Ok(Row {
            references: reference?.into_iter().collect(),
            amts: amt?.into_iter().collect(),
            check_options: checks.map(Into::into),
            ..row
        })
    };
    let read_pair = |index| row(index).map_err(|error| format!("pair {index} (from 0): {error}").into());
    let rows: Vec<Row> = (0..count).map(read_pair).collect::<Result<_>>()?;
    let requests =
        rows.iter().map(|Row { source, translations, amts, references, check_options, .. }| Request {
            source,
            translation: &translations[0],
            amts,
            references,
            checks: check_options.as_deref(),
        });
    let estimates = scorer.score_requests(&requests.collect::<Vec<_>>())?;
    Ok((scorer, rows, estimates))
}
