//! Which outputs and reads a change adds and removes.

use super::fixture::{CONDITIONAL, Change, FALLBACK, NO_READ, PLAIN};
use crate::checks::{Evolution, contract_faults};
use crate::ids::StackId;
use crate::testing::{brief, consumer, outputs};

#[test]
fn an_output_is_added_or_removed_against_the_base_and_the_state() {
    // What the base declares, what the state has, and what head declares.
    for (base, published, head, expected) in [
        (Some(""), None, "id", "adds"),
        (Some(""), Some(""), "id", "adds"),
        (None, Some(""), "id", "adds"),
        (Some(""), Some("id"), "id", ""),
        (Some("id"), Some(""), "id", ""),
        (None, None, "id", ""),
        (Some("id"), None, "", "removes"),
        (None, Some("id"), "", "removes"),
        (Some(""), Some("id"), "", "removes"),
        (Some(""), Some(""), "", ""),
        (None, None, "", ""),
    ] {
        let mut change = Change::new(&[("net", &outputs(base.unwrap_or_default()))], &[("net", &outputs(head))]);
        change.published.extend(published.map(|name| ("net".into(), [name.into()].into())));
        let mut revisions = change.revisions();
        revisions.base = revisions.base.filter(|_| base.is_some());
        let found = [revisions.adds(&"net".into(), "id"), revisions.removes(&"net".into(), "id")];
        assert_eq!(found, ["adds", "removes"].map(|verb| verb == expected), "{base:?} {published:?} {head}");
    }
}

#[test]
fn a_read_is_dropped_if_its_stack_remains_and_no_longer_makes_it() {
    let (net, app) = (outputs("id arn"), consumer("net", PLAIN));
    let dropped = |head: &[(&str, &str)]| {
        let change = Change::new(&[("net", &format!("{net}{app}")), ("app", &app)], head);
        change
            .revisions()
            .dropped_reads::<(&StackId, &StackId, &str)>()
            .iter()
            .map(|it| format!("{} {} {}", it.0, it.1, it.2))
            .collect()
    };
    let found: [String; 4] = [
        dropped(&[("net", &net), ("app", "")]),
        dropped(&[("net", &net), ("app", &consumer("net", "OUTPUTS.arn"))]),
        dropped(&[("net", &net), ("app", &app)]),
        dropped(&[("net", &net)]),
    ];
    assert_eq!(found, ["app net id", "app net id", "", ""]);
}

#[test]
fn a_read_of_an_undeclared_output_stops_a_window_only_if_it_is_sure_to_fail() {
    let (error, warning) = ("error missing-output app id", "warning missing-output app id");
    for (base, head, read, applied, watched, expected) in [
        ("id", "id", PLAIN, "net app", "", ""),
        ("id", "", NO_READ, "net app", "", ""),
        ("id", "", PLAIN, "net", "", error),
        ("id", "", FALLBACK, "net", "", "error silent-fallback app id"),
        ("id", "", PLAIN, "app", "", warning),
        ("id", "", PLAIN, "dns", "", ""),
        ("", "", PLAIN, "app", "", error),
        ("", "", PLAIN, "dns", "app", error),
        ("", "", PLAIN, "net", "", warning),
        ("", "", CONDITIONAL, "app", "", warning),
        ("", "", FALLBACK, "app", "", "warning silent-fallback app id"),
    ] {
        let change = Change::of_producer(&outputs(base), &outputs(head), read);
        let [applied, watched] =
            [applied, watched].map(|ids| ids.split_whitespace().map(StackId::from).collect::<Vec<_>>());
        let faults = contract_faults(&change.revisions(), &Vec::from_iter(&applied), &Vec::from_iter(&watched));
        assert_eq!(brief(faults), expected, "{base:?} to {head:?}, {read}, {applied:?}");
    }
}

#[test]
fn the_hint_for_a_broken_read_is_about_the_stack_that_can_fix_it() {
    for (base, head, named) in [("", "ids", "ids"), ("id", "ids", "app"), ("", "", "net")] {
        let change = Change::of_producer(&outputs(base), &outputs(head), PLAIN);
        let hint = contract_faults(&change.revisions(), &[&"net".into()], &[]).remove(0).hint.unwrap();
        assert!(hint.contains(named), "{hint}");
    }
}

#[test]
fn a_phased_change_takes_valid_names_once_and_gives_its_command() {
    let name = |name: &str| (!name.is_empty()).then(|| name.to_owned());
    let of = |outputs: &[(&str, &str)]| Evolution {
        outputs: outputs.iter().map(|(old, new)| (name(old), name(new))).collect(),
        new_key: name("moved"),
        old_key: None,
    };
    let valid = of(&[("a", "b"), ("c", ""), ("", "d")]);
    assert!(valid.validate().is_ok());
    assert_eq!(valid.command("net"), "tforch checklist net --rename a=b --remove c --add d --move-key moved");
    assert!(of(&[("a", "b"), ("b", "")]).validate().is_err());
    assert!(of(&[("", "a b")]).validate().is_err());
}
