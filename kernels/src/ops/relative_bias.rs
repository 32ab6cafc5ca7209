//! T5's relative position bias (Raffel et al., 2020), with bidirectional bucketing.

use crate::Param;

/// Adds `table[bucket][head]` to each attention logit, after any scaling. The bucket depends on the offset, which is
/// the key's position minus the query's.
///
/// The second half of the buckets is for positive offsets. In each half, the first half has one distance per bucket,
/// and the others grow logarithmically up to `max_distance`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RelativeBias {
    /// One row for each bucket and one column for each head. It is f32 in every precision.
    pub table: Param,
    /// Greater distances have the same bucket as this one.
    pub max_distance: usize,
}

impl RelativeBias {
    /// The row of `table` for `offset`, where `table` has `bucket_count` rows.
    pub(crate) fn compute_bucket(self, bucket_count: usize, offset: isize) -> usize {
        let (side_count, distance) = (bucket_count / 2, offset.unsigned_abs());
        let (first_bucket, exact_count) = (if offset > 0 { side_count } else { 0 }, side_count / 2);
        if distance < exact_count {
            return first_bucket + distance;
        }
        // Rounded to f32 where transformers does, which decides the bucket of a distance on a boundary.
        let log_distance = libm::log(f64::from(distance as f32 / exact_count as f32)) as f32;
        let log_range = libm::log(self.max_distance as f64 / exact_count as f64) as f32;
        let log_bucket = (log_distance / log_range * (side_count - exact_count) as f32) as usize;
        first_bucket + (exact_count + log_bucket).min(side_count - 1)
    }

    /// The bucket of each offset in `-radius..=radius`.
    pub(crate) fn list_buckets(self, bucket_count: usize, radius: usize) -> Vec<usize> {
        let offsets = -radius.cast_signed()..=radius.cast_signed();
        offsets.map(|offset| self.compute_bucket(bucket_count, offset)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The expected values are from transformers' `_relative_position_bucket`. The first row is mT5's. In the second,
    /// f64 arithmetic would move some boundaries.
    #[test]
    fn bucket_boundaries_match_transformers() {
        for (max_distance, first_distances) in [
            (128, &[0, 1, 2, 3, 4, 5, 6, 7, 8, 12, 16, 23, 32, 46, 64, 91][..]),
            (160, &[0, 1, 2, 3, 4, 5, 10, 20, 40, 80]),
        ] {
            let (bias, side_count) = (RelativeBias { table: Param(0), max_distance }, first_distances.len());
            for distance in 0..1536 {
                let expected = first_distances.partition_point(|&first| first <= distance) - 1;
                let actual = [-distance, distance].map(|offset| bias.compute_bucket(2 * side_count, offset));
                assert_eq!(
                    actual,
                    [expected, if distance > 0 { side_count + expected } else { 0 }],
                    "{distance}"
                );
            }
        }
    }
}
