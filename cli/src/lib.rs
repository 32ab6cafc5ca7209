//! The `mtqe` command: argument parsing and display. Results go to standard output, everything else to standard error.

#![forbid(unsafe_code)]

mod args;
mod commands;
mod display;

use std::ffi::OsString;

use args::create_usage_error;
use clap::Parser;
use commands::{Command, dispatch_command};
use display::messages::print_to_stderr;
pub use display::progress::LoadProgress;
use mtqe_pipeline::benchmark::BenchmarkError;
use mtqe_platform::signals;

/// Runs a command line, which starts with the program name, and returns its exit status. It installs signal handlers,
/// and may exit the process.
pub fn run_command_line(arguments: Vec<OsString>) -> u8 {
    let command = Command::parse_from(&arguments);
    match signals::ignore_sigxfsz().map_err(Into::into).and_then(|()| dispatch_command(command, &arguments)) {
        Ok(status) => status,
        Err(error) if is_stdout_closed(&error) => 0,
        Err(error) if is_argument_error(&error) => create_usage_error(error).exit(),
        Err(error) => {
            if let Some(usage_error) = error.downcast_ref::<clap::Error>() {
                usage_error.exit();
            }
            print_to_stderr(format_args!("error: {error}"));
            1
        }
    }
}

/// The reader of standard output closed the pipe, as `head` does. That stops a job that has no other output, but is not
/// a failure.
fn is_stdout_closed(error: &anyhow::Error) -> bool {
    let corpus_error = match error.downcast_ref() {
        Some(mtqe_pipeline::Error::Corpus(error)) => Some(error),
        _ => error.downcast_ref(),
    };
    corpus_error.is_some_and(mtqe_corpus::Error::is_stdout_closed)
}

fn is_argument_error(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(mtqe_pipeline::Error::Argument(_)))
        || error.downcast_ref().is_some_and(BenchmarkError::is_argument_error)
}
