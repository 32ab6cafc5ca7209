//! The page of `mtqe report`, as Chromium shows it.

use serde_json::{Value, json};

use crate::common::browser;
use crate::common::{Workspace, sort_json_keys};

/// Sets a control, and returns the line numbers that are then shown.
const SET: &str = r#"<script>
    const set = (id, key, value) => {
        document.getElementById(id)[key] = value;
        document.getElementById(id).dispatchEvent(new Event("input", { bubbles: true }));
        return texts(".line").map(Number);
    };
</script>"#;

/// The value of the JavaScript `expression` in the page. `None` if there is no browser.
fn evaluate_in_browser(workspace: &Workspace, page: &str, expression: &str) -> Option<Value> {
    workspace.write_file(
        "probed.html",
        workspace.read_text(page) + SET + &browser::build_probe_script(expression),
    );
    browser::evaluate_page(workspace, workspace.get_path("probed.html").to_str().unwrap())
}

fn create_span(start: usize, end: usize) -> Value {
    json!({ "start": start, "end": end, "tag": "BAD", "p_bad": 0.9 })
}

#[test]
fn page_sorts_searches_highlights_and_escapes_text() {
    let workspace = Workspace::new();
    let hostile = "</script><!--<img src=x onerror=\"document.title='run'\"> &amp;";
    let record = |src: &str, mt: &str, score: f32, critical: bool, words: Value, gaps: Value| json!({ "src": src, "mt": mt, "score": score, "critical": critical, "p_critical": 0.5, "mt_words": words, "gaps": gaps, "overlong": false });
    let records = [
        record("Bună", "😀 Good night", 0.5, false, json!([create_span(7, 12)]), json!([create_span(1, 2)])),
        record("NASA flies", "NASA تطير إلى القمر", -1.0, true, json!([create_span(5, 9)]), json!([])),
        record(hostile, hostile, 2.0, false, json!([create_span(0, 9)]), json!([])),
    ];
    workspace.write_file("scored.jsonl", records.map(|record| format!("{record}\n")).concat());
    workspace.run_mtqe("report scored.jsonl --scored -o page.html");
    let expression = r#"{
        texts: texts("td:last-child > .text"), marks: texts('#rows mark'), gaps: all('#rows .gap').length,
        directions: all("td:last-child > .text").map((each) => getComputedStyle(each).direction),
        flags: all('#rows .critical').length, images: all("img").length, summary: texts('#systems td'),
        best: set("order", "value", "best"),
        searched: [set("search", "value", "BUNA\u0306"), set("search", "value", "nothing"), set("search", "value", "")],
        binned: (all('#histogram button').at(-1).click(), texts(".line")),
        critical: (all('#histogram button').at(-1).click(), set("critical", "checked", true)),
    }"#;
    let Some(actual) = evaluate_in_browser(&workspace, "page.html", expression) else { return };
    let expected = json!({
        "texts": ["NASA تطير إلى القمر", "😀 Good night", hostile], "marks": ["تطير", "night", "</script>"], "gaps": 1,
        "directions": ["rtl", "ltr", "ltr"], "flags": 1, "images": 0, "summary": ["3", "0.500", "1 (33.3%)", "0 (0.0%)"],
        "best": [3, 1, 2], "searched": [[1], [], [3, 1, 2]], "binned": ["3"], "critical": [2],
    });
    assert_eq!(actual, expected);
}

#[test]
fn page_shows_issues_ids_and_legend_and_fits_a_phone() {
    let workspace = Workspace::new();
    let url = format!("https://example.org/{}", "a".repeat(80));
    workspace.write_file(
        "rows.tsv",
        format!(
            "key\tlang\tnote\tsrc\tmt\nmenu.<b>\tde\thidden\tOpen %s\t😀 %d öffnen\n\
             help.link\tfr\thidden\tSee {url}\tVoir {url}\n"
        ),
    );
    workspace.run_mtqe("report rows.tsv --model format-2 -o direct.html");
    workspace.run_mtqe("score rows.tsv --model format-2 -o scored.csv");
    workspace.run_mtqe("report scored.csv --scored -o stored.html");
    let expression = format!(
        r#"{{
            fits: {}, labels: texts(".labels div"), spans: texts('#rows .span.error'), tags: all("b").length,
            badges: [...new Set(texts(".issues .badge"))], legend: texts('#legend dt').includes("HTER"),
            byId: set("search", "value", "HELP.link"), byIssue: (set("search", "value", ""), set("issue", "value", "error")),
            byLanguage: (set("issue", "value", ""), set("language", "value", "fr")),
        }}"#,
        browser::FITS_PHONE
    );
    let expected = json!({
        "fits": true, "labels": ["key menu.<b>", "lang de", "key help.link", "lang fr"], "spans": ["%d"], "tags": 0,
        "badges": ["placeholder error"], "legend": true, "byId": [3], "byIssue": [2], "byLanguage": [3],
    });
    for page in ["direct.html", "stored.html"] {
        let Some(actual) = evaluate_in_browser(&workspace, page, &expression) else { return };
        assert_eq!(actual, expected, "{page}");
    }
}

#[test]
fn inferred_language_adds_an_issue_and_changes_no_number() {
    let workspace = Workspace::new();
    workspace.run_mtqe("convert --model format-2 --out rated --rating-scale");
    std::fs::copy(
        crate::common::get_repository_root().join("examples/strings.tsv"),
        workspace.get_path("rows.tsv"),
    )
    .unwrap();
    let score = workspace.read_records("rows.tsv --model rated")[4]["score"].clone();
    workspace.run_mtqe("score rows.tsv --model rated -o scored.tsv");
    for (arguments, is_inferred, has_issue) in [
        ("rows.tsv --model rated", true, true),
        ("scored.tsv --scored", true, true),
        ("scored.tsv --scored --src-lang en --tgt-lang de", false, true),
        ("rows.tsv --model rated --skip-checks language", false, false),
    ] {
        let (page, stderr) = workspace.run_mtqe(&format!("report {arguments}"));
        assert_eq!(
            [page.contains("translations: German"), stderr.contains("German")],
            [is_inferred; 2],
            "{arguments}"
        );
        let french_row = page.lines().find(|line| line.contains("Le musée")).unwrap();
        assert_eq!(french_row.contains("detected French"), has_issue, "{arguments}");
        assert_eq!(french_row.trim_end_matches(',').parse::<Value>().unwrap()[2], score, "{arguments}");
    }
}

#[test]
fn page_paginates_long_report() {
    let workspace = Workspace::new();
    let rows: String =
        (0..250).map(|row| format!("Propoziția {row}\tSentence {row}\t{row},5\tFALSE\n")).collect();
    workspace.write_file("scored.tsv", format!("src\tmt\tHTER\toverlong\n{rows}"));
    workspace.run_mtqe("report scored.tsv --scored -o page.html");
    let more = "(document.getElementById('more').click(), all('.line').length)";
    let expression =
        format!("[texts('.line')[0], all('.line').length, {more}, {more}, all('#more')[0].hidden]");
    let Some(actual) = evaluate_in_browser(&workspace, "page.html", &expression) else { return };
    assert_eq!(actual, json!(["251", 100, 200, 250, true]), "a high HTER is the worst");
}

#[test]
fn scored_report_matches_direct_report() {
    let workspace = Workspace::new();
    let input = format!(
        "-s {0}/src.txt -t {0}/mt.txt {0}/src.txt",
        crate::common::get_repository_root().join("examples").display()
    );
    workspace.run_mtqe(&format!("report {input} --model format-2 -o direct.html"));
    workspace.run_mtqe(&format!("score {input} --model format-2 -o scored.jsonl"));
    workspace.run_mtqe("report scored.jsonl --scored -o stored.html");
    workspace.write_file("sorted.jsonl", sort_json_keys(&workspace.read_text("scored.jsonl")));
    workspace.run_mtqe("report sorted.jsonl --scored -o sorted.html");
    // All but the line, which for a scored file is that of the record.
    let [direct, stored, sorted] = ["direct.html", "stored.html", "sorted.html"].map(|page| -> Vec<String> {
        let text = workspace.read_text(page);
        let rows = text.lines().filter(|line| line.starts_with('[') && line.contains(".txt"));
        rows.map(|row| row.split_once(',').unwrap().1.to_owned()).collect()
    });
    assert_eq!(direct.len(), 16);
    assert_eq!([&direct, &direct], [&stored, &sorted]);

    workspace
        .write_file("long.jsonl", json!({ "src": "a", "mt": "b", "score": 1, "overlong": true }).to_string());
    assert!(workspace.run_mtqe("report long.jsonl --scored").0.contains(r#",true,"a","b","#));

    workspace.write_file("plain.tsv", "src\tmt\tscore\thter\tcritical\nUnu.\tOne.\t1\t0.987\tERR\n");
    workspace.run_mtqe("score plain.tsv --model tiny-xlmr -o carried.csv");
    assert!(
        !workspace.run_mtqe("report carried.csv --scored").0.contains("0.987"),
        "a gold label is no estimate"
    );
    workspace.assert_fails("report carried.csv --scored -o page.pdf", &["page.pdf", ".html"]);
    workspace
        .assert_fails("report plain.tsv --scored -o no.html", &["plain.tsv, line 2", "expected a `score`"]);
    workspace.write_file(
        "edited.jsonl",
        json!({ "src": "a", "mt": "b", "score": 1, "mt_words": [create_span(0, 5)], "overlong": false })
            .to_string(),
    );
    workspace
        .assert_fails("report edited.jsonl --scored -o no.html", &["line 1", "mt_words that do not fit"]);
    assert!(!workspace.get_path("no.html").exists());
}
