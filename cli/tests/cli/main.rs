//! The `mtqe` command as a user runs it: one module per command, in one test binary, since each binary costs a link.

mod bench;
mod cache;
mod common;
mod completions;
mod convert;
mod encodings;
mod eval;
mod features;
mod help;
mod hub;
mod info;
mod label;
mod scoring;
mod selftest;
mod training;
