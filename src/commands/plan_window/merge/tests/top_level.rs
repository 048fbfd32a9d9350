//! Generated facts and comments are renewed, and people's keys and comments stay.

use super::*;
use crate::git::Commit;

/// Every generated comment is there, and long enough to wrap.
fn wordy(mark: &str) -> Proposal {
    let mut proposal = requiring(proposal(&["a", "b"]), &[("a", Rule::ReadsChanged, "b")]);
    let names = |kind: &str| Vec::from_iter((0..14).map(|number| format!("{kind}{mark}_{number}")));
    proposal.base = Some(format!("{}abcdef", mark.len()).into());
    proposal.reason += &format!(" The plan of a replaces {}.", names("x.").join(", "));
    proposal.point_of_no_return = Some(format!("step 1, a, where x.{mark} is replaced."));
    proposal.owners_needed = names("@acme/").into_iter().map(|owner| (owner, Default::default())).collect();
    proposal.watch = vec!["reads-a".into()];
    let [a, b] = &mut proposal.steps[..] else { unreachable!() };
    a.why = format!("its code changed; reads {}, which b may change", names("out").join(", "));
    (a.owners, a.changed_outputs, a.changes) = (names("@acme/"), names("out"), replacing(&[&format!("x.{mark}")]));
    let subject = names("Word").join(". ");
    a.commits = vec![Commit { id: "abc1234".into(), author: "Ann".into(), subject, files: Vec::new() }];
    (b.changes, b.uncommitted, b.new) = (None, true, true);
    proposal
}

#[test]
fn a_runbook_that_nobody_edited_becomes_the_fresh_one() {
    let mut by_record = proposal(&["c", "a"]);
    (by_record.base, by_record.bases) = (None, Some([("a".into(), "2222222".into())].into()));
    by_record.watch = vec!["reads-a".into()];
    let proposals = [wordy("old"), wordy("newer"), proposal(&["b"]), by_record];
    for (old, new) in proposals.iter().flat_map(|old| proposals.iter().map(move |new| (old, new))) {
        assert_same(&clean(fresh(old), new), &fresh(new));
    }
}

#[test]
fn peoples_keys_and_comments_stay_where_they_were() {
    let edits = [
        ("# yaml-language", "# Copyright\n# yaml-language"),
        ("# Point of no", "# It was agreed on Monday.\n# Point of no"),
        ("engine: tofu", "engine: terraform # for now"),
        ("\nbase: ", "\n# Not main.\nbase: "),
        ("# ticket: CHG-0000", "ticket: 'CHG-7'\nowner: >\n  Ann # Bob\n\n  - and Eve"),
        ("baseline:\n", "baseline:  # taken at night\n  # the big one\n"),
        ("steps:\n", "notify: []\nsteps: # in order\n  # Phase one\n"),
        (
            "  - stack: a\n",
            "  # Why: Ann says so.\n  - stack: a # first\n    # slow\n    vars:\n      x: 1 # one\n      # y: 2\n",
        ),
        ("stops the run.\n", "stops the run.\n    # Mine.\n    expect: {add: 1}\n  # - stack: later\n"),
        ("  - reads-a\n", "  - reads-a # fragile\n\n# The end.\n"),
    ];
    let (old, new) = (wordy("old"), wordy("newer"));
    // A comment between generated ones moves below them.
    let expected = edited(
        &edited(&fresh(&new), &edits[2..]),
        &[edits[0], ("\n\nversion", "\n# It was agreed on Monday.\n\nversion")],
    );
    assert_same(&clean(edited(&fresh(&old), &edits), &new), &expected);
}

#[test]
fn words_that_were_added_to_a_generated_comment_stay() {
    let old = fresh(&proposal(&["a"]));
    let old = edited(&old, &[("code changed.", "code changed. Ask Bob."), ("same name.", "same name. Bob agrees.")]);
    let text = clean(old, &proposal(&["a"]));
    assert!(text.contains("Ask Bob.") && text.contains("Bob agrees."), "{text}");
    assert_eq!(text.matches("# Owners: @acme/a").count(), 1);
}

#[test]
fn a_placeholder_goes_once_its_key_is_set() {
    let text = clean(fresh(&proposal(&["a"])) + "ticket: T-1\n", &proposal(&["a"]));
    assert!(!text.contains("CHG-0000") && text.contains("# risk: What"), "{text}");
}

#[test]
fn a_watch_that_a_person_added_stays_and_a_stale_one_goes() {
    let mut old = proposal(&["a", "b"]);
    old.watch = vec!["reads-a".into(), "reads-b".into()];
    let mut new = proposal(&["a"]);
    new.watch = vec!["reads-a".into()];
    let text = clean(fresh(&old) + "  - lone\n", &new);
    assert!(text.ends_with("watch:\n  - reads-a\n  - lone\n") && !text.contains("reads-b"), "{text}");
    assert!(
        clean(edited(&fresh(&old), &[("- reads-b", "- reads-b # always")]), &new).ends_with("- reads-b # always\n")
    );
}

#[test]
fn a_comment_on_an_entry_that_is_gone_is_named() {
    let mut old = proposal(&["a"]);
    old.watch = vec!["b".into()];
    let old = edited(&fresh(&old), &[("  - b", "  - b # fragile")]);
    let merged = merge(&old, &proposal(&["a", "b"]));
    assert_eq!(problems(&merged, &old), [("a comment is dropped with what it was about", "- b # fragile")]);
    assert_same(&merged.text, &fresh(&proposal(&["a", "b"])));
}

#[test]
fn a_stack_that_is_out_of_scope_gets_no_step_and_no_watch() {
    let old = fresh(&proposal(&["a"])) + "out_of_scope: [{stack: b, reason: later}, {stack: ./reads-a}]\n";
    let mut new = proposal(&["a", "b"]);
    new.watch = vec!["reads-a".into()];
    assert_same(&clean(&old, &new), &old);
    new.steps[1].uncommitted = true;
    assert_eq!(
        problems(&merge(&old, &new), &old)[0].0,
        "b has edits of its own, but gets no step because `out_of_scope` lists it"
    );
}

#[test]
fn a_base_that_a_person_wrote_is_not_dropped_in_silence() {
    let mut new = proposal(&["a"]);
    new.base = None;
    let old = fresh(&new) + "base: main\n";
    assert_eq!(
        problems(&merge(&old, &new), &old),
        [("`base` is dropped, because this proposal has no base", "base: main")]
    );
    assert_same(&clean(fresh(&proposal(&["a"])), &new), &fresh(&new));
}
