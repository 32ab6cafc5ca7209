//! The per-op profiler, for `mtqe bench` and `--profile`.

mod cost;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

pub use cost::{OpCost, OpKey};

/// The totals of all ops with one [`OpKey`].
#[derive(Clone, Copy, Debug)]
pub struct ProfileEntry {
    pub cost: OpCost,
    pub seconds: f64,
}

/// Collects the op timings of the devices that it is set on. Clones share the entries.
#[derive(Clone, Default)]
pub struct Profile(Arc<ProfileState>);

#[derive(Default)]
struct ProfileState {
    entries: Mutex<Vec<ProfileEntry>>,
    running_batches: AtomicUsize,
}

fn lock_ignoring_poison<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Profile {
    /// Returns the entries in the order of their first ops, and resets the profile.
    pub fn take_entries(&self) -> Vec<ProfileEntry> {
        std::mem::take(&mut lock_ignoring_poison(&self.0.entries))
    }
}

/// The optional profile of a device, shared with its sessions.
#[derive(Clone, Default)]
pub(crate) struct ProfilerHandle(Arc<Mutex<Option<Profile>>>);

impl ProfilerHandle {
    pub fn set_profile(&self, profile: Option<&Profile>) {
        *lock_ignoring_poison(&self.0) = profile.cloned();
    }

    /// `None` if no profile is set.
    pub fn start_batch(&self) -> Option<BatchRecorder> {
        let profile = lock_ignoring_poison(&self.0).clone()?;
        profile.0.running_batches.fetch_add(1, Ordering::Relaxed);
        Some(BatchRecorder { profile, start_time: Instant::now() })
    }
}

pub(crate) struct BatchRecorder {
    profile: Profile,
    start_time: Instant,
}

impl BatchRecorder {
    /// The time is divided by the number of concurrent batches, so that the entries sum to wall-clock time.
    pub fn record_op(&self, cost: OpCost, seconds: f64) {
        let seconds = seconds / self.profile.0.running_batches.load(Ordering::Relaxed) as f64;
        let mut entries = lock_ignoring_poison(&self.profile.0.entries);
        match entries.iter_mut().find(|entry| entry.cost.key == cost.key) {
            Some(entry) => {
                entry.seconds += seconds;
                entry.cost.call_count += cost.call_count;
                entry.cost.task_count += cost.task_count;
                entry.cost.flops += cost.flops;
                entry.cost.bytes += cost.bytes;
            }
            None => entries.push(ProfileEntry { cost, seconds }),
        }
    }

    /// Records the time since [`ProfilerHandle::start_batch`] as one op.
    pub fn record_elapsed(&self, cost: OpCost) {
        self.record_op(cost, self.start_time.elapsed().as_secs_f64());
    }
}

impl Drop for BatchRecorder {
    fn drop(&mut self) {
        self.profile.0.running_batches.fetch_sub(1, Ordering::Relaxed);
    }
}
