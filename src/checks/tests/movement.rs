//! A state against where it was last seen.

use serde_json::json;

use crate::checks::{moved, moved_since_baseline};
use crate::journal::{StateVersion, version_of};
use crate::spec::Recorded;
use crate::testing::{StateJson, brief, project};
use crate::tf::State;

const FOREIGN: &str = "error foreign-write net";
const REPLACED: &str = "error lineage-changed net";

fn version(lineage: &str, serial: u64, id: &str) -> StateVersion {
    version_of(&StateJson::new(lineage, serial).output("id", json!(id)).build())
}

#[test]
fn any_write_to_a_state_is_noticed() {
    let project = project(&[("net", "")]);
    let (seen, none) = (version("ours", 5, "a"), version_of(&State::parse(b"").unwrap()));
    for (case, expected, found, verdict) in [
        ("the same", &seen, &seen, ""),
        ("still none", &none, &none, ""),
        ("applied", &seen, &version("ours", 6, "b"), FOREIGN),
        ("refreshed", &seen, &version("ours", 6, "a"), FOREIGN),
        ("pushed by force", &seen, &version("ours", 5, "b"), FOREIGN),
        ("created", &none, &seen, FOREIGN),
        ("replaced", &seen, &version("theirs", 5, "a"), REPLACED),
        ("deleted", &seen, &none, REPLACED),
    ] {
        assert_eq!(brief(moved(project.stack(&"net".into()), expected, found)), verdict, "{case}");
    }
}

#[test]
fn the_evidence_gives_both_serials_and_tells_a_write_that_changed_nothing() {
    let project = project(&[("net", "")]);
    let evidence =
        |id| moved(project.stack(&"net".into()), &version("ours", 5, "a"), &version("ours", 6, id)).unwrap().evidence;
    assert_eq!([evidence("b").len(), evidence("a").len()], [1, 2]);
    assert!(evidence("b")[0].contains('5') && evidence("b")[0].contains('6'));
}

#[test]
fn a_baseline_holds_the_serial_and_the_lineage_if_it_has_one() {
    let project = project(&[("net", "")]);
    for (serial, lineage, expected) in [
        (5, Some("ours"), ""),
        (5, None, ""),
        (4, Some("ours"), FOREIGN),
        (4, None, FOREIGN),
        (5, Some("theirs"), REPLACED),
    ] {
        let recorded = Recorded { serial, lineage: lineage.map(String::from) };
        let finding = moved_since_baseline(project.stack(&"net".into()), &recorded, &version("ours", 5, "a"));
        assert_eq!(brief(finding), expected, "{recorded:?}");
    }
}
