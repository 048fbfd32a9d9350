//! Objects that were created, and that no state has.

use camino::Utf8Path;
use serde_json::{Value as Json, json};

use super::fixture::{Fixture, SECRET, secret_address};
use crate::checks::{left_by, unrecorded, untracked_resource};
use crate::finding::error;
use crate::journal::JournalStore;
use crate::testing::{StateJson, brief, created, engine_log, project};

#[test]
fn a_created_object_is_untracked_unless_the_state_has_that_very_one() {
    let object = json!({"id": "i-1"});
    let state = StateJson::new("ours", 2).object("aws_vpc.a", object.clone()).object("aws_vpc.b[\"key\"]", object);
    for (address, id, is_untracked) in [
        ("aws_vpc.a", "i-1", false),
        ("aws_vpc.a", "i-2", true),
        ("aws_vpc.c", "i-1", true),
        ("aws_vpc.a", "(sensitive value)", false),
        ("aws_vpc.a", "i-(sensitive)", false),
        ("aws_vpc.b[\"(sensitive)\"]", "i-1", false),
        ("aws_vpc.c[\"(sensitive)\"]", "i-1", true),
    ] {
        let found = unrecorded(&engine_log(&[created(address, id)]), &state.build()).count();
        assert_eq!(found, usize::from(is_untracked), "{address} with {id}");
    }
}

#[test]
fn the_import_block_has_the_id_unless_that_is_secret() {
    let step = Fixture::of_step("");
    let report = |address: &str, id: &str| {
        step.check(|checks| {
            untracked_resource(&"net".into(), &engine_log(&[created(address, id)]).completed[0], checks.secrets)
        })
    };
    assert_eq!(brief([report("aws_vpc.a", "i-1")]), "error orphan net aws_vpc.a");
    for (id, shown) in [("i-1", "i-1"), ("(sensitive value)", "ID"), (&format!("i-{SECRET}"), "ID")] {
        assert!(report("aws_vpc.a", id).hint.unwrap().contains(&format!("id = \"{shown}\"")), "{id}");
    }
    assert!(!format!("{:?}", report(&secret_address("aws_vpc.a", ""), SECRET)).contains(SECRET));
}

/// A window of one step, whose apply started from this state and was about this address.
#[derive(Clone, Copy, Debug)]
struct Past {
    stack: &'static str,
    address: &'static str,
    lineage: Option<&'static str>,
    serial: u64,
    outcome: &'static str,
    is_closed: bool,
}

const FAILED: Past =
    Past { stack: "net", address: "aws_vpc.a", lineage: Some("ours"), serial: 5, outcome: "failed", is_closed: true };
const FINISHED: Past = Past { outcome: "finished", ..FAILED };

impl Past {
    fn write(&self, root: &Utf8Path, hour: usize) {
        let name = format!("window-{hour}");
        let record = |(mut event, number): (Json, usize)| {
            (event["version"], event["number"]) = (1.into(), number.into());
            event["at"] = format!("2025-01-01T{hour:02}:00:00Z").into();
            format!("{event}\n")
        };
        let journal: String = self.events(&name).into_iter().zip(1..).map(record).collect();
        let folder = root.join(".tforch/windows").join(name);
        std::fs::create_dir_all(&folder).unwrap();
        std::fs::write(folder.join("journal.jsonl"), journal).unwrap();
    }

    fn events(&self, name: &str) -> Vec<Json> {
        let before = json!({"serial": self.serial, "lineage": self.lineage, "content": ""});
        let pinned = json!({
            "name": name, "notes": {}, "engine": "tofu", "stacks": [], "scope": "", "dropped_reads": [],
            "steps": [{"id": "step", "stack": self.stack, "digest": ""}],
        });
        let plan = json!({
            "digest": "d", "folder": "", "workspace": "", "variable_files": [], "variables": [], "engine": "tofu",
            "changes": [{"address": self.address, "action": "create", "forced_by": [], "remarks": []}], "outputs": [],
        });
        let untracked = error!(Untracked, "").stack(&self.stack.into()).address(self.address);
        let findings = Vec::from_iter((self.outcome == "failed").then_some(untracked));
        let mut events = vec![
            json!({"event": "opened", "binding": pinned, "states": {}}),
            json!({"event": "planned", "step": "step", "plan": plan, "made_on": before}),
            json!({"event": "approved", "step": "step", "digest": "d", "by": "ann"}),
            json!({"event": "apply-started", "step": "step", "apply": {"digest": "d", "before": before, "log": "log"}}),
            json!({"event": "apply-ended", "step": "step", "outcome": self.outcome}),
            json!({"event": "stopped", "findings": findings, "needs_decision": true, "seen": {}}),
        ];
        let abandoned = json!({"event": "decided", "decision": "abandon", "reason": "", "by": "ann"});
        events.extend(self.is_closed.then_some(abandoned));
        events
    }
}

#[tokio::test]
async fn a_closed_window_leaves_its_untracked_resource_until_a_later_apply_has_it() {
    let (elsewhere, stateless) = (Past { lineage: Some("theirs"), ..FINISHED }, Past { lineage: None, ..FAILED });
    for (windows, is_left) in [
        (&[FAILED][..], true),
        (&[Past { is_closed: false, ..FAILED }], false),
        (&[FAILED, FINISHED], false),
        (&[FAILED, Past { address: "aws_vpc.b", ..FINISHED }], true),
        (&[FAILED, Past { stack: "app", ..FINISHED }], true),
        (&[FAILED, Past { outcome: "cut-short", ..FINISHED }], true),
        // Within a lineage the serial gives the order, and otherwise the clock does.
        (&[FAILED, Past { serial: 4, ..FINISHED }], true),
        (&[Past { serial: 6, ..FINISHED }, FAILED], false),
        (&[FAILED, Past { serial: 4, ..elsewhere }], false),
        (&[elsewhere, FAILED], true),
        (&[Past { lineage: None, ..FINISHED }, stateless], true),
    ] {
        let project = project(&[]);
        for (hour, window) in windows.iter().enumerate() {
            window.write(&project.root, hour);
        }
        let left =
            left_by(&JournalStore::of(&project).windows().await.unwrap()).into_iter().map(|(_, finding)| finding);
        assert_eq!(brief(left), if is_left { "error orphan net aws_vpc.a" } else { "" }, "{windows:?}");
    }
}
