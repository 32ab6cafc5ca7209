//! Weight tensors in host memory or on disk.

use std::sync::Arc;

use bytes::Bytes;
use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};

use crate::Result;
use crate::error::check_length;

/// The dtype of stored weights.
#[derive(Clone, Debug, PartialEq)]
pub enum ElementType {
    F32,
    F16,
    Bf16,
    /// Each element is a signed byte times a scale. There is one scale per `group_size` consecutive elements.
    Int8 {
        scales: Arc<[f32]>,
        group_size: usize,
    },
}

impl ElementType {
    pub fn element_size(&self) -> usize {
        match self {
            Self::F32 => 4,
            Self::F16 | Self::Bf16 => 2,
            Self::Int8 { .. } => 1,
        }
    }

    /// Copies before it casts, since a safetensors file need not align its data. `first_index` is the flat index of the
    /// first element, which selects the int8 scales.
    pub fn decode_to_f32(&self, bytes: &[u8], first_index: usize, out: &mut [f32]) {
        match self {
            Self::F32 => bytemuck::cast_slice_mut(out).copy_from_slice(bytes),
            Self::F16 => bytemuck::pod_collect_to_vec::<u8, f16>(bytes).convert_to_f32_slice(out),
            Self::Bf16 => bytemuck::pod_collect_to_vec::<u8, bf16>(bytes).convert_to_f32_slice(out),
            Self::Int8 { scales, group_size } => {
                let mut decoded_count = 0;
                while decoded_count < out.len() {
                    let (scale, group_remaining) = (
                        scales[(first_index + decoded_count) / group_size],
                        group_size - (first_index + decoded_count) % group_size,
                    );
                    let elements =
                        out[decoded_count..].iter_mut().zip(&bytes[decoded_count..]).take(group_remaining);
                    elements.for_each(|(out, &byte)| *out = f32::from(byte as i8) * scale);
                    decoded_count += group_remaining;
                }
            }
        }
    }
}

/// A read-only row-major matrix in host memory or behind a reader. Clones share the data.
#[derive(Clone)]
pub struct Tensor {
    rows: usize,
    cols: usize,
    storage: Arc<TensorStorage>,
}

enum TensorStorage {
    Memory(Chunks),
    Reader(Box<ElementReader>),
}

type ElementReader = dyn Fn(usize, &mut [f32]) + Send + Sync;

type Chunks = Vec<(ElementType, Bytes)>;

impl Tensor {
    /// The matrix whose elements are the concatenation of `chunks`. This fuses separate query, key and value weights
    /// without a copy.
    pub fn new(rows: usize, cols: usize, chunks: Vec<(ElementType, Bytes)>) -> Result<Self> {
        let mut element_count = 0;
        for (element, bytes) in &chunks {
            let size = element.element_size();
            let name = format_args!("a byte buffer of {size}-byte elements");
            check_length(name, bytes.len().next_multiple_of(size), bytes.len())?;
            element_count += bytes.len() / size;
        }
        check_length(
            format_args!("the data of a {rows} x {cols} matrix"),
            rows.saturating_mul(cols),
            element_count,
        )?;
        Ok(Self::from_chunks(rows, cols, chunks))
    }

    fn from_chunks(rows: usize, cols: usize, chunks: Chunks) -> Self {
        Self { rows, cols, storage: Arc::new(TensorStorage::Memory(chunks)) }
    }

    /// A matrix that uses no memory, such as one in a file: each [`Tensor::read_f32`] calls `read` with the same
    /// arguments.
    pub fn from_reader(
        rows: usize,
        cols: usize,
        read: impl Fn(usize, &mut [f32]) + Send + Sync + 'static,
    ) -> Self {
        Self { rows, cols, storage: Arc::new(TensorStorage::Reader(Box::new(read))) }
    }

    /// # Panics
    /// If `values` does not have `rows * cols` elements.
    pub fn from_f32(rows: usize, cols: usize, values: Vec<f32>) -> Self {
        struct Floats(Vec<f32>);
        impl AsRef<[u8]> for Floats {
            fn as_ref(&self) -> &[u8] {
                bytemuck::cast_slice(&self.0)
            }
        }
        assert_eq!(values.len(), rows * cols);
        Self::from_chunks(rows, cols, vec![(ElementType::F32, Bytes::from_owner(Floats(values)))])
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn cols(&self) -> usize {
        self.cols
    }

    pub(crate) fn element_count(&self) -> usize {
        self.rows * self.cols
    }

    /// Fills `out` with the elements from flat index `start` on.
    ///
    /// # Panics
    /// If `start + out.len()` exceeds the element count.
    pub fn read_f32(&self, mut start: usize, mut out: &mut [f32]) {
        let chunks = match &*self.storage {
            TensorStorage::Memory(chunks) => chunks,
            TensorStorage::Reader(read) => {
                assert!(start + out.len() <= self.element_count(), "read past the end of a tensor");
                return read(start, out);
            }
        };
        for (element, bytes) in chunks.iter() {
            let size = element.element_size();
            let skipped = start.min(bytes.len() / size);
            let taken = out.len().min(bytes.len() / size - skipped);
            let (filled, rest) = out.split_at_mut(taken);
            element.decode_to_f32(&bytes[skipped * size..][..taken * size], skipped, filled);
            (start, out) = (start - skipped, rest);
        }
        assert!(out.is_empty(), "read past the end of a tensor");
    }

    /// The zero-copy alternative to [`Tensor::read_f32`]: borrows `len` elements from flat index `start`. `None` unless
    /// they are in memory, in one chunk, and stored as aligned f32.
    pub(crate) fn try_borrow_f32(&self, mut start: usize, len: usize) -> Option<&[f32]> {
        let TensorStorage::Memory(chunks) = &*self.storage else { return None };
        for (element, bytes) in chunks.iter() {
            let chunk_len = bytes.len() / element.element_size();
            if start >= chunk_len {
                start -= chunk_len;
                continue;
            }
            if *element != ElementType::F32 {
                return None;
            }
            // The cast fails if the chunk is misaligned, and `get` if the range continues in the next chunk.
            let values: &[f32] = bytemuck::try_cast_slice(bytes).ok()?;
            return values.get(start..start + len);
        }
        None
    }

    pub fn to_vec(&self) -> Vec<f32> {
        let mut values = vec![0.0; self.element_count()];
        self.read_f32(0, &mut values);
        values
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn read_f32_spans_unaligned_chunks_of_mixed_types() {
        let padded: Vec<u8> =
            [0].into_iter().chain([1f32, 2.0].into_iter().flat_map(f32::to_le_bytes)).collect();
        let halves: Vec<u8> = [3.0, 4.0].into_iter().flat_map(|x| f16::from_f32(x).to_le_bytes()).collect();
        let chunks =
            vec![(ElementType::F32, Bytes::from(padded).slice(1..)), (ElementType::F16, halves.into())];
        let mut out = [0.0; 2];
        Tensor::new(2, 2, chunks.clone()).unwrap().read_f32(1, &mut out);
        assert_eq!(out, [2.0, 3.0]);
        assert!(Tensor::new(3, 2, chunks.clone()).is_err());
        assert_eq!(
            [0, 2].map(|start| Tensor::new(2, 2, chunks.clone()).unwrap().try_borrow_f32(start, 2).is_none()),
            [true; 2]
        );
        assert_eq!(Tensor::from_f32(1, 3, vec![1.0, 2.0, 3.0]).try_borrow_f32(1, 2), Some(&[2.0, 3.0][..]));

        let bytes = (
            ElementType::Int8 { scales: [1.0, 0.5].into(), group_size: 2 },
            Bytes::from_static(&[1, 2, 255, 4]),
        );
        Tensor::new(2, 2, vec![bytes]).unwrap().read_f32(1, &mut out);
        assert_eq!(out, [2.0, -0.5]);
    }
}
