//! Whatever people add and whatever is proposed next, nothing of theirs is lost in silence.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;

/// Some of the stacks in any order, with neighbours that may have to stay in it.
fn proposals() -> impl Strategy<Value = (Vec<&'static str>, u8)> {
    (proptest::sample::subsequence(vec!["a", "b", "c", "d"], 1..=4).prop_shuffle(), any::<u8>())
}

fn proposed((steps, bits): &(Vec<&str>, u8)) -> Proposal {
    let is_set = |at: usize| bits >> at & 1 == 1;
    let pairs = steps.windows(2).enumerate().filter(|(at, _)| is_set(*at));
    let mut proposal =
        requiring(proposal(steps), &Vec::from_iter(pairs.map(|(_, it)| (it[0], Rule::ReadsAdded, it[1]))));
    proposal.watch.extend(is_set(4).then(|| "reads-a".into()));
    proposal.steps[0].new = is_set(5);
    proposal.steps[0].changes = replacing(if is_set(6) { &["x.y"] } else { &[] });
    proposal
}

proptest! {
    #![proptest_config(Config { cases: 40, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

    #[test]
    fn every_addition_is_kept_or_named(
        first in proposals(),
        second in proposals(),
        edits in proptest::collection::vec((0..5u8, any::<prop::sample::Index>()), 0..8),
    ) {
        let (mut old, mut marks) = (fresh(&proposed(&first)), Vec::new());
        for (number, (kind, place)) in edits.into_iter().enumerate() {
            let (mark, mut lines) = (format!("mine{number}"), Vec::from_iter(old.lines().map(String::from)));
            let fits = |line: &str| match kind {
                0 => !line.trim_start().starts_with('#') && !line.starts_with("      "),
                1 => !line.is_empty() && !line.contains('#') && !line.starts_with("      "),
                2 => line.starts_with("  # Why") || line.starts_with("  - stack"),
                _ => line.starts_with("  - stack"),
            };
            let at = *place.get(&Vec::from_iter((0..lines.len()).filter(|at| fits(&lines[*at]))));
            match kind {
                0 => lines.insert(at, format!("{:1$}# {mark}", "", number % 3 * 2)),
                1 => lines[at] += &format!(" # {mark}"),
                2 => lines.insert(at, format!("  - {{id: {mark}, wait: 1m}}")),
                3 => lines.insert(at + 1, format!("    reason: |\n      # x\n      - {mark}")),
                _ => lines.insert(at + 1, format!("    allow: {{destroy: [x.{mark}]}}")),
            }
            let text = lines.join("\n") + "\n";
            if parse_runbook(&runbook_source("change.yaml".into()), &text).is_ok() {
                old = text;
                marks.push((mark, kind));
            }
        }
        let new = proposed(&second);
        let merged = merge(&old, &new);
        prop_assert!(merged.problems.iter().all(|it| it.line > 1), "{:?}\n{old}", merged.problems);
        for (mark, kind) in marks {
            // The mark of a `reason` is two lines below its key.
            let line = old.lines().position(|line| line.contains(&mark)).unwrap() as u32 + 1 - 2 * u32::from(kind == 3);
            let is_named = merged.problems.iter().any(|it| it.line == line || it.message.contains(&format!("(line {line})")));
            let times = merged.text.matches(&mark).count();
            prop_assert!(times == 1 || (times == 0 && is_named && kind != 2), "{mark}\n{old}\n{}", merged.text);
        }
        let ids = ids(&merged.text);
        let place = |stack: &str| ids.iter().position(|id| id == stack);
        prop_assert!(new.steps.iter().all(|step| place(&step.id).is_some()));
        prop_assert!(new.order.iter().all(|it| place(&it.first) < place(&it.then)));
        prop_assert_eq!(merged.text.matches("# As rehearsed").count(), new.steps.len(), "{}\n{}", old, merged.text);
        prop_assert_eq!(merged.text.matches("# Why").count(), new.steps.len(), "{}\n{}", old, merged.text);
    }
}
