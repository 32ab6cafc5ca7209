//! `--profile`

use std::io::{Write, stderr};
use std::sync::OnceLock;
use std::time::Instant;

use mtqe_kernels::{Device, Profile};

use crate::display::table::{format_billions, format_table};

#[derive(clap::Args)]
pub struct ProfileArg {
    /// At the end, print each op's time in seconds, GFLOP/s, GB/s and parallel tasks to standard error
    #[arg(long)]
    profile: bool,
    #[arg(skip)]
    started: OnceLock<(Profile, Instant)>,
}

impl ProfileArg {
    pub fn start_profiling(&self, device: &dyn Device) {
        if self.profile {
            device.set_profile(Some(&self.started.get_or_init(|| (Profile::default(), Instant::now())).0));
        }
    }

    pub fn print_profile(&self) {
        let Some((profile, start_time)) = self.started.get() else { return };
        let (mut entries, total) = (profile.take_entries(), start_time.elapsed().as_secs_f64());
        entries.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
        let row = |name: String, counts: [Option<u64>; 2], seconds: f64, [flops, bytes]: [f64; 2]| {
            let (time, percentage) = (format!("{seconds:.3}"), format!("{:.1}%", 100.0 * seconds / total));
            let [calls, tasks] = counts.map(|count| count.map(|count| count.to_string()).unwrap_or_default());
            vec![
                name,
                calls,
                time,
                percentage,
                format_billions(flops / seconds),
                format_billions(bytes / seconds),
                tasks,
            ]
        };
        let mut table =
            vec![["Op", "Calls", "Seconds", "Share", "GFLOP/s", "GB/s", "Tasks"].map(String::from).into()];
        table.extend(entries.iter().map(|each| {
            row(
                each.cost.key.to_string(),
                [Some(each.cost.call_count), each.cost.get_tasks_per_call()],
                each.seconds,
                [each.cost.flops, each.cost.bytes],
            )
        }));
        let rest = total - entries.iter().map(|entry| entry.seconds).sum::<f64>();
        table.push(row("outside the ops".into(), [None; 2], rest.max(0.0), [0.0; 2]));
        let _ = stderr().write_all(format_table(&table).as_bytes());
    }
}
