//! The reference implementation: every forward op in plain f64. Gradients are checked against its finite differences,
//! so it has no backward ops.

use crate::ops::{
    Add, Attention, BinaryOp, CrossEntropy, HashableF32, LayerNorm, Linear, Lstm, Op, Pool,
    SCALAR_MIX_EPSILON, ScalarMix, Unfold,
};
use crate::philox::philox;
use crate::{
    Activation, AdamStepArgs, AttentionMask, Batch, Dropout, Param, ParamGroupOptions, Pooling, Program,
    Value,
};

type Matrix = Vec<Vec<f64>>;

/// `weights` and the results are flat and row-major.
pub(super) fn run_program(program: &Program, weights: &[Vec<f64>], batch: &Batch) -> Vec<Vec<f64>> {
    let mut interpreter =
        Interpreter { program, weights, batch, values: vec![Vec::new(); program.graph.values.len()] };
    for op in program.ops() {
        if let Op::LayerNorm(LayerNorm { sum, .. }) = op {
            interpreter.values[sum.out.0] = interpreter.evaluate_op(&Op::Add(*sum)).1;
        }
        let (out, matrix) = interpreter.evaluate_op(op);
        interpreter.values[out.0] = matrix;
    }
    program.outputs.iter().map(|out| interpreter.values[out.0].concat()).collect()
}

/// One AdamW step of one weight (Loshchilov and Hutter, 2019).
pub(super) fn apply_adam(
    adam: &AdamStepArgs,
    options: &ParamGroupOptions,
    gradient: f64,
    [weight, first, second]: [f64; 3],
) -> [f64; 3] {
    let first = adam.beta1 * first + (1.0 - adam.beta1) * gradient;
    let second = adam.beta2 * second + (1.0 - adam.beta2) * gradient * gradient;
    let unbiased = |moment: f64, beta: f64| moment / (1.0 - beta.powf(f64::from(adam.step)));
    let direction = unbiased(first, adam.beta1) / (unbiased(second, adam.beta2).sqrt() + adam.epsilon);
    [weight - options.learning_rate * (direction + options.weight_decay * weight), first, second]
}

struct Interpreter<'a> {
    program: &'a Program,
    weights: &'a [Vec<f64>],
    batch: &'a Batch,
    values: Vec<Matrix>,
}

impl Interpreter<'_> {
    fn evaluate_op(&self, op: &Op) -> (Value, Matrix) {
        let index = |index_tensor, row: usize| self.batch.get_indices(index_tensor)[row] as usize;
        match op {
            Op::Input(op) => {
                let (input, cols) = (self.batch.get_input(op.out), self.program.get_shape(op.out).cols);
                self.map_elements(op.out, |row, col| input[row * cols + col].into())
            }
            Op::Embedding(op) => self.map_elements(op.out, |row, col| {
                let term = |&(weights, ids, HashableF32(factor))| {
                    f64::from(factor) * self.get_weight_row(weights, index(ids, row))[col]
                };
                op.terms.iter().map(term).sum()
            }),
            Op::Gather(op) => {
                self.map_elements(op.out, |row, col| self.values[op.x.0][index(op.row_indices, row)][col])
            }
            Op::Add(op) => self.map_elements(op.out, |row, col| self.compute_add(op, row, col)),
            Op::Linear(op) => self.map_elements(op.out, |row, col| self.compute_linear(op, row, col)),
            Op::LayerNorm(op) => self.map_rows(op.out, |row| self.compute_layer_norm(op, row)),
            Op::Attention(op) => self.map_rows(op.out, |row| {
                (0..op.head_count).flat_map(|head| self.compute_attention(op, row, head)).collect()
            }),
            Op::ConcatColumns(op) => self.map_elements(op.out, |row, col| {
                let mut parts = op.parts.iter();
                let element = parts
                    .find_map(|&(part, start)| self.values[part.0][row].get(col.checked_add_signed(-start)?));
                element.copied().unwrap_or(0.0)
            }),
            Op::Pool(op) => self.map_elements(op.out, |sequence, col| self.compute_pool(op, sequence, col)),
            Op::ElementwiseBinary(op) => self.map_elements(op.out, |row, col| {
                let [a, b] = op.operands.map(|side| self.values[side.0][row][col]);
                match op.kind {
                    BinaryOp::Multiply => a * b,
                    BinaryOp::AbsDifference => (a - b).abs(),
                    BinaryOp::SignOfDifference => f64::from(a.total_cmp(&b) as i8),
                }
            }),
            Op::ScalarMix(op) => self.map_rows(op.out, |sequence| self.compute_scalar_mix(op, sequence)),
            Op::Unfold(op) => self.map_rows(op.out, |row| self.compute_unfold(op, row)),
            Op::Lstm(op) => (op.out, self.compute_lstm(op)),
            Op::MismatchFeatures(op) => self.map_rows(op.out, |row| {
                let logits = &self.values[op.logits.0][row];
                let class_logit = logits[self.batch.get_indices(op.classes)[row] as usize];
                let max_logit = logits.iter().copied().fold(class_logit, f64::max);
                vec![class_logit, max_logit, class_logit - max_logit, f64::from(class_logit == max_logit)]
            }),
            Op::CrossEntropy(op) => self.map_elements(op.out, |row, _| self.compute_cross_entropy(op, row)),
            Op::SquaredError(op) => self.map_elements(op.out, |row, col| {
                let get_element = |value: Value| self.values[value.0][row][col];
                get_element(op.weight) * (get_element(op.prediction) - get_element(op.target)).powi(2)
            }),
            _ => unreachable!("the reference implementation has no backward ops"),
        }
    }

    fn map_rows(&self, out: Value, row: impl Fn(usize) -> Vec<f64>) -> (Value, Matrix) {
        (out, (0..self.batch.get_row_count(self.program.get_shape(out).dim)).map(row).collect())
    }

    fn map_elements(&self, out: Value, element: impl Fn(usize, usize) -> f64) -> (Value, Matrix) {
        self.map_rows(out, |row| (0..self.program.get_shape(out).cols).map(|col| element(row, col)).collect())
    }

    fn get_weight_row(&self, param: Param, row: usize) -> &[f64] {
        let (_, cols) = self.program.graph.params[param.0];
        &self.weights[param.0][row * cols..][..cols]
    }

    fn get_dropout_scale(&self, dropout: Option<Dropout>, row: usize, head: usize, col: usize) -> f64 {
        let Some(dropout) = dropout else { return 1.0 };
        let (mut counter, key) = dropout.get_philox_state(self.batch, row, head);
        counter[0] = col as u32 / 8;
        let random_bits = (philox(counter, key)[col % 8 / 2] >> (16 * (col % 2))) as u16;
        if random_bits >= dropout.threshold { dropout.get_scale().into() } else { 0.0 }
    }

    fn compute_add(&self, op: &Add, row: usize, col: usize) -> f64 {
        let residual = op.residual.map_or(0.0, |residual| self.values[residual.0][row][col]);
        self.values[op.x.0][row][col] * self.get_dropout_scale(op.dropout, row, 0, col) + residual
    }

    fn compute_linear(&self, op: &Linear, row: usize, col: usize) -> f64 {
        let sum = dot_product(&self.values[op.x.0][row], self.get_weight_row(op.config.weight, col))
            + op.config.bias.map_or(0.0, |bias| self.weights[bias.0][col])
            + op.config.residual.map_or(0.0, |residual| self.values[residual.0][row][col]);
        match op.config.activation {
            None => sum,
            Some(Activation::Gelu) => 0.5 * sum * (1.0 + libm::erf(sum / std::f64::consts::SQRT_2)),
            Some(Activation::Tanh) => sum.tanh(),
            Some(Activation::Relu) => sum.max(0.0),
            Some(Activation::Sigmoid) => sigmoid(sum),
            Some(Activation::GeluTanh) => {
                0.5 * sum
                    * (1.0 + (std::f64::consts::FRAC_2_PI.sqrt() * (sum + 0.044715 * sum.powi(3))).tanh())
            }
        }
    }

    fn compute_layer_norm(&self, op: &LayerNorm, row: usize) -> Vec<f64> {
        let cols = self.program.get_shape(op.out).cols;
        let sum = &self.values[op.sum.out.0][row];
        let weight = &self.weights[op.weight.0];
        let Some(bias) = op.bias else {
            let rms = (dot_product(sum, sum) / cols as f64 + f64::from(op.epsilon.0)).sqrt();
            return (0..cols).map(|col| sum[col] / rms * weight[col]).collect();
        };
        let ((mean, std_dev), bias) = (compute_mean_and_std_dev(sum, op.epsilon.0), &self.weights[bias.0]);
        (0..cols).map(|col| (sum[col] - mean) / std_dev * weight[col] + bias[col]).collect()
    }

    fn compute_attention(&self, op: &Attention, row: usize, head: usize) -> Vec<f64> {
        let sequence = self.batch.find_sequence(op.queries.cu_seqlens, row);
        let rows = self.batch.get_sequence_rows(op.key_value.cu_seqlens, sequence);
        let visible = match op.mask {
            AttentionMask::Full => rows.clone(),
            AttentionMask::Causal => rows.start..row + 1,
            AttentionMask::AntiCausal => row..rows.end,
        };
        let key_value = &self.values[op.key_value.value.0][visible.clone()];
        let query = &self.values[op.queries.value.0][row][head * op.head_size..][..op.head_size];
        let key_start = op.get_key_column() + head * op.head_size;
        let divisor = if op.is_scaled { (op.head_size as f64).sqrt() } else { 1.0 };
        let compute_logit = |(key_row, other): (usize, &Vec<f64>)| {
            let bias = op.relative_bias.map_or(0.0, |bias| {
                let (bucket_count, _) = self.program.graph.params[bias.table.0];
                let bucket = bias.compute_bucket(bucket_count, key_row as isize - row as isize);
                self.get_weight_row(bias.table, bucket)[head]
            });
            dot_product(query, &other[key_start..]) / divisor + bias
        };
        let logits: Vec<f64> = visible.clone().zip(key_value).map(compute_logit).collect();
        let max_logit = logits.iter().copied().fold(f64::MIN, f64::max);
        let total: f64 = logits.iter().map(|logit| (logit - max_logit).exp()).sum();
        let mut out = vec![0.0; op.head_size];
        for ((position, other), logit) in (visible.start - rows.start..).zip(key_value).zip(logits) {
            let probability =
                (logit - max_logit).exp() / total * self.get_dropout_scale(op.dropout, row, head, position);
            for (sum, value) in out.iter_mut().zip(&other[key_start + op.width()..]) {
                *sum += probability * value;
            }
        }
        out
    }

    fn compute_pool(&self, op: &Pool, sequence: usize, col: usize) -> f64 {
        let rows = &self.values[op.rows.value.0][self.batch.get_sequence_rows(op.rows.cu_seqlens, sequence)];
        let column = rows.iter().map(|row| row[col]);
        match op.pooling {
            Pooling::Mean => column.sum::<f64>() / rows.len() as f64,
            Pooling::Max => column.fold(f64::MIN, f64::max),
        }
    }

    fn compute_scalar_mix(&self, op: &ScalarMix, sequence: usize) -> Vec<f64> {
        let (mean, std_dev) = op.normalize_over.map_or((0.0, 1.0), |rows| {
            compute_mean_and_std_dev(
                &self.values[rows.value.0][self.batch.get_sequence_rows(rows.cu_seqlens, sequence)].concat(),
                SCALAR_MIX_EPSILON,
            )
        });
        let residual =
            |col: usize| op.residual.map_or(0.0, |residual| self.values[residual.0][sequence][col]);
        let row = self.values[op.x.0][sequence].iter().enumerate();
        row.map(|(col, x)| f64::from(op.scale.0) * (x - mean) / std_dev + residual(col)).collect()
    }

    fn compute_unfold(&self, op: &Unfold, row: usize) -> Vec<f64> {
        let sequence = self
            .batch
            .get_sequence_rows(op.rows.cu_seqlens, self.batch.find_sequence(op.rows.cu_seqlens, row));
        let (x, width) = (&self.values[op.rows.value.0], op.width as isize);
        let get_neighbor = |distance| match row.checked_add_signed(distance) {
            Some(other) if sequence.contains(&other) => x[other].clone(),
            _ => vec![0.0; x[row].len()],
        };
        (-((width - 1) / 2)..=width / 2).flat_map(get_neighbor).collect()
    }

    fn compute_lstm(&self, op: &Lstm) -> Matrix {
        let (gates, units) = (&self.values[op.gates.value.0], self.program.get_shape(op.out).cols);
        let mut out = vec![Vec::new(); gates.len()];
        for sequence in 0..self.batch.get_indices(op.gates.cu_seqlens).len() - 1 {
            let mut rows: Vec<usize> = self.batch.get_sequence_rows(op.gates.cu_seqlens, sequence).collect();
            if op.reverse {
                rows.reverse();
            }
            let (mut cell, mut hidden) = (vec![0.0; units], vec![0.0; units]);
            for row in rows {
                let sum = |col: usize| {
                    gates[row][col] + dot_product(&hidden, self.get_weight_row(op.recurrent_weight, col))
                };
                for (unit, cell) in cell.iter_mut().enumerate() {
                    let [i, f, g, o] = [0, 1, 2, 3].map(|gate| sum(gate * units + unit));
                    *cell = sigmoid(f) * *cell + sigmoid(i) * g.tanh();
                    out[row].push(sigmoid(o) * cell.tanh());
                }
                hidden.clone_from(&out[row]);
            }
        }
        out
    }

    fn compute_cross_entropy(&self, op: &CrossEntropy, row: usize) -> f64 {
        let (logits, class) =
            (&self.values[op.logits.0][row], self.batch.get_indices(op.classes)[row] as usize);
        let total: f64 = logits.iter().map(|logit| (logit - logits[class]).exp()).sum();
        let negative_log_probability = |logit: &f64| total.ln() + logits[class] - logit;
        let uniform_loss = logits.iter().map(negative_log_probability).sum::<f64>() / logits.len() as f64;
        let [smoothing, weight] = [op.smoothing, op.weight].map(|value| self.values[value.0][row][0]);
        weight * ((1.0 - smoothing) * total.ln() + smoothing * uniform_loss)
    }
}

fn sigmoid(x: f64) -> f64 {
    1.0 / (1.0 + (-x).exp())
}

fn compute_mean_and_std_dev(values: &[f64], epsilon: f32) -> (f64, f64) {
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    let variance = values.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / values.len() as f64;
    (mean, (variance + f64::from(epsilon)).sqrt())
}

fn dot_product(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}
