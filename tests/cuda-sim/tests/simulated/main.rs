//! The real CUDA back end, run on the simulator.
#![cfg(target_os = "linux")]

mod bit_exact;
mod device;
mod faults;
mod graph_capture;
mod model;
mod ops;
mod overflow;
mod process;
mod published;

use std::sync::LazyLock;

use mtqe_cuda_sim::SimulatedGpu;
use mtqe_kernels::cuda::Cuda;
use mtqe_kernels::{Batch, Device, InferenceSession, Precision, Program, Tensor};
use mtqe_platform::cache::Cache;

/// Shared, so that the self-test runs once.
static AMPERE: LazyLock<Cuda> = LazyLock::new(|| open_gpu(80));

fn open_gpu(architecture: u32) -> Cuda {
    open_cached(&SimulatedGpu::new(architecture))
}

/// With the simulator's own cache, so that the self-test runs once for each architecture.
fn open_cached(gpu: &SimulatedGpu) -> Cuda {
    Cuda::open(gpu.ordinal(), &Cache::from_env()).unwrap()
}

/// In f16, which needs no calibration.
fn load_f16(device: &dyn Device, program: &Program, weights: &[Tensor]) -> Box<dyn InferenceSession> {
    let packed = device.pack_weights(program, weights, Precision::F16, &Batch::default(), &|_| ()).unwrap();
    device.create_inference_session(program, weights, Precision::F16, packed).unwrap()
}

/// An arbitrary matrix that depends only on its shape.
fn create_matrix(rows: usize, cols: usize) -> Tensor {
    Tensor::from_f32(rows, cols, (0..rows * cols).map(|i| ((i * i + rows) as f32).sin() / 2.0).collect())
}

fn compute_cu_seqlens(lengths: &[u32]) -> Vec<u32> {
    (0..=lengths.len()).map(|count| lengths[..count].iter().sum()).collect()
}
