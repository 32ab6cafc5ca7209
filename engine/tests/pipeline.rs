//! The scoring pipeline as it runs for a GPU, on a mock device that computes with the CPU.

use std::fs;
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::{Arc, Condvar, Mutex, mpsc};
use std::thread::{self, ThreadId};
use std::time::Duration;

use bytes::Bytes;
use mtqe_engine::input::sample_pairs;
use mtqe_engine::{Cache, ChosenDevice, DeviceChoice, Error, Options, Precision, Request, Scorer, Texts};
use mtqe_kernels::{
    Batch, Device, InferenceSession, Outputs, Profile, Program, Result, Tensor, TrainingSession,
};

const TIMEOUT: Duration = Duration::from_secs(60);

/// Called before each `InferenceSession::run_batches`.
type RunHook = Arc<dyn Fn() -> Result<()> + Send + Sync>;

struct MockGpu(Box<dyn Device>, RunHook);
struct MockSession(Box<dyn InferenceSession>, RunHook);

impl InferenceSession for MockSession {
    fn run_batches(&self, batches: &[Batch]) -> Result<Vec<Outputs>> {
        self.1().and_then(|()| self.0.run_batches(batches))
    }
}

impl Device for MockGpu {
    fn name(&self) -> String {
        "mock".into()
    }

    fn inference_precisions(&self) -> Vec<Precision> {
        vec![Precision::F32]
    }

    fn training_precisions(&self) -> Vec<Precision> {
        Vec::new()
    }

    fn batch_tokens(&self) -> usize {
        256
    }

    fn concurrent_batches(&self) -> usize {
        2
    }

    fn create_inference_session(
        &self,
        program: &Program,
        weights: &[Tensor],
        precision: Precision,
        packed: Bytes,
    ) -> Result<Box<dyn InferenceSession>> {
        Ok(Box::new(MockSession(
            self.0.create_inference_session(program, weights, precision, packed)?,
            self.1.clone(),
        )))
    }

    fn create_training_session(
        &self,
        weights: &[Tensor],
        trainable: &[bool],
        precision: Precision,
    ) -> Result<Box<dyn TrainingSession>> {
        self.0.create_training_session(weights, trainable, precision)
    }

    fn estimate_training_bytes(&self, _: &Program, _: &Batch, _: &[bool], _: Precision) -> u64 {
        0
    }

    fn free_bytes(&self) -> Option<u64> {
        None
    }

    fn set_profile(&self, _: Option<&Profile>) {}
}

/// Opens a model with all heads: on the mock device if there is a `hook`, and else on the CPU.
fn open_scorer(hook: Option<RunHook>) -> Scorer {
    let (fixtures, model) =
        (Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/fixtures"), tempfile::tempdir().unwrap());
    let config = fs::read_to_string(fixtures.join("format-2/config.json")).unwrap();
    let mut config: serde_json::Value = config.parse().unwrap();
    config["mtqe"]["base"]["name"] = fixtures.join("tiny-xlmr").to_str().into();
    fs::write(model.path().join("config.json"), config.to_string()).unwrap();
    fs::copy(fixtures.join("format-2/adapter.safetensors"), model.path().join("adapter.safetensors"))
        .unwrap();
    let options = Options { precision: Some(Precision::F32), cache: Cache::new(None), ..Options::default() };
    let open_device = || {
        let cpu = DeviceChoice::Cpu.open(&options.cache)?;
        let Some(hook) = hook else { return Ok(cpu) };
        Ok(ChosenDevice { device: Box::new(MockGpu(cpu.device, hook)), why_no_gpu: None })
    };
    Scorer::open_with_device(open_device, model.path().to_str().unwrap(), &options, &|_| ()).unwrap()
}

/// Several chunks of pairs, with repeats within a chunk and across neighbouring ones.
fn create_pairs() -> Vec<(String, String)> {
    let samples: Vec<_> = sample_pairs().collect();
    let create_pair = |index: usize| {
        let id = if index.is_multiple_of(3) { index - index % 50 } else { index };
        let (source, translation) = samples[id % samples.len()];
        (format!("{id} {source}"), translation.to_owned())
    };
    (0..300).map(create_pair).collect()
}

fn to_requests(pairs: &[(String, String)]) -> Vec<Request<'_>> {
    pairs
        .iter()
        .map(|(source, translation)| Request {
            source,
            translation,
            amts: &[],
            references: &[],
            checks: None,
        })
        .collect()
}

fn get_texts((source, translation): &(String, String)) -> Texts<'_> {
    Texts {
        source,
        translations: std::slice::from_ref(translation),
        amts: &[],
        references: &[],
        checks: None,
    }
}

#[test]
fn every_interface_returns_the_results_of_single_pairs_in_order() {
    let (pairs, cpu_scorer) = (create_pairs(), open_scorer(None));
    let expected: Vec<_> = pairs.chunks(1).flat_map(|pair| cpu_scorer.score(pair).unwrap()).collect();
    let scorer = open_scorer(Some(Arc::new(|| Ok(()))));
    assert!(scorer.score(&pairs).unwrap() == expected);
    let requests = to_requests(&pairs);
    assert!(
        scorer.score_in_steps(&requests).flat_map(Result::unwrap).map(Result::unwrap).eq(expected.clone())
    );
    let mut streamed = Vec::new();
    let result = scorer.score_stream(pairs.into_iter().map(Ok::<_, Error>), get_texts, |_, outcomes| {
        streamed.extend(outcomes.iter().map(|outcome| outcome.clone().unwrap()));
        Ok(())
    });
    assert!(result.is_ok() && streamed == expected);
}

#[test]
fn second_run_starts_before_first_returns() {
    let (call_count, changed) = (Mutex::new(0), Condvar::new());
    let wait_for_second_call = move || {
        let mut count = call_count.lock().unwrap();
        *count += 1;
        changed.notify_all();
        assert!(!changed.wait_timeout_while(count, TIMEOUT, |count| *count < 2).unwrap().1.timed_out());
        Ok(())
    };
    open_scorer(Some(Arc::new(wait_for_second_call))).score(&create_pairs()).unwrap();
}

#[test]
fn single_pair_runs_on_calling_thread_and_break_stops_early() {
    let threads: Arc<Mutex<Vec<ThreadId>>> = Arc::default();
    let recorded = threads.clone();
    let scorer = open_scorer(Some(Arc::new(move || {
        recorded.lock().unwrap().push(thread::current().id());
        Ok(())
    })));
    scorer.score(&[("Da", "Yes")]).unwrap();
    assert_eq!(*threads.lock().unwrap(), [thread::current().id()]);

    let pairs: Vec<_> = (0..5000).map(|index| (index.to_string(), "word ".repeat(40))).collect();
    scorer.score_with_callback(&to_requests(&pairs), |_| ControlFlow::Break(())).unwrap();
    assert!(threads.lock().unwrap().len() < 10);
}

#[test]
fn stream_answers_each_row_before_the_next_is_sent() {
    let (sender, receiver) = mpsc::channel();
    let mut unsent = create_pairs().into_iter().take(5);
    sender.send(unsent.next()).unwrap();
    let rows = std::iter::from_fn(move || receiver.recv_timeout(TIMEOUT).unwrap());
    let mut chunk_sizes = Vec::new();
    let result = open_scorer(Some(Arc::new(|| Ok(())))).score_stream(
        rows.map(Ok::<_, Error>),
        get_texts,
        |rows, _| {
            chunk_sizes.push(rows.len());
            sender.send(unsent.next()).unwrap();
            Ok(())
        },
    );
    assert!(result.is_ok() && chunk_sizes == [1; 5]);
}

#[test]
fn device_error_ends_stream_while_input_is_open() {
    let scorer = open_scorer(Some(Arc::new(|| Err(mtqe_kernels::Error::Device("injected".into())))));
    let (sender, receiver) = mpsc::channel();
    sender.send(("Da".to_owned(), "Yes".to_owned())).unwrap();
    let result = scorer.score_stream(receiver.into_iter().map(Ok), get_texts, |_, _| unreachable!());
    assert!(matches!(result, Err(Error::Device(_))));
    assert!(matches!(scorer.score(&create_pairs()), Err(Error::Device(_))));
}
