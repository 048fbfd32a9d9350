//! Whatever the short cut for plain files accepts, the full parser accepts too and reads the same.

use proptest::prelude::*;

use crate::hcl::parse::parse_in_full;
use crate::hcl::plain;

const SAMPLE: &str = r#"# A comment
a "b-c" d { // Another
  e = { f = "é${g.h[0]}i", "j" = [1, true,
    null, ]
    k = l(m["n"], {}) }
  o { p = "" }
  q {}
}
"#;
const PIECES: &str = "a|for |1|.|=|==|,|:|\"|$|${|%|\\|{|}|[|]|(|)|\n|\r| |#|/|*|-|?|é|~|null|<<E|\na = 1\n";

/// Whether the short cut took the text.
fn compare(text: &str) -> bool {
    let Some(quick) = plain::parse(&"test".into(), text) else { return false };
    let full = parse_in_full(&"test".into(), text.into()).unwrap_or_else(|error| panic!("{error:?} in\n{text}"));
    assert_eq!(format!("{quick:?}"), format!("{full:?}"), "\n{text}");
    true
}

#[test]
fn real_files_are_read_alike() {
    let folder = std::env::var("TFORCH_TEST_CORPUS").unwrap_or(concat!(env!("CARGO_MANIFEST_DIR"), "/examples").into());
    let files = walkdir::WalkDir::new(folder).into_iter().flatten();
    let code = files.filter(|file| file.path().extension().is_some_and(|ending| ending == "tf"));
    let taken = code.filter_map(|file| crate::files::read_text(file.path()).ok()).filter(|text| compare(text));
    assert!(taken.count() > 3 && compare(SAMPLE));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 4_000, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn damaged_files_are_read_alike(edits in prop::collection::vec(any::<(prop::sample::Index, prop::sample::Index, bool)>(), 1..3)) {
        let (mut text, pieces): (Vec<String>, Vec<_>) = (SAMPLE.chars().map(String::from).collect(), PIECES.split('|').collect());
        for (at, piece, keeps) in edits {
            let old = at.get_mut(&mut text);
            *old = format!("{}{}", if keeps { old.as_str() } else { "" }, piece.get(&pieces));
        }
        compare(&text.concat());
    }
}
