//! Builds a graph whose parameters carry their checkpoint tensor names.

use mtqe_kernels::{Activation, Graph, IndexTensor, LinearConfig, Param, Value};

use super::params::{LORA_A_SUFFIX, LORA_B_SUFFIX, ParamKind, ParamScope, ParamSpec};

pub(crate) struct ModelBuilder {
    pub graph: Graph,
    pub params: Vec<ParamSpec>,
    /// The scope and name prefix of the parameters declared next.
    scope: ParamScope,
    name_prefix: String,
    lora_rank: usize,
    /// Whether the linear layers declared next may use 7-bit operands. Entering a scope resets it.
    pub allow_int7: bool,
    /// Whether linear layers have a bias.
    pub has_biases: bool,
}

impl ModelBuilder {
    pub fn new(lora_rank: usize) -> Self {
        let (graph, params, name_prefix) = Default::default();
        Self {
            graph,
            params,
            scope: ParamScope::Embeddings,
            name_prefix,
            lora_rank,
            allow_int7: false,
            has_biases: true,
        }
    }

    pub fn enter_scope(&mut self, scope: ParamScope, name_prefix: impl Into<String>) {
        (self.scope, self.name_prefix, self.allow_int7) = (scope, name_prefix.into(), false);
    }

    /// The tensor `leaf` of each of `modules`, or of the scope itself. The same names give the same parameter.
    pub fn declare_param(
        &mut self,
        modules: &[&str],
        leaf: &str,
        kind: ParamKind,
        rows: usize,
        cols: usize,
    ) -> Param {
        let names: Vec<String> = match modules {
            [] => vec![format!("{}.{leaf}", self.name_prefix)],
            _ => modules.iter().map(|module| format!("{}.{module}.{leaf}", self.name_prefix)).collect(),
        };
        if let Some(known) = self.params.iter().find(|spec| spec.names == names) {
            return known.param;
        }
        let param = self.graph.declare_param(rows, cols);
        self.params.push(ParamSpec { param, names, rows, cols, kind, scope: self.scope, adapter: None });
        param
    }

    /// One fused linear layer for all of `modules`, each with `outputs` columns. In a head it is always f32.
    pub fn add_linear(
        &mut self,
        modules: &[&str],
        x: Value,
        outputs: usize,
        activation: Option<Activation>,
    ) -> Value {
        self.add_projection(modules, x, outputs, activation, matches!(self.scope, ParamScope::Head(_)))
    }

    /// A head's linear layer that is too costly for f32: it runs on every token, or has large weights.
    pub fn add_quantizable_linear(
        &mut self,
        module: &str,
        x: Value,
        outputs: usize,
        activation: Option<Activation>,
    ) -> Value {
        self.add_projection(&[module], x, outputs, activation, false)
    }

    fn add_projection(
        &mut self,
        modules: &[&str],
        x: Value,
        outputs: usize,
        activation: Option<Activation>,
        force_f32: bool,
    ) -> Value {
        let (inputs, outputs) = (self.graph.cols(x), outputs * modules.len());
        let adapter = (self.lora_rank > 0 && matches!(self.scope, ParamScope::Layer(_))).then(|| {
            let down = self.declare_param(modules, LORA_A_SUFFIX, ParamKind::LoraA, self.lora_rank, inputs);
            let up = self.declare_param(modules, LORA_B_SUFFIX, ParamKind::LoraB, outputs, self.lora_rank);
            [up, down]
        });
        let residual = adapter.map(|[up, down]| {
            let bottleneck = self.graph.apply_linear(x, LinearConfig::new(down, None));
            self.graph.apply_linear(bottleneck, LinearConfig::new(up, None))
        });
        let weight = self.declare_param(modules, "weight", ParamKind::Matrix, outputs, inputs);
        self.params[weight.index()].adapter = adapter;
        let bias =
            self.has_biases.then(|| self.declare_param(modules, "bias", ParamKind::Vector, 1, outputs));
        self.graph.apply_linear(
            x,
            LinearConfig { weight, bias, residual, activation, force_f32, allow_int7: self.allow_int7 },
        )
    }

    /// The weight and bias of a layer norm.
    pub fn declare_norm_params(&mut self, module: &str, cols: usize) -> [Param; 2] {
        ["weight", "bias"].map(|leaf| self.declare_param(&[module], leaf, ParamKind::Vector, 1, cols))
    }

    pub fn add_dropout(&mut self, x: Value, rate: f32, rng_counters: IndexTensor) -> Value {
        let site = self.graph.declare_dropout(rate, rng_counters);
        self.graph.apply_dropout_add(x, site, None)
    }
}
