use mtqe_corpus::{Row, TableOptions};
use proptest::prelude::*;

use crate::{assert_fails, collect_texts, read_table, seeded_config};

#[track_caller]
fn read_default(content: &str) -> Vec<Row> {
    read_table("table", content, TableOptions::default())
        .unwrap_or_else(|error| panic!("{content:?}: {error}"))
}

fn collect_field_names(row: &Row) -> Vec<&str> {
    row.fields.iter().map(|field| &*field.name).collect()
}

#[test]
fn ambiguous_tables_are_rejected() {
    for (content, cause) in [
        ("Da, plouă azi. ||| Yes, it rains.\nNu e bine. ||| No good.\n", "|||"),
        ("ro\ten\tDa, plouă azi.\tYes, it rains.\n", "column 1 holds \"ro\""),
        ("news\tDa, plouă azi.\tYes, it rains.\nnews\tNu e bine.\tNo good.\n", "column 1 holds \"news\""),
        ("https://a.example/ro\thttps://a.example/en\tPlouă azi.\tIt rains.\n", "column 1 holds"),
        ("ro;en-GB\nUnu;One\n", "name languages"),
        ("Source,MT1,MT2,Target\nUnu,Won,On,One\n", "could be the translation"),
        ("src,mt\nUnu,One\nmt,src\nTwo,Doi\n", "line 3: may be a row, or the header"),
        ("source,target\nSave,Speichern\nSource,Target\n", "line 3: may be a row"),
        ("source,target,MT (%)\nUnu,One,85\n", "could be the translation"),
        ("source,source_text,mt\nwiki,Unu,One\n", "could be the source"),
    ] {
        assert_fails(read_table("table", content, TableOptions::default()), cause);
    }
}

#[test]
fn common_dialects_yield_same_rows() {
    for content in [
        "src\tmt\nDa, plouă.\tYes, it rains.\nNu\tNo\n",
        "Da, plouă.\tYes, it rains.\nNu\tNo",
        "\u{feff}Translation\tID\tORIGINAL\r\nYes, it rains.\t1\tDa, plouă.\r\nNo\t2\tNu\r\n",
        "source,target\n\"Da, plouă.\",\"Yes, it rains.\"\nNu,No\n",
        "source, target\n\"Da, plouă.\", \"Yes, it rains.\"\nNu, No\n",
        "\"Da, plouă.\",\"Yes, it rains.\"\nNu,No\n",
        "sep=;\nSource Text;hyp\nDa, plouă.;Yes, it rains.\nNu;No\n",
        "Da, plouă.;Yes, it rains.\nNu;No\n",
        "Source (ro);Target (en)\nDa, plouă.;Yes, it rains.\nNu;No\n",
        "sourceText;Target;MT output\nDa, plouă.;A reference;Yes, it rains.\nNu;Another;No\n",
        "text_b;text_a\nYes, it rains.;Da, plouă.\nNo;Nu\n",
        "src;mt\nDa, plouă.;Yes, it rains.\n\u{feff}\"src\";mt\nNu;No\n",
        "src,mt\n\"Da, plouă.\", \"Yes, it rains.\"\nNu,No\n",
        "{\"src\":\"Da, plouă.\",\"mt\":\"Yes, it rains.\"}\n\u{feff}{\"src\":\"Nu\",\"mt\":\"No\"}\n",
        "Weather report;\n;\n\nsrc;mt\nDa, plouă.;Yes, it rains.\n;\n\nsrc;mt\nNu;No\n\n",
        "src\tmt\n\"Da, plouă.\"\t\"Yes, it rains.\"\nNu\tNo\n",
        "\"src\"\t\"mt\"\n\"Da, plouă.\"\t\"Yes, it rains.\"\n\"Nu\"\t\"No\"\n",
        "src\ttarget\tmt\nDa, plouă.\tA reference\tYes, it rains.\nNu\tAnother\tNo\n",
        "17\tDa, plouă.\tYes, it rains.\n4\tNu\tNo\n",
        "{\"src\": \"Da, plou\\u0103.\", \"mt\": \"Yes, it rains.\"}\n\n{\"MT\": \"No\", \"n\": 1, \"Src\": \"Nu\"}",
    ] {
        assert_eq!(
            collect_texts(&read_default(content)),
            [["Da, plouă.", "Yes, it rains."], ["Nu", "No"]],
            "{content:?}"
        );
    }
}

#[test]
fn stray_quotes_in_tsv_are_text() {
    for rows in [
        [["\"Vino", "\"Come"], ["acum\"", "now\""]],
        [["\"Vino", "Come\""], ["acum", "now"]],
        [["\"Vino", "Come"], ["acum\"", "now"]],
        [["\"Vino\"", "\"Come\""], ["acum", "now"]],
        [["Un \"da\"", "A yes"], ["\"Nu, azi\"", "\"No, today\""]],
        [["\"Da\", spuse el", "Yes"], ["\"Nu", "No"]],
    ] {
        let body: String = rows.iter().map(|row| row.join("\t") + "\n").collect();
        assert_eq!(collect_texts(&read_default(&format!("original\ttranslation\n{body}"))), rows);
        let options = TableOptions { no_header: true, ..TableOptions::default() };
        assert_eq!(collect_texts(&read_table("table", body, options).unwrap()), rows);
    }
}

#[test]
fn critical_error_files_are_unquoted_and_named() {
    let rows =
        read_default("9\t\"Say \"\"hi\"\"\"\tSag hallo\t[0, 0, 1]\tNOT\n3\t\"Go\"\tGeh\t[1, 1, 1]\tERR\n");
    assert_eq!(collect_texts(&rows), [["Say \"hi\"", "Sag hallo"], ["Go", "Geh"]]);
    assert_eq!(collect_field_names(&rows[0]), ["id", "src", "mt", "votes", "label"]);
}

#[test]
fn multiline_cells_preserve_line_numbers() {
    let rows = read_default("1\t\"unu\n\ndoi\"\t\"one\ttwo\"\n2\ttrei\tthree\n");
    assert_eq!(collect_texts(&rows), [["unu\n\ndoi", "one\ttwo"], ["trei", "three"]]);
    assert_eq!([rows[0].location.number(), rows[1].location.number()], [1, 4]);
}

#[test]
fn headerless_table_keeps_empty_rows() {
    assert_eq!(
        collect_texts(&read_default("\t\n{0} mere\t{0} apples\n\t\n")),
        [["", ""], ["{0} mere", "{0} apples"], ["", ""]]
    );
    assert!(read_default("").is_empty() && read_default("src,mt\n").is_empty());
}

#[test]
fn columns_are_selected_by_name_or_number() {
    let choose = |content, source: &str, translation: &str| {
        let (source, translation) = (Some(source.into()), Some(translation.into()));
        read_table("table", content, TableOptions { source, translation, ..TableOptions::default() })
    };
    assert_eq!(
        collect_texts(&choose("src,English,Română\nweb,No,Nu\n", "ROMÂNĂ", "english").unwrap()),
        [["Nu", "No"]]
    );
    assert_eq!(collect_texts(&choose("web\tNo\tNu\n", "3", "2").unwrap()), [["Nu", "No"]]);
    assert_fails(choose("src,mt\nNu,No\n", "src", "german"), "no column \"german\"");
    assert_fails(choose("src,mt\nNu,No\n", "mt", "2"), "taken already");
    assert_fails(choose("Source\tQuelle\nOpen\tÖffnen\n", "1", "2"), "may be a header");
}

#[test]
fn reference_is_read_only_when_requested() {
    let needed = TableOptions { needs_reference: true, ..TableOptions::default() };
    let chosen = TableOptions { references: vec!["human".into()], ..TableOptions::default() };
    let reference = |content, options: &TableOptions| {
        read_table("table", content, options.clone()).map(|mut rows| rows.remove(0).references.pop())
    };
    for content in ["Reference,src,mt\nNope,Nu,No\n", r#"{"src":"Nu","ref":"Nope","mt":"No"}"#] {
        assert_eq!(reference(content, &needed).unwrap().unwrap(), "Nope");
        assert_eq!(reference(content, &TableOptions::default()).unwrap(), None);
    }
    assert_eq!(reference("Nu\tNo\tNope\n", &needed).unwrap().unwrap(), "Nope");
    assert_eq!(reference("src,mt,ref,human\nNu,No,x,Nope\n", &chosen).unwrap().unwrap(), "Nope");
    assert_fails(reference("src,mt,notes\nNu,No,x\n", &needed), "no reference column");
    assert_fails(reference("Nu\tNo\t0.5\n", &needed), "not the reference");
    assert_fails(reference(r#"{"src":"Nu","ref":null,"mt":"No"}"#, &needed), "must be a string");
}

#[test]
fn sentences_are_not_detected_as_header() {
    assert_eq!(read_default("Hello!\tHallo!\nSort by date, source, target, or size\tSortieren\n").len(), 2);
    assert_eq!(collect_texts(&read_default("en-de\tOpen it\tÖffne es\n")), [["Open it", "Öffne es"]]);
    for first in ["Source\tTarget", "{\"name\"} was saved\tGespeichert"] {
        let options = TableOptions { no_header: true, ..TableOptions::default() };
        assert_eq!(read_table("table", format!("{first}\nOpen\tÖffnen\n"), options).unwrap().len(), 2);
    }
}

#[test]
fn malformed_tables_are_rejected_with_cause() {
    for (content, expected) in [
        ("src,mt\nDa, plouă,Yes\n", "line 2: the number of cells is 3, but the header has 2"),
        ("src\tmt\nNu\n", "line 2: the number of cells is 1"),
        ("src,mt\n\"Da,Yes\nNu,No\n", "line 2: a quoted cell is not closed"),
        ("src,mt\n\"Da\" azi,Yes\n", "line 2: a quoted cell"),
        ("src\tgerman\nNo\tNein\n", "no translation column among \"src\", \"german\""),
        ("source\toriginal\tmt\nweb\tNu\tNo\n", "each of \"source\", \"original\" could be the source"),
        ("left\tright\tpoints\nDa\tYes\t1\nNu\tNo\t2\n", "looks like a header"),
        ("Da\tYes\nsource\ttarget\n", "line 1: this looks like a row, but line 2 looks like the header"),
        ("1\tDa\tYes\t0.5\n2\tNu\tNo\t0.1\n", "column 1 holds ids or numbers"),
        ("Yes, it rains.\nNo, it snows.\n", "no tab, comma or semicolon"),
        ("a,b;c\nd,e;f\n", "more than one separator"),
        ("src,mt\r\"Da\",Yes\r\"Nu\nazi\",No\r", "carriage return"),
        ("[{\"src\": \"Da\", \"mt\": \"Yes\"}]", "one whole JSON object on each line"),
        ("{\"src\": \"Da\", \"mt\": \"Yes\"}\n{\"src\": \"Nu\"}", "line 2: no translation column"),
        ("{\"src\": \"Da\", \"mt\": null}", "\"mt\" must be a string, but is null"),
        ("{\"src\": \"Da\", \"mt\": \"Yes\", \"mt\": \"No\"}", "could be the translation"),
    ] {
        assert_fails(read_table("table", content, TableOptions::default()), expected);
    }
}

proptest! {
    #![proptest_config(seeded_config(500))]

    #[test]
    fn random_input_yields_ordered_rows_or_error_with_file(
        content in "(src|mt|[ăa1 \"\"\t\t,;|\n\n\r{}:\u{feff}]){0,30}",
    ) {
        match read_table("random", content, TableOptions::default()) {
            Ok(rows) => prop_assert!(rows.is_sorted_by(|a, b| a.location.number() < b.location.number())),
            Err(error) => prop_assert!(error.file.ends_with("random")),
        }
    }
}
