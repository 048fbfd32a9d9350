//! Reads in the code against what their producers declare.

use super::fixture::{BROKEN, CONDITIONAL, Change, FALLBACK, NO_READ, PLAIN, UNKNOWN_KEY, WHOLE};
use crate::checks::{altered_outputs, new_name, type_change, undeclared_reads, unused_outputs, unused_references};
use crate::finding::Finding;
use crate::testing::{brief, consumer, outputs, project, reference, with_backend};

const ERROR: &str = "error missing-output app id";
const WARNING: &str = "warning missing-output app id";

fn undeclared(change: &Change) -> Vec<Finding> {
    undeclared_reads(&change.head.graph, Some(&change.stack_match()))
}

fn output(value: &str) -> String {
    format!("output \"id\" {{\n  value = {value}\n}}\n")
}

#[test]
fn a_read_of_an_output_that_was_never_declared_is_an_error_if_it_is_new_and_sure() {
    let fallback = "warning silent-fallback app id";
    for (before, after, expected, at_base) in [
        (NO_READ, PLAIN, ERROR, false),
        (NO_READ, "[OUTPUTS.id, try(OUTPUTS.id, 1)]", ERROR, false),
        (NO_READ, CONDITIONAL, WARNING, false),
        (NO_READ, FALLBACK, fallback, false),
        (PLAIN, PLAIN, WARNING, true),
        (PLAIN, FALLBACK, fallback, true),
        (FALLBACK, PLAIN, ERROR, false),
    ] {
        let [base, head] = [before, after].map(|read| consumer("net", read));
        let findings = undeclared(&Change::new(&[("net", ""), ("app", &base)], &[("net", ""), ("app", &head)]));
        assert_eq!(findings[0].at_base, at_base, "{before} to {after}");
        assert_eq!(findings[0].evidence.len(), usize::from(after == CONDITIONAL), "{after}");
        assert_eq!(brief(findings), expected, "{before} to {after}");
    }
}

#[test]
fn a_read_is_given_the_benefit_of_what_the_scan_could_not_settle() {
    let judge = |entries: &[(&str, &str)]| brief(undeclared_reads(&project(entries).graph, None));
    let (app, declared) = (consumer("net", PLAIN), outputs("id"));
    assert_eq!(judge(&[("net", &declared), ("app", &app)]), "");
    assert_eq!(judge(&[("net", ""), ("net/outputs.tf", BROKEN), ("app", &app)]), "");
    assert_eq!(judge(&[("net", ""), ("twin/main.tf", &with_backend("net", &declared)), ("app", &app)]), "");
    assert_eq!(judge(&[("net", ""), ("dns", &declared), ("app", &(app + &consumer("dns", PLAIN)))]), ERROR);
    let inferred = reference("net", &format!("{UNKNOWN_KEY}/network/state"), PLAIN);
    assert_eq!(judge(&[("net/main.tf", &with_backend("prod/network/state", "")), ("app", &inferred)]), WARNING);
}

#[test]
fn a_removed_output_is_an_error_for_every_consumer() {
    for (head, read, expected) in [
        ("", PLAIN, ERROR),
        ("", CONDITIONAL, ERROR),
        ("", FALLBACK, "error silent-fallback app id"),
        ("", NO_READ, ""),
        ("id", PLAIN, ""),
    ] {
        assert_eq!(brief(undeclared(&Change::of_producer(&outputs("id"), &outputs(head), read))), expected, "{read}");
    }
}

#[test]
fn an_output_is_renamed_to_the_only_new_one_with_its_expression() {
    let like_id = |name: &str| format!("output \"{name}\" {{ value = \"id\" }}\n");
    for (head, expected) in [
        (like_id("new") + &like_id("kept") + &outputs("other"), Some("new")),
        (like_id("new") + &like_id("second"), None),
        (like_id("kept") + &outputs("other"), None),
    ] {
        let change = Change::of_producer(&(like_id("id") + &like_id("kept")), &head, PLAIN);
        assert_eq!(new_name("id", change.base.stack(&"net".into()), change.head.stack(&"net".into())), expected);
        assert_eq!(undeclared(&change)[0].hint.as_ref().unwrap().contains("--rename"), expected.is_some());
    }
}

#[test]
fn an_altered_output_is_judged_by_how_it_is_read() {
    let (note, warning) = ("note output-changed app id", "warning output-changed app id");
    let sensitive = "1\n  sensitive = true";
    for (before, after, read, expected) in [
        ("1", "1", PLAIN, ""),
        ("1", "2", PLAIN, note),
        ("1", "2", WHOLE, ""),
        ("1", "2", NO_READ, ""),
        ("1", "[1]", PLAIN, "error output-type-changed net id"),
        ("1", "[1]", WHOLE, "warning output-type-changed net id"),
        ("1", "null", PLAIN, ERROR),
        ("1", "null", FALLBACK, "warning silent-fallback app id"),
        ("null", "null", PLAIN, ""),
        ("1", sensitive, PLAIN, "warning output-now-sensitive app id"),
        (sensitive, sensitive, PLAIN, ""),
        (sensitive, "1", PLAIN, ""),
        ("{ a = 1, b = 1 }", "{ a = 1 }", PLAIN, warning),
        ("{ a = 1 }", "{ a = 1, b = 1 }", PLAIN, note),
        ("{ a = 1, b = 1 }\n  sensitive = true", "{ a = 1 }\n  sensitive = true", PLAIN, note),
        ("tolist(aws_vpc.a.ids)", "toset(aws_vpc.a.ids)", PLAIN, warning),
        ("tostring(aws_vpc.a.id)", "tonumber(aws_vpc.a.id)", PLAIN, note),
    ] {
        let change = Change::of_producer(&output(before), &output(after), read);
        assert_eq!(brief(altered_outputs(&change.stack_match())), expected, "{before} to {after}, {read}");
    }
}

#[test]
fn a_new_consumer_was_written_for_the_output_as_it_is_now() {
    for after in ["2", "[1]"] {
        let head = [("net", &*output(after)), ("app", &*consumer("net", PLAIN))];
        assert_eq!(brief(altered_outputs(&Change::new(&[("net", &output("1"))], &head).stack_match())), "");
    }
}

#[test]
fn a_null_has_no_type_to_change() {
    for (after, changes) in [("tostring(1)", true), ("tostring(null)", false), ("2", false)] {
        let change = Change::of_producer(&output("1"), &output(after), PLAIN);
        assert_eq!(
            type_change(change.base.stack(&"net".into()), change.head.stack(&"net".into()), "id").is_some(),
            changes,
            "{after}"
        );
    }
}

#[test]
fn a_removed_output_that_may_be_read_is_a_warning() {
    let unresolved = reference("net", UNKNOWN_KEY, PLAIN);
    for (app, base, head, expected) in [
        (&consumer("net", WHOLE), "id", "", WARNING),
        (&consumer("net", PLAIN), "id", "", ""),
        (&unresolved, "id", "", WARNING),
        (&unresolved, "id", "id", ""),
        (&unresolved, "other", "", ""),
    ] {
        let change = Change::new(&[("net", &outputs(base)), ("app", app)], &[("net", &outputs(head)), ("app", app)]);
        assert_eq!(brief(altered_outputs(&change.stack_match())), expected, "{base:?} to {head:?} for {app}");
    }
}

#[test]
fn a_reference_is_unused_only_if_nothing_may_read_it() {
    for (read, other_file, expected) in
        [(NO_READ, "", "warning unused-reference app net"), (NO_READ, BROKEN, ""), (PLAIN, "", ""), (WHOLE, "", "")]
    {
        let project = project(&[("net", &outputs("id")), ("app", &consumer("net", read)), ("app/more.tf", other_file)]);
        assert_eq!(brief(unused_references(&project.graph)), expected, "{read}");
    }
}

#[test]
fn an_output_is_unused_only_if_nothing_may_read_it() {
    let unused = "note unused-output net arn";
    for (key, read, other_file, expected) in [
        ("net", PLAIN, "", unused),
        ("net", WHOLE, "", ""),
        ("net", PLAIN, BROKEN, ""),
        (UNKNOWN_KEY, PLAIN, "", unused),
        (UNKNOWN_KEY, WHOLE, "", ""),
    ] {
        let app = reference("net", key, read);
        let project = project(&[("net", &outputs("id arn")), ("app", &app), ("app/more.tf", other_file)]);
        assert_eq!(brief(unused_outputs(&project.graph)), expected, "{read} of {key}");
    }
}
