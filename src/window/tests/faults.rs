//! Every call of a run fails in turn, and before every call somebody else writes to each state.

use super::fake::Fault;
use super::scenario::{STACKS, STEPS, Scenario, stop_codes};
use crate::finding::Code;
use crate::journal::Halt;

#[tokio::test]
async fn a_failure_of_any_call_stops_the_window_before_the_next_apply() {
    let calls = Scenario::calls_of_a_whole_run().await;
    for (at, call) in calls.iter().enumerate() {
        let scenario = Scenario::new(STEPS);
        let state = scenario.run_with(at, Fault::Failure).await.unwrap();
        let context = format!("{call:?} failed: {:?}", state.halt);
        let begun: Vec<_> = calls[..=at].iter().filter(|call| call.name == "engine").map(|call| &*call.stack).collect();
        assert!(!stop_codes(&state).is_empty() && scenario.says_what_to_do_next(&state), "{context}");
        assert_eq!(scenario.applies(), begun.join(" "), "{context}");
        // A broken apply, or one that cannot be compared with its plan, is for a person to judge.
        assert_eq!(state.needs_decision(), matches!(call.name, "engine" | "read_plan"), "{context}");

        let again = scenario.run_all().await;
        if state.needs_decision() {
            assert_eq!((again.records, scenario.applies()), (state.records, begun.join(" ")), "{context}");
        } else {
            assert!(matches!(again.halt, Halt::Complete), "{context}, and then {:?}", again.halt);
            assert_eq!(scenario.applies(), "net app", "{context}");
        }
    }
}

#[tokio::test]
async fn a_foreign_write_at_any_moment_is_seen_by_the_next_pull_and_never_overwritten() {
    let calls = Scenario::calls_of_a_whole_run().await;
    for (at, stack) in (0..calls.len()).flat_map(|at| STACKS.map(|stack| (at, stack))) {
        let scenario = Scenario::new(STEPS);
        let state = scenario.run_with(at, Fault::ForeignWrite(stack)).await.unwrap();
        let context = format!("{stack} was written before {:?}: {:?}", calls[at], state.halt);
        let is_later = |name| calls[at..].iter().any(|call| call.name == name && call.stack == stack);
        assert_eq!(stop_codes(&state).contains(&Code::ForeignWrite), is_later("pull"), "{context}");
        assert!(!is_later("engine") || !scenario.applies().contains(stack), "{context}");
        assert!(!is_later("pull") || scenario.says_what_to_do_next(&state), "{context}");
    }
}
