//! What the code alone says against a window, for each hazard and its innocent twin.

use crate::checks::Revisions;
use crate::finding::Finding;
use crate::testing::{brief, consumer, outputs, project, runbook, steps, with_backend};
use crate::window::validate;

type Code<'a> = &'a [(&'a str, &'a str)];

/// The errors in the structure, in the contracts and foreseen, once the steps in `finished` are over.
fn errors(base: Code, head: Code, yaml: &str, finished: &str) -> [String; 3] {
    let (base, head, published) = (project(base), project(head), Default::default());
    let revisions = Revisions { head: &head.graph, base: Some(&base.graph), published: &published, recorded: &[] };
    let found = validate(&runbook(yaml), &revisions, &revisions.dropped_reads(), &|step| step.id() != finished);
    [found.structure, found.contracts, found.foreseen].map(|it| brief(it.into_iter().filter(Finding::is_error)))
}

#[test]
fn a_consumer_of_a_new_output_must_follow_its_producer() {
    let (net, app) = (outputs("id"), consumer("net", "OUTPUTS.id"));
    let structure = |order, finished| {
        let [structure, ..] =
            errors(&[("net", ""), ("app", "")], &[("net", &net), ("app", &app)], &steps(order), finished);
        structure
    };
    assert_eq!(structure("net app", ""), "");
    assert_eq!(structure("net app", "net"), "");
    assert!(structure("app net", "").starts_with("error wrong-order app"));
}

#[test]
fn an_output_may_go_only_with_its_last_read() {
    let (net, app) = (outputs("id"), consumer("net", "OUTPUTS.id"));
    let base = [("net", &*net), ("app", &*app)];
    let found = errors(&base, &[("net", ""), ("app", &app)], &steps("net"), "");
    assert_eq!(found, ["", "error missing-output app id", ""]);
    assert_eq!(errors(&base, &[("net", ""), ("app", "")], &steps("app net"), ""), ["", "", ""]);
}

#[test]
fn a_moved_state_needs_its_consumer_to_follow() {
    let (net, moved) = (outputs("id"), with_backend("core", &outputs("id")));
    let (app, follower) = (consumer("net", "OUTPUTS.id"), consumer("core", "OUTPUTS.id"));
    let contracts = |consumer: &str| {
        let head = [("net/main.tf", &*moved), ("app", consumer)];
        let [_, contracts, _] = errors(&[("net", &net), ("app", &app)], &head, &steps("net app"), "");
        contracts
    };
    assert!(contracts(&app).contains("error state-moved app"));
    assert_eq!(contracts(&follower), "");
}

#[test]
fn what_a_plan_is_sure_to_be_refused_for_is_foreseen() {
    let (app, output) = (consumer("net", "OUTPUTS.id"), |value| format!("output \"id\" {{ value = {value} }}"));
    let (stale, retyped) = ("error reader-out-of-scope app id", "error output-type-changed net id");
    for (value, steps, finished, expected) in [
        ("1", "[{stack: net}]", "", ""),
        ("2", "[{stack: net}]", "", stale),
        ("2", "[{stack: net}]", "net", ""),
        ("2", "[{stack: net}, {stack: app}]", "", ""),
        // The scan knows nothing of a step's variables.
        ("2", "[{stack: net, vars: {size: 1}}]", "", ""),
        ("1", "[{stack: net, outputs: {changed: [id]}}]", "", stale),
        ("[1]", "[{stack: net}, {stack: app}]", "", retyped),
        ("[1]", "[{stack: net}, {stack: app}]", "net", ""),
        ("[1]", "[{stack: net, outputs: {retyped: [id]}}, {stack: app}]", "", ""),
    ] {
        let (before, after) = (output("1"), output(value));
        let (base, head) = ([("net", &*before), ("app", &app)], [("net", &*after), ("app", &app)]);
        assert_eq!(errors(&base, &head, &format!("steps: {steps}"), finished), ["", "", expected], "{value} {steps}");
    }
}
