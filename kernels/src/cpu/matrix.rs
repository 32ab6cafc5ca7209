//! Views of row-major matrices.

use std::marker::PhantomData;
use std::ops::Range;

/// The maximum rows of one parallel task. Fixed, so that reductions over rows do not depend on the thread count.
pub(crate) const ROWS_PER_TASK: usize = 12;

/// A read-only strided view of a matrix.
#[derive(Clone, Copy)]
pub(crate) struct MatrixView<'a> {
    /// Starts at the first element of the view.
    pub data: &'a [f32],
    pub rows: usize,
    pub cols: usize,
    pub stride: usize,
}

impl<'a> MatrixView<'a> {
    pub fn from_dense(data: &'a [f32], cols: usize) -> Self {
        Self { data, rows: data.len() / cols, cols, stride: cols }
    }

    #[inline(always)]
    pub fn row(&self, row: usize) -> &'a [f32] {
        &self.data[row * self.stride..][..self.cols]
    }

    pub fn submatrix(self, rows: Range<usize>, cols: Range<usize>) -> Self {
        let data = &self.data[rows.start * self.stride + cols.start..];
        Self { data, rows: rows.len(), cols: cols.len(), stride: self.stride }
    }
}

/// A mutable strided view of a matrix. Unlike a slice, it can be split by columns between threads.
pub(crate) struct MatrixViewMut<'a> {
    data: *mut f32,
    rows: usize,
    cols: usize,
    stride: usize,
    borrow: PhantomData<&'a mut [f32]>,
}

// SAFETY: like `&mut [f32]`, a view has exclusive access to its elements.
unsafe impl Send for MatrixViewMut<'_> {}

impl<'a> MatrixViewMut<'a> {
    pub fn from_dense(data: &'a mut [f32], cols: usize) -> Self {
        Self { data: data.as_mut_ptr(), rows: data.len() / cols, cols, stride: cols, borrow: PhantomData }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn cols(&self) -> usize {
        self.cols
    }

    #[inline(always)]
    pub fn row(&mut self, row: usize) -> &mut [f32] {
        assert!(row < self.rows);
        // SAFETY: the row is inside this view, no other view overlaps it, and `self` stays borrowed.
        unsafe { std::slice::from_raw_parts_mut(self.data.add(row * self.stride), self.cols) }
    }

    /// The same view for a shorter lifetime, which can be split without consuming `self`.
    pub fn reborrow(&mut self) -> MatrixViewMut<'_> {
        MatrixViewMut { borrow: PhantomData, ..*self }
    }

    /// Splits off the first `count` rows, or all if there are fewer.
    pub fn take_rows(&mut self, count: usize) -> Self {
        let taken = Self { rows: count.min(self.rows), ..*self };
        self.data = self.data.wrapping_add(taken.rows * self.stride);
        self.rows -= taken.rows;
        taken
    }

    /// Splits off the first `count` columns, or all if there are fewer.
    pub fn take_cols(&mut self, count: usize) -> Self {
        let taken = Self { cols: count.min(self.cols), ..*self };
        self.data = self.data.wrapping_add(taken.cols);
        self.cols -= taken.cols;
        taken
    }
}
