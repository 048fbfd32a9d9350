//! Which steps stay, in what order, and what is suggested for them.

use super::*;

const TASK: &str = "  # Why: the schema changed.\n  - {id: migrate, run: ./migrate.sh, timeout: 30m} # once\n";

/// A generated runbook with the task before the comments of step `at`.
fn with_task(steps: &[&str], at: usize) -> String {
    let mut text = fresh(&proposal(steps));
    text.insert_str(text.match_indices("  # Why").nth(at).map_or(text.len(), |found| found.0), TASK);
    text
}

#[test]
fn a_task_stays_between_its_neighbours() {
    let text = clean(with_task(&["a", "b"], 1), &proposal(&["z", "a", "y", "b"]));
    assert_eq!(ids(&text), ["z", "a", "migrate", "y", "b"]);
    assert!(text.contains(TASK));
    assert_eq!(ids(&clean(with_task(&["a"], 0), &proposal(&["z", "a"]))), ["migrate", "z", "a"]);
}

#[test]
fn a_task_whose_neighbours_swap_or_go_is_kept_and_named() {
    let old = with_task(&["a", "b"], 1);
    let swapped = merge(&old, &requiring(proposal(&["b", "a"]), &[("b", Rule::ReadsAdded, "a")]));
    assert_eq!(ids(&swapped.text), ["b", "a", "migrate"]);
    assert_eq!(
        problems(&swapped, &old),
        [("the step migrate is kept, but it no longer precedes b", TASK.lines().nth(1).unwrap().trim())]
    );
    let gone = merge(&old, &proposal(&["b"]));
    assert_eq!(ids(&gone.text), ["migrate", "b"]);
    assert_eq!(problems(&gone, &old)[0].0, "the step migrate is kept, but it followed a, which is gone");
}

#[test]
fn an_order_that_still_works_is_kept() {
    let new = requiring(proposal(&["b", "c", "a"]), &[("c", Rule::ReadsAdded, "a")]);
    assert_eq!(ids(&clean(with_task(&["a", "b"], 1), &new)), ["c", "a", "migrate", "b"]);
}

#[test]
fn a_step_typed_into_a_generated_one_does_not_keep_its_comments() {
    let old = fresh(&proposal(&["a", "b"]));
    let mut new = proposal(&["a", "b"]);
    new.steps.iter_mut().for_each(|step| (step.why, step.changes) = ("you named it".into(), None));
    for (anchor, typed) in [
        ("  - stack: b\n", "  - {id: t, wait: 5m}\n  - stack: b\n"),
        ("  - stack: a\n", "  - stack: a\n  - stack: t\n"),
    ] {
        let text = clean(edited(&old, &[(anchor, typed)]), &new);
        assert_eq!(ids(&text), ["a", "t", "b"]);
        assert!(!text.contains("code changed") && !text.contains("As rehearsed"), "{text}");
    }
}

#[test]
fn a_generated_step_goes_and_names_what_people_added() {
    let old = edited(
        &fresh(&proposal(&["a", "b"])),
        &[("  - stack: b\n", "  - stack: b # slow\n    allow: {replace: [x.y]}\n")],
    );
    let merged = merge(&old, &proposal(&["a"]));
    let line = old.lines().position(|line| line.ends_with("# slow")).unwrap() + 1;
    let message = format!(
        "the step b is no longer proposed, and is dropped with `allow` (line {}), a comment (line {line})",
        line + 1
    );
    assert_eq!(problems(&merged, &old), [(&*message, "- stack: b # slow")]);
    assert_same(&merged.text, &fresh(&proposal(&["a"])));
}

#[test]
fn a_step_that_a_person_added_stays_and_is_not_watched() {
    let added = "\n  # Why: the certificate changed.\n  - stack: reads-a\n";
    let mut new = proposal(&["a"]);
    new.watch = vec!["reads-a".into()];
    assert!(clean(fresh(&proposal(&["a"])) + added, &new).ends_with(added));
}

#[test]
fn a_second_step_of_a_stack_stays_and_counts_for_the_order() {
    let old = fresh(&proposal(&["b", "a"])) + "  - {stack: b, id: again, vars: {phase: 2}}\n";
    let new = |rule| requiring(proposal(&["a", "b"]), &[("a", rule, "b")]);
    assert_eq!(ids(&clean(&old, &new(Rule::ReadsChanged))), ["b", "a", "again"]);
    assert_eq!(ids(&clean(&old, &new(Rule::ReadsAdded))), ["a", "b", "again"]);
}

#[test]
fn a_new_step_gets_an_id_that_is_free() {
    let old = fresh(&proposal(&["b", "a"])) + "  - {id: b-2, wait: 1m}\n";
    let new =
        requiring(proposal(&["b", "a", "b-2"]), &[("b", Rule::StopsReading, "a"), ("a", Rule::ReadsChanged, "b")]);
    assert_eq!(ids(&clean(old, &new)), ["b", "a", "b-2", "b-3"]);
}

#[test]
fn only_what_the_kept_allow_lacks_is_suggested() {
    let with = |addresses: &[&str]| {
        let mut proposal = proposal(&["a"]);
        proposal.steps[0].changes = replacing(addresses);
        proposal
    };
    let old = edited(
        &fresh(&with(&["x.one"])),
        &[("# allow:", "allow:"), ("#   replace:", "  replace:"), ("#     - x.one", "    - x.o*")],
    );
    let covered = clean(&old, &with(&["x.one", "x.other"]));
    assert!(
        covered.ends_with("2 to destroy.\n    allow:\n      replace:\n        - x.o*  # forced by ami\n"),
        "{covered}"
    );
    let partly = clean(&old, &with(&["x.one", "x.two"]));
    assert!(
        partly.contains("this step has.\n    #   replace:\n    #     - x.two  # forced by ami\n    allow:\n"),
        "{partly}"
    );
    assert_same(&clean(partly, &with(&["x.one", "x.other"])), &covered);

    let remarked = edited(&fresh(&with(&["x.one"])), &[("forced by ami", "forced by ami # ask Bob")]);
    assert!(
        clean(remarked, &with(&[])).ends_with("no resource changes.\n    #     - x.one  # forced by ami # ask Bob\n")
    );
}
