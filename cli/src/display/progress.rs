//! Progress on standard error. Bars show only on a terminal.

use std::sync::Mutex;

use indicatif::{ProgressBar, ProgressFinish, ProgressState, ProgressStyle};
use mtqe_engine::{ChosenDevice, Event, Progress};

use super::messages::{is_quiet, print_status};

/// Shows the count and rate of `unit`, and the remaining time if `total` is known. It clears itself when dropped.
pub fn create_progress_bar(total: Option<u64>, unit: &str) -> ProgressBar {
    let template = match total {
        Some(_) => {
            format!("{{wide_bar}} {{human_pos}}/{{human_len}} {unit}, {{rate}}/s, {{eta}} left {{msg}}")
        }
        None => format!("{{spinner}} {{human_pos}} {unit}, {{rate}}/s"),
    };
    let rate = |state: &ProgressState, out: &mut dyn std::fmt::Write| {
        let _ = write!(out, "{:.1}", state.per_sec());
    };
    create_styled_bar(total, parse_style(&template).with_key("rate", rate))
}

fn parse_style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("a valid template")
}

fn create_styled_bar(total: Option<u64>, style: ProgressStyle) -> ProgressBar {
    if is_quiet() {
        return ProgressBar::hidden();
    }
    total
        .map_or_else(ProgressBar::no_length, ProgressBar::new)
        .with_style(style)
        .with_finish(ProgressFinish::AndClear)
}

/// Displays the events of loading a model.
#[derive(Default)]
pub struct LoadProgress {
    /// The file being downloaded.
    download: Mutex<Option<(String, ProgressBar)>>,
    packing: Mutex<Option<ProgressBar>>,
}

impl LoadProgress {
    pub fn show_event(&self, event: Event) {
        match event {
            Event::Downloading(progress) => self.show_download(progress),
            Event::Preparing(precision) => print_status(format_args!("preparing this model in {precision}")),
            Event::Packing(fraction) => self.show_packing(fraction),
            Event::Unfaithful(precision, fidelity) => {
                print_status(format_args!("{precision} is not faithful for this model ({fidelity})"));
            }
        }
    }

    fn show_packing(&self, fraction: f32) {
        const STEP_COUNT: u64 = 1000;
        let mut packing = self.packing.lock().expect("nothing panics with the lock held");
        let create_bar =
            || create_styled_bar(Some(STEP_COUNT), parse_style("{wide_bar} {percent}%, {eta} left"));
        packing.get_or_insert_with(create_bar).set_position((fraction * STEP_COUNT as f32) as u64);
        packing.take_if(|_| fraction >= 1.0);
    }

    pub fn show_download(&self, Progress { file, done, total, retry_after }: Progress) {
        if let Some(delay) = retry_after {
            return print_status(format_args!(
                "the hub is limiting requests; retrying {file} in {} s",
                delay.as_secs()
            ));
        }
        let mut download = self.download.lock().expect("nothing panics with the lock held");
        download.take_if(|(shown, _)| shown != file);
        let (_, bar) = download.get_or_insert_with(|| {
            print_status(format_args!("downloading {file}"));
            (
                file.into(),
                create_styled_bar(
                    Some(total),
                    parse_style("{wide_bar} {bytes}/{total_bytes}, {bytes_per_sec}, {eta} left"),
                ),
            )
        });
        bar.set_position(done);
        if done == total {
            bar.finish_and_clear();
        }
    }
}

/// The device name and, if `auto` fell back to the CPU, the reason.
pub fn describe_device(chosen: &ChosenDevice) -> String {
    match &chosen.why_no_gpu {
        Some(reason) => format!("{}; no GPU: {reason}", chosen.device.name()),
        None => chosen.device.name(),
    }
}
