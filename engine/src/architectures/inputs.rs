//! The graph inputs of every family but the Bilingual Expert.

use mtqe_kernels::{Batch, DynamicDim, Graph, IndexTensor};

use super::spec::TransformerSpec;
use crate::layers::{Collator, PackedRows, Sequence, WordRows};

/// Rows that each combine up to three encoded texts.
#[derive(Clone, Copy)]
pub(crate) struct TextGroups {
    axis: DynamicDim,
    pub members: [IndexTensor; 3],
    pub rng_counters: IndexTensor,
}

impl TextGroups {
    pub fn declare_groups(graph: &mut Graph, texts: DynamicDim) -> Self {
        let axis = graph.declare_dim();
        Self {
            axis,
            members: [(); 3].map(|()| graph.declare_row_indices(axis, texts)),
            rng_counters: graph.declare_rng_counters(axis),
        }
    }

    /// Each group is an example index and the batch indices of its texts.
    pub fn bind_groups<const N: usize>(&self, batch: &mut Batch, groups: &[(u32, [u32; N])]) {
        batch.set_row_count(self.axis, groups.len());
        for (member, &table) in self.members[..N].iter().enumerate() {
            batch.set_indices(table, groups.iter().map(|(_, indices)| indices[member]).collect());
        }
        batch.set_indices(self.rng_counters, groups.iter().flat_map(|&(example, _)| [example, 0]).collect());
    }
}

pub(crate) struct EncoderInputs {
    pub tokens: PackedRows,
    /// One row per sequence, or per text if it has breaks. Each row is a packed sequence of length 1.
    pub sequences: PackedRows,
    pub first_tokens: IndexTensor,
    pub last_tokens: IndexTensor,
    pub ids: IndexTensor,
    /// With each sequence's last id moved to its front, for a decoder.
    pub shifted_ids: IndexTensor,
    /// A 0 for each sequence, for a decoder that takes one step.
    pub start_ids: IndexTensor,
    pub positions: IndexTensor,
    pub types: IndexTensor,
    /// The texts of each sequence.
    pub groups: TextGroups,
    pub source: WordRows,
    pub target: WordRows,
    /// The tokens of each text without its context, and their indices among all tokens.
    pub without_context: Option<(PackedRows, IndexTensor)>,
    first_position: u32,
}

impl EncoderInputs {
    pub fn declare_inputs(graph: &mut Graph, spec: &TransformerSpec) -> Self {
        let (sequences, tokens) = (graph.declare_dim(), graph.declare_dim());
        Self {
            tokens: PackedRows::declare_rows(graph, sequences, tokens),
            sequences: PackedRows::declare_rows(graph, sequences, sequences),
            first_tokens: graph.declare_row_indices(sequences, tokens),
            last_tokens: graph.declare_row_indices(sequences, tokens),
            ids: graph.declare_ids(tokens, spec.vocab_size),
            shifted_ids: graph.declare_ids(tokens, spec.vocab_size),
            start_ids: graph.declare_ids(sequences, 1),
            positions: graph.declare_ids(tokens, spec.max_position_embeddings),
            types: graph.declare_ids(tokens, spec.type_vocab_size),
            groups: TextGroups::declare_groups(graph, sequences),
            source: WordRows::declare_rows(graph, tokens),
            target: WordRows::declare_rows(graph, tokens),
            without_context: None,
            first_position: spec.first_position() as u32,
        }
    }

    pub fn declare_context(&mut self, graph: &mut Graph) {
        let axis = graph.declare_dim();
        let rows = PackedRows::declare_rows(graph, self.sequences.axis, axis);
        self.without_context = Some((rows, graph.declare_row_indices(axis, self.tokens.axis)));
    }
}

impl Collator for EncoderInputs {
    fn collate_batch(&self, sequences: &[(u32, &Sequence)]) -> Batch {
        let (mut batch, mut texts, mut groups) = (Batch::default(), Vec::new(), Vec::new());
        for &(example, sequence) in sequences {
            groups.push((example, [0, 1, 2].map(|member| texts.len() as u32 + member)));
            texts.extend(sequence.iter_texts().zip(example..).map(|(ids, key)| (key, ids)));
        }
        self.groups.bind_groups(&mut batch, &groups);
        let positions = |ids: &[u32]| 0..ids.len() as u32;
        let offsets =
            self.tokens.bind_rows(&mut batch, texts.iter().map(|&(key, ids)| (key, positions(ids))));
        self.sequences.bind_rows(&mut batch, texts.iter().map(|&(key, _)| (key, 0..1)));
        batch.set_indices(self.first_tokens, offsets[..texts.len()].to_vec());
        batch.set_indices(self.last_tokens, offsets[1..].iter().map(|end| end - 1).collect());

        let iter_ids = || texts.iter().map(|(_, ids)| *ids);
        batch.set_indices(self.ids, iter_ids().flatten().copied().collect());
        let shifted = iter_ids()
            .filter_map(<[u32]>::split_last)
            .flat_map(|(last, rest)| [last].into_iter().chain(rest));
        batch.set_indices(self.shifted_ids, shifted.copied().collect());
        batch.set_indices(
            self.positions,
            iter_ids().flat_map(positions).map(|position| self.first_position + position).collect(),
        );
        batch.set_indices(self.types, vec![0; batch.get_row_count(self.tokens.axis)]);
        batch.set_indices(self.start_ids, vec![0; texts.len()]);
        if let Some((rows, token_indices)) = &self.without_context {
            let context_lengths = sequences.iter().flat_map(|(_, sequence)| &sequence.context_lengths);
            // The start token is kept.
            let kept = offsets.array_windows().zip(context_lengths);
            let kept = kept.map(|(&[start, end], length)| [start].into_iter().chain(start + 1 + length..end));
            rows.bind_rows(&mut batch, kept.clone().map(|indices| (0, indices)));
            batch.set_indices(*token_indices, kept.flatten().collect());
        }

        let (mut sources, mut targets) = (Vec::new(), Vec::new());
        for (&(example, sequence), (_, [text, ..])) in sequences.iter().zip(groups) {
            let first = offsets[text as usize];
            sources.extend(sequence.segments.first().map(|rows| (example, first, rows)));
            targets.extend(sequence.target_segments().iter().map(|rows| (example, first, rows)));
        }
        self.source.bind_rows(&mut batch, &sources);
        self.target.bind_rows(&mut batch, &targets);
        batch
    }
}
