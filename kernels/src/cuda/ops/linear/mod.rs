//! Linear ops: a GEMM, and a kernel for whatever it does not fuse.

use super::launch_context::LaunchContext;
use crate::cuda::fast_kernels::FastKernel;
use crate::cuda::gemm::cublaslt::{Epilogue, GemmArgs, GemmProblem};
use crate::cuda::gemm::int8::{self, Int8GemmArgs};
use crate::cuda::runtime::compiler::{THREADS, Variant, include_source};
use crate::cuda::runtime::driver::DevicePtr;
use crate::cuda::runtime::launcher::TensorArg;
use crate::cuda::storage::LinearPlan;
use crate::graph::plan::DType;
use crate::ops::{ActivationGrad, Linear, Usage, WeightGrad};
use crate::{Activation, Result};

pub static KERNELS: Variant = Variant::new(include_source!("linear.cu"));

/// As `Activation` in linear.cu.
fn get_activation_code(activation: Option<Activation>) -> u32 {
    match activation {
        None => 0,
        Some(Activation::Gelu) => 1,
        Some(Activation::Tanh) => 2,
        Some(Activation::Relu) => 3,
        Some(Activation::Sigmoid) => 4,
        Some(Activation::GeluTanh) => 5,
    }
}

/// The quantizing kernel and cuBLASLt compute the tanh form, which also approximates the erf form.
fn is_gelu(activation: Option<Activation>) -> bool {
    matches!(activation, Some(Activation::Gelu | Activation::GeluTanh))
}

/// What is left to do after a GEMM.
struct Unfused {
    /// In f32, or 0.
    bias: DevicePtr,
    residual: TensorArg,
    activation: Option<Activation>,
}

impl LaunchContext<'_> {
    pub(super) fn enqueue_linear(&self, op: &Linear) -> Result<()> {
        let plan = self.loaded.storage.get_linear_plan(op);
        let result = self.get_tensor(plan.gemm_result, plan.gemm_result_dtype);
        let result_address = self.get_address(plan.gemm_result, plan.gemm_result_dtype);
        let Unfused { bias, residual, activation } = match plan.operand_dtype {
            DType::Int8 => self.enqueue_int8_gemm(op, result)?,
            _ => self.enqueue_float_gemm(op, plan, result_address)?,
        };
        let is_sum_complete = bias == 0 && !residual.is_present();
        if is_sum_complete && is_gelu(activation) && plan.is_read_only_in_int8 && result.half != 0 {
            return self.enqueue_quantize(op.out, true);
        }
        let [mut pre_activation, mut out] = [op.pre_activation, op.out].map(|value| self.get_output(value));
        // What the GEMM has written in full is not written again.
        if is_sum_complete {
            pre_activation = pre_activation.without_storage(result_address);
            out = if activation.is_none() { out.without_storage(result_address) } else { out };
        }
        if pre_activation.is_present() || out.is_present() {
            let (kernel, activation) = ((&KERNELS, "linear_epilogue"), get_activation_code(activation));
            self.launcher.launch_by_element(
                kernel,
                out,
                &[&result, &bias, &residual, &activation, &pre_activation, &out],
            )?;
        }
        self.enqueue_quantize(op.out, false)
    }

    fn enqueue_int8_gemm(&self, op: &Linear, result: TensorArg) -> Result<Unfused> {
        let (x, [b, columns]) =
            (self.get_quantized(op.x).expect("it is planned"), self.weights.int8_weights[&op.out]);
        let (m, n, k) = (result.rows, result.cols, self.get_output(op.x).cols);
        let args = Int8GemmArgs {
            a: x.data,
            row_scales: x.row_scales,
            b,
            columns,
            out: result.half,
            m,
            n,
            k,
            padding: 0,
        };
        int8::enqueue_gemm(self.launcher, self.cublaslt, self.loaded.selection, &args, self.get_scratch())?;
        let residual =
            op.config.residual.map(|residual| self.get_tensor(residual, DType::F16)).unwrap_or_default();
        Ok(Unfused { bias: 0, residual, activation: op.config.activation })
    }

    fn enqueue_float_gemm(&self, op: &Linear, plan: LinearPlan, out: DevicePtr) -> Result<Unfused> {
        let (LinearPlan { operand_dtype, gemm_result_dtype: out_dtype, .. }, x) =
            (plan, self.get_output(op.x));
        let (m, n, k) = (x.rows, self.get_output(op.out).cols, x.cols);
        let args = GemmArgs {
            problem: GemmProblem {
                m,
                n,
                k,
                is_lhs_transposed: false,
                is_rhs_transposed: !op.is_backward,
                operand_dtype,
                out_dtype,
            },
            lhs: self.get_address(op.x, operand_dtype),
            rhs: self.weights.get_address(op.config.weight, operand_dtype),
            residual: op.config.residual.map(|residual| self.get_address(residual, out_dtype)),
            out,
        };
        let (stream, residual, activation) =
            (self.launcher.stream, TensorArg::default(), op.config.activation);
        let uses_epilogues =
            self.loaded.selection.contains(FastKernel::GemmEpilogues) && !op.config.force_f32;
        if let Some(bias) = op.config.bias.filter(|_| uses_epilogues) {
            let bias = self.weights.get_address(bias, out_dtype);
            let fuses_gelu = is_gelu(activation) && self.loaded.storage.approximates_gelu;
            if fuses_gelu && self.cublaslt.try_enqueue_gemm(stream, &args, Epilogue::BiasGelu, bias)? {
                return Ok(Unfused { bias: 0, residual, activation: None });
            }
            if self.cublaslt.try_enqueue_gemm(stream, &args, Epilogue::Bias, bias)? {
                return Ok(Unfused { bias: 0, residual, activation });
            }
        }
        self.cublaslt.enqueue_gemm(stream, &args)?;
        Ok(Unfused { bias: op.config.bias.map_or(0, |bias| self.get_f32_weight(bias)), residual, activation })
    }

    pub(super) fn enqueue_activation_grad(&self, op: &ActivationGrad) -> Result<()> {
        let [grad, pre_activation] =
            [op.grad, op.pre_activation].map(|value| self.get_input(value, Usage::LowPrecisionInput));
        let (activation, out) = (get_activation_code(Some(op.activation)), self.get_output(op.out));
        self.launcher.launch_by_element(
            (&KERNELS, "activation_grad"),
            out,
            &[&grad, &pre_activation, &activation, &out],
        )
    }

    pub(super) fn enqueue_weight_grad(&self, op: &WeightGrad) -> Result<()> {
        let operand_dtype = if op.force_f32 { DType::F32 } else { self.launcher.dtype };
        let (grad, x, out) = (
            self.get_tensor(op.grad, operand_dtype),
            self.get_output(op.x),
            self.weights.gradients[&op.weight],
        );
        let (m, n, k) = (grad.cols, x.cols, x.rows);
        let problem = GemmProblem {
            m,
            n,
            k,
            is_lhs_transposed: true,
            is_rhs_transposed: false,
            operand_dtype,
            out_dtype: DType::F32,
        };
        let [lhs, rhs] = [op.grad, op.x].map(|value| self.get_address(value, operand_dtype));
        self.cublaslt
            .enqueue_gemm(self.launcher.stream, &GemmArgs { problem, lhs, rhs, residual: Some(out), out })?;
        let Some(bias) = op.bias else { return Ok(()) };
        let grid = [grad.cols.div_ceil(32) as usize, 1];
        self.launcher.launch((&KERNELS, "bias_grad"), grid, THREADS, &[&grad, &self.weights.gradients[&bias]])
    }
}
