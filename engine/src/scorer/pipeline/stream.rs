//! Scoring input of any length in bounded memory.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

use super::DropGuard;
use super::result_cache::ResultCache;
use super::row_queue::RowQueue;

use crate::{CheckOptions, Error, Outcome, Request, Scorer};

/// A chunk closes when no row has come for this long, so that a program at the other end of a pipe can wait
/// for one answer before it sends more.
const BATCH_TIMEOUT: Duration = Duration::from_millis(5);
/// The same while the pipeline is empty, when a small chunk delays no other.
const IDLE_BATCH_TIMEOUT: Duration = Duration::from_micros(100);

/// The text of a row that may have several translations.
#[derive(Default)]
pub struct Texts<'a> {
    /// The source text.
    pub source: &'a str,
    /// Each is scored against `source`.
    pub translations: &'a [String],
    /// See [`Request::amts`].
    pub amts: &'a [String],
    /// See [`Request::references`].
    pub references: &'a [String],
    /// See [`Request::checks`].
    pub checks: Option<&'a CheckOptions>,
}

impl<'a> Texts<'a> {
    /// One for each translation.
    pub fn iter_requests(self) -> impl Iterator<Item = Request<'a>> {
        let Self { source, translations, amts, references, checks } = self;
        translations.iter().map(move |translation| Request { source, translation, amts, references, checks })
    }
}

impl Scorer {
    /// Scores each row's translations, which `texts` finds, against its source.
    ///
    /// `deliver` gets the rows in their order, some hundreds or thousands at a time, with one outcome for each translation.
    /// An error from `rows` is returned once the rows before it are delivered. `rows` is read on a thread that
    /// is left behind if this fails while that thread waits for input.
    pub fn score_stream<Row, E>(
        &self,
        rows: impl Iterator<Item = Result<Row, E>> + Send + 'static,
        texts: fn(&Row) -> Texts,
        mut deliver: impl FnMut(&[Row], &[Outcome]) -> Result<(), E>,
    ) -> Result<(), E>
    where
        Row: Send + 'static,
        E: From<Error> + Send + 'static,
    {
        let queue = Arc::new(RowQueue::new(self.pipeline.compute_chunk_token_limit(0)));
        let reader_queue = queue.clone();
        let reader = thread::spawn(move || read_rows(rows, texts, &reader_queue));

        let (mut cache, chunks_in_flight) = (ResultCache::default(), AtomicUsize::new(0));
        let get_timeout =
            || if chunks_in_flight.load(Ordering::Relaxed) == 0 { IDLE_BATCH_TIMEOUT } else { BATCH_TIMEOUT };
        let token_limits = (1..).map(|chunk_index| self.pipeline.compute_chunk_token_limit(chunk_index));
        let chunks =
            token_limits.map_while(|next_limit| queue.pop_chunk(next_limit, get_timeout)).map(|rows| {
                let rows = rows?;
                chunks_in_flight.fetch_add(1, Ordering::Relaxed);
                let requests: Vec<_> = rows.iter().flat_map(|row| texts(row).iter_requests()).collect();
                let chunk = self.encode_chunk(&requests, &mut cache)?;
                Ok::<_, E>((rows, chunk))
            });
        self.run_pipeline(
            chunks,
            || queue.close(None),
            |rows, outcomes| {
                chunks_in_flight.fetch_sub(1, Ordering::Relaxed);
                deliver(&rows, &outcomes)
            },
        )?;
        // A reader that panicked closed the queue too, which must not pass for the end of the input.
        reader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        Ok(())
    }
}

fn read_rows<Row, E>(
    rows: impl Iterator<Item = Result<Row, E>>,
    texts: fn(&Row) -> Texts,
    queue: &RowQueue<Row, E>,
) {
    let _close = DropGuard(|| queue.close(None));
    for row in rows {
        let row = match row {
            Ok(row) => row,
            Err(error) => return queue.close(Some(error)),
        };
        let token_count = texts(&row).iter_requests().map(Request::estimated_tokens).sum::<usize>().max(1);
        if !queue.push(row, token_count) {
            return;
        }
    }
}
