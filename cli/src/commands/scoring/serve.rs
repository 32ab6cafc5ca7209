//! `mtqe serve`

use std::net::IpAddr;
use std::num::{NonZeroU32, NonZeroUsize};
use std::time::Duration;

use anyhow::Result;
use mtqe_engine::Detail;
use mtqe_pipeline::Signature;
use mtqe_server::{Server, ServerLimits};

use crate::args::checks::CheckArgs;
use crate::args::model::{DropoutArgs, ModelArgs};
use crate::display::messages::{print_status, print_to_stderr, print_unsupported_language};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    model: ModelArgs,
    #[command(flatten)]
    checks: CheckArgs,
    /// IP address to listen on; any but loopback requires a token in MTQE_TOKEN
    #[arg(long, default_value = "127.0.0.1")]
    host: IpAddr,
    /// TCP port to listen on; 0 selects a free port
    #[arg(long, default_value = "8080")]
    port: u16,
    /// Compute and return only the main output (the score, else HTER, else the critical-error probability)
    #[arg(long)]
    brief: bool,
    /// Maximum size of a request body, in bytes
    #[arg(long, value_name = "N", default_value = "1048576")]
    max_bytes: usize,
    /// Maximum number of rows per request
    #[arg(long, value_name = "N", default_value = "1000")]
    max_rows: NonZeroU32,
    /// Maximum number of queued rows; further requests get HTTP 429
    #[arg(long, value_name = "N", default_value = "2000")]
    queue_rows: NonZeroU32,
    /// Maximum number of open connections; beyond it, the longest idle one is closed
    #[arg(long, value_name = "N", default_value = "1000", value_parser = clap::value_parser!(u32).range(2..))]
    max_connections: u32,
    /// Memory for responses that clients have not read yet, in bytes; beyond it, large responses wait
    #[arg(long, value_name = "N", default_value = "134217728")]
    response_bytes: NonZeroUsize,
    /// Time after which a connection that has sent no complete request headers is closed, in seconds
    #[arg(long, value_name = "SECONDS", default_value = "75")]
    idle_timeout: NonZeroU32,
    /// Time within which a client must read a whole response, in seconds
    #[arg(long, value_name = "SECONDS", default_value = "30")]
    write_timeout: NonZeroU32,
    #[command(flatten)]
    dropout: DropoutArgs,
}

pub fn run_serve(args: Args) -> Result<()> {
    let limits = ServerLimits {
        max_body_bytes: args.max_bytes,
        max_rows: args.max_rows.get(),
        max_queued_rows: args.queue_rows.get(),
        max_connections: args.max_connections as usize,
        max_response_bytes: args.response_bytes.get(),
        idle_timeout: Duration::from_secs(args.idle_timeout.get().into()),
        write_timeout: Duration::from_secs(args.write_timeout.get().into()),
    };
    // The token is never a flag, which other users of the machine could read.
    let server = Server::bind((args.host, args.port).into(), std::env::var("MTQE_TOKEN").ok(), limits)?;
    let detail = if args.brief { Detail::Main } else { Detail::All };
    let scorer = args.model.open_scorer(args.dropout.to_options(detail, args.checks.to_options()))?;
    let signature = Signature::new(&scorer, 0, 0).to_string();
    print_status(format_args!("signature: {signature}"));
    Ok(server.serve_until_signal(scorer, signature, print_unsupported_language, |address| {
        print_to_stderr(format_args!("listening on http://{address}"))
    })?)
}
