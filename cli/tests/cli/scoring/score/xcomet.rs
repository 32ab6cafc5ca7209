//! XLM-R XL, xCOMET and CometKiwi's word tags, against COMET's recorded results.

use serde_json::Value;

use crate::common::{assert_close, create_checkpoint_workspace};

const FILES: &str = "-s comet/src.txt -t comet/mt.txt --precision f32";

fn get_text(translation: &str, span: &Value) -> String {
    let [start, end] = ["start", "end"].map(|key| span[key].as_u64().unwrap() as usize);
    translation.chars().take(end).skip(start).collect()
}

#[test]
fn scores_and_spans_match_comet_before_and_after_conversion() {
    let (workspace, recorded) = create_checkpoint_workspace();
    let translations = workspace.read_text("comet/mt.txt");
    for model in ["xcomet", "kiwi-xl", "kiwi-tags"] {
        workspace.run_mtqe(&format!("convert --model comet/{model} -o converted-{model}"));
        for (suffix, flags) in [("", ""), ("+ref", "-r comet/ref.txt")] {
            let (case, command) =
                (format!("{model}{suffix}"), format!("{FILES} --overlong truncate {flags}"));
            let scores = workspace.read_scores(&format!("{command} --model converted-{model}"));
            assert_close(&scores, &recorded[&case]["scores"], &case);
            workspace.run_mtqe(&format!("score {command} --model comet/{model} --to_json out.json"));
            let written: Value = workspace.read_text("out.json").parse().unwrap();
            let mut span_count = 0;
            for (index, row) in written["comet/mt.txt"].as_array().unwrap().iter().enumerate() {
                assert!((row["COMET"].as_f64().unwrap() - f64::from(scores[index])).abs() < 1e-6);
                let [actual, expected] = [&row["errors"], &recorded[&case]["error_spans"][index]]
                    .map(|list| list.as_array().cloned().unwrap_or_default());
                // `comet-score` trims each line, and the recording did not.
                if translations.lines().nth(index).unwrap().starts_with(char::is_whitespace) {
                    continue;
                }
                assert_eq!(actual.len(), expected.len(), "{case}, row {index}");
                for (actual, expected) in actual.iter().zip(&expected) {
                    let confidences = [actual, expected].map(|span| span["confidence"].as_f64().unwrap());
                    let is_equal =
                        ["start", "end", "severity"].iter().all(|key| actual[key] == expected[key]);
                    assert!(
                        is_equal && (confidences[0] - confidences[1]).abs() < 5e-5,
                        "{case}, row {index}: {actual}, expected {expected}"
                    );
                    span_count += 1;
                }
            }
            assert_eq!(span_count > 20, model != "kiwi-xl", "{case}");
        }
    }
}

#[test]
fn records_have_spans_and_word_tags_in_the_callers_text() {
    let (workspace, _) = create_checkpoint_workspace();
    // Decomposed letters and inline codes move every offset. The fixture's last rows need several windows.
    let translations = workspace.read_text("comet/mt.txt").replace("the", "<g:1>the\u{301}</g:1>");
    workspace.write_file("comet/mt.txt", translations);
    let command = format!("{FILES} -r comet/ref.txt --model comet/xcomet");
    let (scores, records) = (workspace.read_scores(&command), workspace.read_records(&command));
    for (record, score) in records.iter().zip(scores) {
        assert_eq!(record["score"].as_f64().unwrap() as f32, score);
        let (translation, words) = (record["mt"].as_str().unwrap(), record["mt_words"].as_array().unwrap());
        for span in record["error_spans"].as_array().unwrap().iter().filter(|span| span["text"] != "") {
            assert_eq!(span["text"], get_text(translation, span));
            let get_offset = |value: &Value, key| value[key].as_u64().unwrap();
            let overlaps = |word: &&Value| {
                get_offset(word, "start") < get_offset(span, "end")
                    && get_offset(span, "start") < get_offset(word, "end")
            };
            assert!(words.iter().filter(overlaps).all(|word| word["tag"] == "BAD"), "{span} in {record}");
        }
    }
    let last = records.last().unwrap();
    assert!(last["overlong"] == true && last["mt_words"].as_array().unwrap().len() == 180, "{last}");

    // A report shows the same spans, whether it scores or reads records.
    workspace.run_mtqe(&format!("score {command} -o scored.jsonl"));
    workspace.run_mtqe("report scored.jsonl --scored -o stored.html");
    workspace.run_mtqe(&format!("report {FILES} -r comet/ref.txt --model comet/xcomet -o direct.html"));
    let span_count: usize =
        records.iter().map(|record| record["error_spans"].as_array().unwrap().len()).sum();
    for page in ["stored.html", "direct.html"] {
        assert_eq!(workspace.read_text(page).matches(r#""confidence":"#).count(), span_count, "{page}");
    }
}
