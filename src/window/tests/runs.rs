//! Whole runs with each selection, with approvals, and with a step that its owner applies.

use super::scenario::{STEPS, Scenario, approving, stop_codes};
use crate::finding::Code;
use crate::journal::{Event, Halt, Phase};
use crate::window::{RunOptions, Selection};

const STEP: &str = "planned approved apply-started apply-spawned apply-ended state-accounted step-finished";

#[tokio::test]
async fn a_full_run_records_each_step_and_a_second_one_does_nothing() {
    let scenario = Scenario::new(STEPS);
    for _ in 0..2 {
        assert!(matches!(scenario.run_all().await.halt, Halt::Complete));
        assert_eq!(scenario.events().await, format!("run-began opened {STEP} {STEP} closed"));
        assert_eq!(scenario.applies(), "net app");
    }
}

#[tokio::test]
async fn until_pauses_after_its_step() {
    let scenario = Scenario::new(STEPS);
    scenario.run(approving(Selection::Until("net".into()))).await.unwrap();
    assert_eq!(scenario.events().await, format!("run-began opened {STEP} paused"));
    assert!(matches!(scenario.run_all().await.halt, Halt::Complete));
    assert_eq!(scenario.applies(), "net app");
}

#[tokio::test]
async fn a_later_step_opens_only_its_own_stack_and_waits_its_turn() {
    let scenario = Scenario::new(STEPS);
    let step = || approving(Selection::Step("app".into()));
    assert!(scenario.run(step()).await.is_err_and(|failure| failure.has(Code::NotItsTurn)));
    scenario.run(approving(Selection::Until("net".into()))).await.unwrap();
    scenario.world.calls.take();
    assert_eq!(scenario.run(step()).await.unwrap().phase(&"app".into()), Phase::Finished);
    assert!(scenario.world.calls.take().iter().all(|call| call.stack == "app"));
    for (stack, is_complete) in [("dns", false), ("net", false), ("app", true)] {
        let state = scenario.run(approving(Selection::Audit(stack.into()))).await.unwrap();
        assert_eq!(matches!(state.halt, Halt::Complete), is_complete, "{stack}: {:?}", state.halt);
        assert!(scenario.world.calls.take().iter().all(|call| call.stack == stack));
    }
}

#[tokio::test]
async fn only_the_plan_that_was_approved_is_applied() {
    let scenario = Scenario::new(STEPS);
    for (is_right, applies) in [(false, ""), (true, "net")] {
        let state = scenario.run(RunOptions::default()).await.unwrap();
        let (step, plan) = state.awaiting_approval().unwrap();
        let digest = if is_right { plan.digest.clone() } else { "another".into() };
        scenario.record(Event::Approved { step: step.clone(), digest, by: "ops".into(), automatic: false }).await;
        assert!(scenario.run(RunOptions::default()).await.unwrap().awaiting_approval().is_some());
        assert_eq!(scenario.applies(), applies);
    }
}

#[tokio::test]
async fn a_step_with_an_empty_plan_is_verified_and_not_applied() {
    let scenario = Scenario::new(STEPS);
    scenario.world.states.borrow_mut().get_mut("net").unwrap().size = 2;
    assert!(matches!(scenario.run_all().await.halt, Halt::Complete));
    assert_eq!(scenario.applies(), "app");
    assert!(scenario.world.calls.take().iter().any(|call| call.name == "shell"));
}

#[tokio::test]
async fn an_owners_step_waits_until_its_state_moves_and_is_then_checked() {
    for (size, stop, applies) in [(2, &[][..], "app"), (3, &[Code::NotConverged], "")] {
        let scenario = Scenario::new("[{stack: net, applied_by: owner}, {stack: app}]");
        for _ in 0..2 {
            assert_eq!(scenario.run_all().await.phase(&"net".into()), Phase::LeftToOwner);
        }
        scenario.world.write("net", |live| live.size = size);
        assert_eq!(stop_codes(&*scenario.run_all().await), stop);
        assert_eq!(scenario.applies(), applies);
    }
}
