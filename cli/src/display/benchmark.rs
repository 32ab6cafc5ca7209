//! The table of `mtqe bench`.

use mtqe_pipeline::benchmark::BenchmarkResults;

use super::table::{format_billions, format_table, sanitize_text};

pub fn format_benchmark_results(results: &BenchmarkResults) -> String {
    let threads = results.threads.map(|count| format!(", {count} threads")).unwrap_or_default();
    let limit = |(precision, gflops)| format!("; {precision} limit {gflops:.0} GFLOP/s");
    let limits: String = results.gflops_limits.iter().map(limit).collect();
    let last = if results.has_speedups() { "Speedup" } else { "" };
    let mut table = vec![
        ["", "Median, ms", "Spread", "GFLOP/s", "GB/s", "Of limit", "Tasks", last].map(String::from).into(),
    ];
    let percent = |fraction: f64| format!("{:.0}%", 100.0 * fraction);
    for rows in results.rows.chunk_by(|a, b| a.label_fields()[..2] == b.label_fields()[..2]) {
        let title = sanitize_text(&format!("{} in {}", rows[0].case, rows[0].precision));
        table.push([title].into_iter().chain(std::iter::repeat_n(String::new(), 7)).collect());
        table.extend(rows.iter().map(|row| {
            let pairs = row.pairs_per_second.map(|rate| format!(", {rate:.1} pairs/s")).unwrap_or_default();
            vec![
                format!("  {}{pairs}", row.step),
                format!("{:.3}", 1e3 * row.median_seconds),
                percent(row.spread),
                format_billions(1e9 * row.gflops),
                format_billions(1e9 * row.gb_per_second),
                percent(row.share_of_limit),
                row.tasks.map(|tasks| tasks.to_string()).unwrap_or_default(),
                row.speedup.map(|speedup| format!("{speedup:.2}x")).unwrap_or_default(),
            ]
        }));
    }
    format!("{}{threads}{limits}\n{}\n{}", results.device, results.rows[0].shape, format_table(&table))
}
