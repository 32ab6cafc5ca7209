//! The state that the handlers share, and the stages of `POST /score`.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Bytes;
use axum::extract::{FromRequest, Request};
use axum::http::StatusCode;
use mtqe_corpus::{Row, json_array};
use mtqe_engine::{Fields, LanguageTag, ReferenceUse, Scorer, ScoringTask};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::limits::ServerLimits;
use crate::metrics::Metrics;
use crate::queue::{Queue, QueueError};
use crate::response::HttpError;
use crate::response_budget::ResponseBudget;

const BODY_READ_TIMEOUT: Duration = Duration::from_secs(30);

/// A body up to this size is parsed, tokenized and answered on the network thread, in about a millisecond.
const MAX_INLINE_BYTES: usize = 4 << 10;

pub struct Service {
    scorer: Arc<Scorer>,
    pub signature: String,
    pub token: Option<String>,
    pub limits: ServerLimits,
    pub queue: Queue,
    pub response_budget: ResponseBudget,
    /// Bounds the request bodies in memory, which the queue does not count yet.
    request_permits: Arc<Semaphore>,
    pub metrics: Arc<Metrics>,
    on_unsupported_language: fn(&LanguageTag),
}

/// A request's rows, with the permits that bound their memory. Work on another thread outlives a cancelled handler,
/// so it owns this.
struct AdmittedRows {
    rows: Vec<Row>,
    _permits: [OwnedSemaphorePermit; 2],
}

impl Service {
    pub fn new(
        scorer: Scorer,
        signature: String,
        token: Option<String>,
        limits: ServerLimits,
        on_unsupported_language: fn(&LanguageTag),
    ) -> Self {
        let (scorer, metrics) = (Arc::new(scorer), Arc::new(Metrics::new()));
        Self {
            queue: Queue::start(scorer.clone(), limits.max_queued_rows, metrics.clone()),
            response_budget: ResponseBudget::new(limits.max_response_bytes),
            request_permits: Arc::new(Semaphore::new(limits.max_concurrent_requests())),
            scorer,
            signature,
            token,
            limits,
            metrics,
            on_unsupported_language,
        }
    }

    pub fn fields(&self) -> Fields {
        self.scorer.fields()
    }

    /// Returns the JSON array of records.
    pub async fn score_request(self: Arc<Self>, request: Request) -> Result<Bytes, HttpError> {
        let permit =
            self.request_permits.clone().try_acquire_owned().map_err(|_| QueueError::TooManyRequests)?;
        let body = self.read_body(request).await?;
        let (body_bytes, service) = (body.len(), self.clone());
        let (admitted, task) = run_host_work(body_bytes, move || service.create_task(&body, permit)).await?;

        let (task, scorer) = (self.queue.run_task(task).await?, self.scorer.clone());
        let (admitted, estimates) =
            run_host_work(body_bytes, move || (admitted, scorer.finish_task(task))).await;
        let estimates = estimates?;
        self.metrics.record_rows(estimates.len());

        // The rows stay in the queue meanwhile, so clients that do not read cause 429s and not a growing backlog.
        let byte_count = body_bytes + json_array::estimate_result_bytes(&estimates);
        let (reservation, fields) =
            (self.response_budget.reserve_bytes(byte_count).await, self.scorer.fields());
        let format_body = move || {
            let AdmittedRows { rows, _permits } = admitted;
            reservation.attach_to_text(json_array::format_records(&rows, &estimates, fields))
        };
        Ok(run_host_work(body_bytes, format_body).await)
    }

    async fn read_body(&self, request: Request) -> Result<Bytes, HttpError> {
        let Ok(body) = tokio::time::timeout(BODY_READ_TIMEOUT, Bytes::from_request(request, &())).await
        else {
            let message = format!("the body did not arrive within {} seconds", BODY_READ_TIMEOUT.as_secs());
            return Err(HttpError::new(StatusCode::REQUEST_TIMEOUT, message));
        };
        body.map_err(|rejection| match rejection.status() {
            status @ StatusCode::PAYLOAD_TOO_LARGE => {
                let max_bytes = self.limits.max_body_bytes;
                HttpError::new(status, format!("a request may have at most {max_bytes} bytes (--max-bytes)"))
            }
            status => HttpError::new(status, rejection.body_text()),
        })
    }

    /// Parses, admits and tokenizes the rows of `body`.
    fn create_task(
        &self,
        body: &[u8],
        request_permit: OwnedSemaphorePermit,
    ) -> Result<(AdmittedRows, ScoringTask), HttpError> {
        let to_bad_request = |error| HttpError::new(StatusCode::BAD_REQUEST, error);
        let items = json_array::split_items(body).map_err(to_bad_request)?;
        let (row_count, max_rows) = (items.len(), self.limits.max_rows);
        if row_count > max_rows as usize {
            let message =
                format!("a request may have at most {max_rows} rows (--max-rows), and has {row_count}");
            return Err(HttpError::new(StatusCode::PAYLOAD_TOO_LARGE, message));
        }
        let reads_reference = self.scorer.reference_use() != ReferenceUse::Never;
        let rows = json_array::parse_rows(
            &items,
            reads_reference,
            self.scorer.needs_amt(),
            &self.scorer.options().checks,
        )
        .map_err(to_bad_request)?;
        let options = rows.iter().filter_map(|row| row.check_options.as_deref());
        let languages = options.flat_map(|options| options.iter_languages());
        languages
            .filter(|language| !self.scorer.supports_language(language))
            .for_each(self.on_unsupported_language);
        let queue_permit = self.queue.admit_rows(&rows)?;
        let task = self.scorer.create_task(&rows.iter().map(to_request).collect::<Vec<_>>())?;
        Ok((AdmittedRows { rows, _permits: [request_permit, queue_permit] }, task))
    }
}

/// Keeps the work for a large body off the network thread, where it would delay every other connection.
async fn run_host_work<T: Send + 'static>(body_bytes: usize, work: impl FnOnce() -> T + Send + 'static) -> T {
    if body_bytes <= MAX_INLINE_BYTES {
        return work();
    }
    tokio::task::spawn_blocking(work)
        .await
        .unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
}

fn to_request(row: &Row) -> mtqe_engine::Request<'_> {
    let Row { source, translations, amts, references, check_options, .. } = row;
    mtqe_engine::Request {
        source,
        translation: &translations[0],
        amts,
        references,
        checks: check_options.as_deref(),
    }
}
