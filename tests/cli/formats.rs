//! Files in every released format version, which each later release must still open.

use serde_json::json;

use crate::support::*;

fn with_fixtures(version: &str) -> Sandbox {
    let s = Sandbox::new("tofu");
    s.shell(&format!(
        "cp -R {:?}/. . && mv own .tforch && mv states .state",
        repository().join("tests/fixtures").join(version)
    ));
    s.commit("Restore the files");
    s
}

/// The window in the fixture failed in its first step, went forward, and waits at its second gate.
#[test]
fn a_window_left_open_by_version_1_can_be_finished() {
    let s = with_fixtures("v1");
    let status = s.tforch("status runbook.yaml").exits(0);
    assert_eq!(status.list("steps", "status"), ["applied", "waiting"]);
    assert_eq!(status.list("decisions", "decision"), ["hold", "forward"]);
    assert_eq!(s.shell("cat .tforch/backups/net/*.json | grep -c '\"version\": 1'"), "2");

    // The fixture is bound to the engine that wrote it, and nothing else about it may count as changed.
    let version = s.shell("\"$REAL_ENGINE\" version | head -1 | sed 's/ v/ /'");
    s.replace(".tforch/windows/every-key/journal.jsonl", "OpenTofu 1.11.5", &version);
    s.tforch("run runbook.yaml --auto-approve").exits(0);
    assert_eq!(s.applies(), ["app"]);
}

#[test]
fn a_journal_that_is_cut_anywhere_replays_and_one_that_is_damaged_is_refused() {
    let s = with_fixtures("v1");
    let file = ".tforch/windows/every-key/journal.jsonl";
    let whole = s.text(file);
    for (end, _) in whole.match_indices('\n') {
        for cut in [end - 7, end + 1] {
            s.write(file, &whole[..cut]);
            assert_ne!(s.tforch("status runbook.yaml").exits(0).json()["status"], "complete");
        }
    }
    s.write(file, &whole[..whole.len() - 7]);
    s.tforch("decide runbook.yaml hold --reason 'After a torn record.'").exits(0);
    assert_eq!(s.tforch("status runbook.yaml").exits(0).json()["status"], "held");

    let lines: Vec<_> = whole.split_inclusive('\n').collect();
    s.write(file, [&lines[..2], &lines[3..]].concat().concat());
    s.tforch("status runbook.yaml").exits(1).finds("invalid-journal", json!({"line": 3}));
    s.write(file, whole.replace("{\"version\":1,", "{\"version\":99,"));
    s.tforch("run runbook.yaml").exits(1).says("from a newer tforch");
}

/// The window in the fixture was run stack by stack. Its owner has applied the first step.
#[test]
fn a_window_that_version_1_ran_stack_by_stack_can_be_finished() {
    let s = with_fixtures("v1-split");
    let version = s.shell("\"$REAL_ENGINE\" version | head -1 | sed 's/ v/ /'");
    s.replace(".tforch/windows/split/journal.jsonl", "OpenTofu 1.11.5", &version);
    assert_eq!(s.tforch("status runbook.yaml").exits(0).list("steps", "status"), ["applied", "pending"]);
    s.tforch("run runbook.yaml --step app --auto-approve").exits(0);
    s.tforch("audit runbook.yaml --stack net").exits(0);
    assert_eq!(s.tforch("audit runbook.yaml --stack app").exits(0).json()["status"], "complete");

    let record = s.text(".tforch/upkeep.jsonl");
    s.tforch("state restore app latest --reason 'A test.' --auto-approve").exits(0);
    assert!(s.text(".tforch/upkeep.jsonl").strip_prefix(&record).unwrap().contains("restored"));
}

/// The window in the fixture is paused after its first step. Its key is a sample, and guards only a dummy token.
#[test]
fn a_window_with_digests_of_version_2_can_be_finished() {
    let mut s = with_fixtures("v2-digests");
    s.environment.insert("TF_VAR_token", "dummy-token".into());
    let version = s.shell("\"$REAL_ENGINE\" version | head -1 | sed 's/ v/ /'");
    s.replace(".tforch/windows/keyed/journal.jsonl", "OpenTofu 1.11.5", &version);
    s.tforch("run runbook.yaml --auto-approve").exits(0);
    assert_eq!(s.applies(), ["app"]);

    s.write("../calls", "");
    s.tforch("run runbook.yaml").exits(0);
    assert!(!s.text("../calls").contains("plan app"), "the token's digest was not recognised");
    s.write("ports", "80");
    s.tforch("run runbook.yaml").exits(2).says("window-reused");
}
