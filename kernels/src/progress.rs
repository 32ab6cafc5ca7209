//! The progress of [`crate::Device::pack_weights`].

use std::sync::{Mutex, PoisonError};

/// Reports the fraction of the weight elements that are packed. Threads may share it.
pub(crate) struct PackingProgress<'a> {
    on_progress: &'a (dyn Fn(f32) + Sync),
    total_elements: usize,
    packed_elements: Mutex<usize>,
}

impl<'a> PackingProgress<'a> {
    pub fn new(total_elements: usize, on_progress: &'a (dyn Fn(f32) + Sync)) -> Self {
        Self { on_progress, total_elements, packed_elements: Mutex::new(0) }
    }

    /// The lock is held during the callback, so that the fractions arrive in increasing order.
    pub fn add_packed(&self, element_count: usize) {
        let mut packed_elements = self.packed_elements.lock().unwrap_or_else(PoisonError::into_inner);
        *packed_elements += element_count;
        (self.on_progress)(*packed_elements as f32 / self.total_elements as f32);
    }
}
