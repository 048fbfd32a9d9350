//! A run is killed at every call and at every record, and the next run takes over.

use super::fake::Fault;
use super::scenario::{STEPS, Scenario, stop_codes};
use crate::finding::Code;
use crate::journal::Halt;

#[tokio::test]
async fn a_journal_that_is_cut_at_any_record_resumes_and_repeats_no_apply() {
    let calls = Scenario::calls_of_a_whole_run().await;
    let mut cuts = std::collections::BTreeSet::new();
    for (at, call) in calls.iter().enumerate() {
        // Between two calls the states stay as they are, so a crash there can leave any of the records in between.
        for records in at.checked_sub(1).map_or(0, |before| calls[before].records)..=call.records {
            let scenario = Scenario::new(STEPS);
            assert!(scenario.run_with(at, Fault::Kill).await.is_none());
            scenario.cut_journal(records);
            let applied = scenario.applies();
            let state = scenario.run_all().await;
            let context = format!("killed before {call:?} with {records} records: {:?}", state.halt);
            // Once the intent is recorded, a missing log does not prove that no engine has run.
            if matches!(call.name, "spawn" | "engine") && records == call.records {
                assert_eq!(stop_codes(&state), [Code::ApplyInterrupted], "{context}");
                assert!(state.needs_decision() && scenario.says_what_to_do_next(&state), "{context}");
                assert_eq!(scenario.applies(), applied, "{context}");
            } else {
                assert!(matches!(state.halt, Halt::Complete), "{context}");
                assert_eq!(scenario.applies(), "net app", "{context}");
            }
            cuts.insert(records);
        }
    }
    let whole = Scenario::new(STEPS).run_all().await.records;
    assert_eq!(Vec::from_iter(cuts), Vec::from_iter(0..whole));
}

#[tokio::test]
async fn a_kill_at_any_call_repeats_no_command() {
    let steps =
        "[{stack: net}, {id: migrate, in: net, run: 'echo x >>ran'}, {id: up, wait: {run: ping}}, {stack: app}]";
    let calls = Scenario::calls_of(steps).await;
    assert!(["start_command", "poll"].iter().all(|name| calls.iter().any(|call| call.name == *name)));
    for (at, call) in calls.iter().enumerate().filter(|(_, call)| !matches!(call.name, "spawn" | "engine")) {
        let scenario = Scenario::new(steps);
        assert!(scenario.run_with(at, Fault::Kill).await.is_none());
        let state = scenario.run_all().await;
        let context = format!("killed before {call:?}: {:?}", state.halt);
        // Its intent is recorded, and nothing proves that it never began.
        if call.name == "start_command" {
            assert_eq!(stop_codes(&state), [Code::CommandInterrupted], "{context}");
            assert!(state.needs_decision() && scenario.says_what_to_do_next(&state), "{context}");
            assert_eq!((&*scenario.applies(), &*scenario.written("ran")), ("net", ""), "{context}");
        } else {
            assert!(matches!(state.halt, Halt::Complete), "{context}");
            assert_eq!((&*scenario.applies(), &*scenario.written("ran")), ("net app", "x\n"), "{context}");
        }
    }
}
