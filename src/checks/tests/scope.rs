//! A window against what the scan found.

use super::fixture::{BROKEN, Change, PLAIN, UNKNOWN_KEY};
use crate::checks::{contract_faults, missing_submodules, runbook_faults, scan_faults, unreadable_consumers};
use crate::finding::{Code, Finding, note, warning};
use crate::testing::{brief, consumer, outputs, project, reference, runbook};

#[test]
fn a_runbook_names_only_stacks_and_variables_that_exist() {
    let project = project(&[("net", "variable \"region\" {}"), ("app", "")]);
    for (yaml, expected) in [
        ("steps: [{stack: net, vars: {region: a}}]\nwatch: [app]", ""),
        ("steps: [{stack: gone}]", "error unknown-stack"),
        ("steps: [{stack: net}]\nwatch: [gone]", "error unknown-stack"),
        ("steps: [{stack: net}]\nout_of_scope: [{stack: gone}]", "error unknown-stack"),
        ("steps: [{stack: net, vars: {zone: a}}]", "error invalid-runbook"),
        ("steps: [{stack: app, vars: {region: a}}]", "error invalid-runbook"),
    ] {
        assert_eq!(brief(runbook_faults(&runbook(yaml), &project.graph)), expected, "{yaml}");
    }
    let hint = |stack: &str| {
        let runbook = runbook(&format!("steps: [{{stack: {stack}, vars: {{size: 1}}}}]"));
        runbook_faults(&runbook, &project.graph).remove(0).hint.unwrap()
    };
    assert!(hint("net").contains("region") && hint("app").contains("no variables"));
}

#[test]
fn a_broken_file_explains_what_seems_to_be_missing() {
    let unresolved = reference("net", UNKNOWN_KEY, PLAIN);
    let project = project(&[("net", ""), ("net/variables.tf", BROKEN), ("app", &unresolved)]);
    for (step, expected) in [
        ("stack: net, vars: {region: a}", ""),
        ("stack: app, vars: {region: a}", "error invalid-runbook"),
        ("stack: gone", "error unknown-stack; error parse-error"),
    ] {
        assert_eq!(brief(runbook_faults(&runbook(&format!("steps: [{{{step}}}]")), &project.graph)), expected);
    }
    let head = [("net", ""), ("net/outputs.tf", BROKEN), ("app", &consumer("net", PLAIN))];
    let change = Change::new(&[("net", &outputs("id"))], &head);
    assert_eq!(brief(contract_faults(&change.revisions(), &[&"net".into(), &"app".into()], &[])), "");
}

#[test]
fn a_fault_of_the_scan_is_an_error_only_within_the_window() {
    let mut project = project(&[
        ("net", "module \"vpc\" { source = \"../modules/vpc\" }"),
        ("modules/vpc/main.tf", ""),
        ("shared.tfvars", ""),
        ("tforch.yaml", "version: 1\nstacks: [{match: net, var_files: [shared.tfvars]}]"),
        ("app", ""),
        ("dns", ""),
    ]);
    let found = |code| Finding::note(code, "");
    for (finding, expected) in [
        (found(Code::ParseError).file("net/new.tf"), "error parse-error"),
        (found(Code::ParseError).file("modules/vpc/main.tf"), "error parse-error"),
        (found(Code::ParseError).file("shared.tfvars"), "error parse-error"),
        (found(Code::ParseError).file("app/main.tf"), "error parse-error"),
        (found(Code::ParseError).file("dns/main.tf"), "warning parse-error"),
        (found(Code::LimitExceeded).stack(&"dns".into()), "warning limit-exceeded dns"),
        (found(Code::DuplicateState).stack(&"net".into()), "error duplicate-state net"),
        (found(Code::DuplicateState).stack(&"dns".into()), ""),
        (found(Code::SparseCheckout), "error sparse-checkout"),
        (found(Code::UnresolvedReference).stack(&"net".into()), "warning unresolved-reference net"),
        (found(Code::ExternalState).stack(&"net".into()), ""),
    ] {
        project.graph.findings = vec![finding];
        assert_eq!(
            brief(scan_faults(&project.graph, &[&"net".into()], &[&"app".into()])),
            expected,
            "{:?}",
            project.graph.findings
        );
    }
}

#[test]
fn an_unresolved_reference_outside_the_window_matters_if_it_could_read_a_step() {
    for (key, expected) in [(UNKNOWN_KEY, "warning unresolved-reference app"), ("other/${timestamp()}", "")] {
        let project = project(&[("net", ""), ("other/a", ""), ("other/b", ""), ("app", &reference("it", key, PLAIN))]);
        assert_eq!(brief(scan_faults(&project.graph, &[&"net".into()], &[])), expected, "{key}");
    }
}

#[test]
fn a_missing_submodule_stops_only_a_window_that_removes_an_output() {
    for (head, applied, severity) in [("", "net", "error"), ("id", "net", "warning"), ("", "app", "warning")] {
        let mut change = Change::of_producer(&outputs("id"), &outputs(head), PLAIN);
        change.head.graph.findings = vec![warning!(MissingSubmodule, ""), note!(Usage, "")];
        let findings = missing_submodules(&change.revisions(), &[&applied.into()]);
        assert_eq!(brief(findings), format!("{severity} missing-submodule"), "{head:?}, {applied}");
    }
}

#[test]
fn a_consumer_that_a_broken_file_hides_stops_the_window_of_its_producer() {
    let app = consumer("net", PLAIN);
    for (entry, applied, expected) in [
        (("app/main.tf", BROKEN), "net", "error parse-error"),
        (("app/main.tf", BROKEN), "dns", ""),
        (("app", &app), "net", ""),
        (("dns/more.tf", BROKEN), "net", ""),
    ] {
        let change = Change::new(&[("net", ""), ("dns", ""), ("app", &app)], &[("net", ""), ("dns", ""), entry]);
        assert_eq!(
            brief(unreadable_consumers(&change.stack_match(), &[&applied.into()])),
            expected,
            "{entry:?}, {applied}"
        );
    }
}
