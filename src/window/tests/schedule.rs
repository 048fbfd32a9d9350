//! What comes next, for each state of the journal and each stage of a run.

use serde_json::{Value as Json, json};

use crate::journal::{WindowState, replay};
use crate::spec::WindowSpec;
use crate::testing::{runbook, steps};
use crate::window::pins::pinned_steps;
use crate::window::schedule::{Invocation, RunStage, Selection, StepStage, next};

/// The state after the window has opened and these things have happened, as in `apply net, ended net failed`.
fn state_after(spec: &WindowSpec, story: &str) -> WindowState {
    let version = json!({"serial": 1, "lineage": null, "content": ""});
    let apply = json!({"digest": "d", "before": version, "log": "log", "backup": null});
    let pinned = json!({
        "name": "test", "notes": {}, "engine": "", "base": null, "head": null,
        "steps": pinned_steps(spec), "stacks": [], "scope": "", "dropped_reads": [],
    });
    let mut events = vec![json!({"event": "opened", "binding": pinned, "states": {}})];
    for words in story.split_terminator(", ").map(|entry| entry.split(' ').collect::<Vec<_>>()) {
        let approval = |step| json!({"event": "approved", "step": step, "digest": "d", "by": "ops"});
        let start = |step| json!({"event": "apply-started", "step": step, "apply": apply});
        let end = |step, outcome| json!({"event": "apply-ended", "step": step, "outcome": outcome});
        let verified = |step| json!({"event": "state-accounted", "step": step, "state": version});
        let finished = |step| json!({"event": "step-finished", "step": step});
        events.extend(match words[..] {
            ["applying", step] => vec![approval(step), start(step)],
            ["ended", step, outcome] => vec![approval(step), start(step), end(step, outcome)],
            ["done", step] => vec![approval(step), start(step), end(step, "finished"), verified(step), finished(step)],
            ["unchanged", step] => vec![finished(step)],
            ["owner", step] => vec![json!({"event": "handed-over", "step": step, "apply": apply})],
            ["checked", stack] => vec![json!({"event": "audited", "stack": stack})],
            ["paused"] => vec![json!({"event": "paused", "step": ""})],
            ["closed"] => vec![json!({"event": "closed", "states": {}})],
            ["stopped", how] => {
                vec![json!({"event": "stopped", "findings": [], "needs_decision": how == "for-good", "seen": {}})]
            }
            _ => panic!("{words:?}"),
        });
    }
    let line = |(index, mut record): (usize, Json)| {
        (record["version"], record["number"]) = (1.into(), (index + 1).into());
        record["at"] = "2026-01-01T00:00:00Z".into();
        record.to_string().into_bytes()
    };
    replay(&events.into_iter().enumerate().map(line).collect::<Vec<_>>()).unwrap()
}

fn check(yaml: &str, selection: Selection, stage: RunStage, cases: &[(&str, &str)]) {
    let (spec, run) = (runbook(yaml), Invocation { selection, stage, ..Invocation::default() });
    for (story, expected) in cases {
        assert_eq!(next(&spec, &state_after(&spec, story), &run).to_string(), *expected, "after `{story}`, in {run:?}");
    }
}

fn step(id: &str) -> Selection {
    Selection::Step(id.into())
}

#[test]
fn a_run_starts_unless_the_window_is_closed_or_needs_a_decision() {
    let cases = [
        ("", "Start"),
        ("paused", "Start"),
        ("stopped for-now", "Start"),
        ("stopped for-good", "Halt"),
        ("closed", "Halt"),
    ];
    check(&steps("a b"), Selection::All, RunStage::New, &cases);
}

#[test]
fn a_finished_step_is_not_run_again_once_anything_has_been_applied() {
    check(&steps("a b"), step("a"), RunStage::New, &[("done a", "Halt"), ("unchanged a", "Start")]);
    check(&steps("a b"), step("b"), RunStage::New, &[("done a", "Start"), ("done a, unchanged b", "Halt")]);
    check(&steps("a b"), Selection::Until("a".into()), RunStage::New, &[("done a", "Start")]);
}

#[test]
fn a_window_opens_afresh_until_an_apply_starts() {
    let cases = [("", "Open"), ("unchanged a", "Open"), ("done a", "Recheck"), ("ended a finished", "Recheck")];
    for selection in [Selection::All, Selection::Until("b".into()), step("a")] {
        check(&steps("a b"), selection, RunStage::Started, &cases);
    }
    for selection in [step("b"), Selection::Audit("a".into())] {
        check(&steps("a b"), selection, RunStage::Started, &[("unchanged a", "Recheck")]);
    }
}

#[test]
fn an_unsettled_apply_comes_before_anything_else() {
    let cases = ["applying b", "ended b failed", "ended b cut-short"].map(|story| (story, r#"Rejoin("b")"#));
    for (selection, stage) in [(Selection::All, RunStage::Started), (step("a"), RunStage::Checked)] {
        check(&steps("a b"), selection, stage, &cases);
    }
}

#[test]
fn any_halt_ends_a_run_that_has_started() {
    let cases = ["paused", "stopped for-now", "applying a, stopped for-good", "closed"].map(|story| (story, "Halt"));
    check(&steps("a b"), Selection::All, RunStage::Checked, &cases);
}

#[test]
fn a_selection_says_which_step_begins_and_where_the_run_pauses() {
    let (both, watched) = ("done a, done b", steps("a") + "watch: [w]");
    let at = |yaml: &str, selection, cases: &[_]| check(yaml, selection, RunStage::Checked, cases);
    at(&steps("a b"), Selection::All, &[("", r#"Begin("a")"#), ("done a", r#"Begin("b")"#), (both, "Audit")]);
    at(&steps("a b"), Selection::Until("a".into()), &[("", r#"Begin("a")"#), ("done a", r#"Pause("a")"#)]);
    at(&steps("a b"), Selection::Until("b".into()), &[("done a", r#"Begin("b")"#), (both, r#"Pause("b")"#)]);
    at(&steps("a b"), step("b"), &[("", r#"Begin("b")"#), (both, r#"Pause("b")"#)]);
    at(&steps("a b"), Selection::Audit("a".into()), &[("", "Audit")]);
    at(&steps("a a"), step("a"), &[("done a", r#"Pause("a")"#)]);
    at(&steps("a a"), step("a-1"), &[("done a, done a-1", "Audit")]);
    at(&watched, step("a"), &[("done a", r#"Pause("a")"#)]);
}

#[test]
fn a_step_goes_on_from_its_phase_and_its_stage() {
    use StepStage::{Approved, Begun, Planned, Unchanged, Verified, Waiting};
    for (applier, story, stage, expected) in [
        ("tforch", "", Begun, "Plan"),
        ("tforch", "ended a never-began", Begun, "Plan"),
        ("tforch", "", Unchanged, "VerifyUnchanged"),
        ("tforch", "", Planned(0), "Approve"),
        ("tforch", "", Approved, "Apply"),
        ("tforch", "", Waiting, "Pause"),
        ("tforch", "ended a finished", Begun, "Verify"),
        ("tforch", "ended a finished", Verified, "Finish"),
        ("owner", "", Planned(0), "LeaveToOwner"),
        ("owner", "", Planned(1), "Approve"),
        ("owner", "", Approved, "LeaveToOwner"),
        ("owner", "owner a", Begun, "AwaitOwner"),
        ("owner", "owner a", Waiting, "Pause"),
    ] {
        let yaml = format!("steps: [{{stack: a, applied_by: {applier}}}, {{stack: b}}]");
        let cases = [(story, &*format!("{expected}(\"a\")")), ("done a", r#"Begin("b")"#)];
        check(&yaml, Selection::All, RunStage::InStep("a".into(), stage), &cases);
    }
}

#[test]
fn a_window_closes_once_every_stack_has_had_its_final_check() {
    check(&steps("a b"), Selection::All, RunStage::Audited, &[("", "Close")]);
    let cases = [("checked a", r#"Pause("the final check")"#), ("checked a, checked b", "Close")];
    for selection in [Selection::Audit("a".into()), step("b")] {
        check(&steps("a b"), selection, RunStage::Audited, &cases);
    }
}

#[test]
fn a_selection_of_one_step_opens_that_steps_stack() {
    let spec = runbook(&steps("a b a"));
    assert_eq!(step("a-2").only(&spec), Some(&["a".into()][..]));
    assert_eq!(step("b").only(&spec), Some(&["b".into()][..]));
    assert_eq!(Selection::Audit("b".into()).only(&spec), Some(&["b".into()][..]));
    assert_eq!(Selection::Until("b".into()).only(&spec), None);
}
