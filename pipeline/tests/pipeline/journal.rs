use std::fs;

use mtqe_corpus::Row;
use mtqe_estimate::{Estimate, Span, Verdict};
use mtqe_pipeline::Journal;

use crate::TestDirectory;

/// Every output is set, each to a different value that depends on the row.
fn mock_estimate(row: &Row) -> Estimate {
    let length = row.source.len();
    let create_value = |index: usize| (length + 1) as f32 / (index + 7) as f32;
    let create_verdict =
        |index| Verdict { probability: create_value(index), is_bad: (length + index).is_multiple_of(2) };
    let create_spans =
        |index| Some(vec![Span { bytes: index..index + length, verdict: create_verdict(index) }]);
    Estimate {
        score: Some(create_value(0)),
        rating: Some(create_value(1)),
        std: Some(create_value(2)),
        hter: Some(create_value(3)),
        critical: Some(create_verdict(4)),
        mt_words: create_spans(5),
        src_words: create_spans(6),
        gaps: create_spans(7),
        error_spans: Some(vec![mtqe_estimate::ErrorSpan {
            bytes: 0..length,
            severity: "major".into(),
            confidence: create_value(8),
        }]),
        comet_scores: None,
        issues: vec![mtqe_estimate::Issue {
            check: mtqe_estimate::Check::Number,
            severity: mtqe_estimate::Severity::Warning,
            message: format!("\"{}\"\nis missing", row.source),
            start: 1,
            end: length + 1,
        }],
        overlong: length == 2,
    }
}

fn build_rows() -> Vec<Row> {
    let row = |(line, text): (u64, &str)| Row::new(text.into(), vec![format!("{text} azi!")], line);
    (1..).zip(["Da", "Nu!", "", "Poate"]).map(row).collect()
}

/// Runs a job that never finishes, and returns the number of rows that it replayed.
fn run_interrupted_job(directory: &TestDirectory, settings: &str, rows: &[Row]) -> usize {
    let mut journal = Journal::open(&directory.path("out"), settings).unwrap();
    let is_replayed = |row: &&Row| {
        journal
            .replay_row(row)
            .unwrap()
            .inspect(|estimates| assert_eq!(*estimates, [mock_estimate(row)]))
            .is_some()
    };
    let replayed_count = rows.iter().take_while(is_replayed).count();
    let rest: Vec<_> = rows[replayed_count..].iter().map(|row| (row, vec![mock_estimate(row)])).collect();
    journal.append_rows(&rest, None).unwrap();
    replayed_count
}

#[test]
fn journal_replays_only_matching_text_and_settings() {
    let directory = TestDirectory::new();
    assert_eq!(
        ["f32", "int8", "f32"].map(|settings| run_interrupted_job(&directory, settings, &build_rows())),
        [0, 0, 4]
    );
    let changes: [fn(&mut Row); 5] = [
        |row| row.source.push('x'),
        |row| row.translations[0].push('x'),
        |row| row.amts.push(String::new()),
        |row| row.references = vec![String::new()],
        |row| row.check_options = Some(Default::default()),
    ];
    for change in changes {
        let mut changed = build_rows();
        change(&mut changed[2]);
        assert_eq!(
            [&changed, &changed, &build_rows()].map(|rows| run_interrupted_job(&directory, "f32", rows)),
            [2, 4, 2]
        );
    }
    Journal::open(&directory.path("out"), "bf16").unwrap().remove();
    assert_eq!(fs::read_dir(directory.path("")).unwrap().count(), 0);
}

#[test]
fn journal_keeps_entries_before_truncation_or_corruption() {
    let directory = TestDirectory::new();
    run_interrupted_job(&directory, "", &build_rows());
    let path = fs::read_dir(directory.path("out.mtqe-resume")).unwrap().next().unwrap().unwrap().path();
    let original = fs::read(&path).unwrap();
    for offset in 0..original.len() {
        let mut corrupt = original.clone();
        corrupt[offset] ^= 1;
        for content in [&original[..offset], &corrupt] {
            fs::write(&path, content).unwrap();
            assert_eq!(
                run_interrupted_job(&directory, "", &build_rows()),
                original[..offset].iter().filter(|&&byte| byte == b'\n').count()
            );
            assert_eq!(fs::read(&path).unwrap(), original);
        }
    }
}
