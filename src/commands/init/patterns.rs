//! One `match` pattern for a set of folders, as short as it can be without taking in any other.

use std::collections::{BTreeMap, BTreeSet};

use super::guess::Folders;
use super::survey::ancestors;
use crate::files::relative;

/// `all` holds every folder that the pattern must not match unless it is chosen.
pub fn pattern_for(chosen: &Folders, all: &Folders, env: Option<&str>) -> String {
    let closed: BTreeSet<_> = all.difference(chosen).flat_map(|dir| ancestors(dir)).collect();
    let mut groups = BTreeMap::<&str, Vec<&str>>::new();
    for dir in chosen {
        let top = ancestors(dir).take_while(|above| !closed.contains(above)).last();
        groups.entry(top.unwrap_or(dir)).or_default().push(dir);
    }
    let (below, mut choices) = (if env.is_some() { "**/*" } else { "**" }, Vec::new());
    for dirs in groups.values() {
        let top =
            ancestors(dirs[0]).find(|above| dirs.iter().all(|dir| relative::is_within(dir, above))).unwrap_or(".");
        // Within a choice or before an environment, `apps/**` does not match `apps` itself. A bare `**` matches the root.
        choices.extend((dirs.contains(&top) && (top != "." || dirs.len() == 1)).then(|| escape(top)));
        choices.extend(
            (dirs.len() > 1).then(|| if top == "." { below.into() } else { format!("{}/{below}", escape(top)) }),
        );
    }
    let pattern = match &choices[..] {
        [] | [_] => choices.concat(),
        [first, ..] => {
            let mut starts = first.rmatch_indices('/').map(|(at, _)| &first[..=at]);
            let start = starts.find(|start| choices.iter().all(|it| it.starts_with(start))).unwrap_or_default();
            format!("{start}{{{}}}", choices.iter().map(|it| &it[start.len()..]).collect::<Vec<_>>().join(","))
        }
    };
    env.map_or(pattern.clone(), |env| format!("{pattern}@{}", escape(env)))
}

/// As `pattern_for`, but a pattern that is too long to read is split by the folders at the top of it.
pub fn patterns_for(chosen: &Folders, all: &Folders, env: Option<&str>) -> Vec<String> {
    const LONGEST: usize = 200;
    let whole = pattern_for(chosen, all, env);
    let is_shared = |top: &&str| chosen.iter().all(|dir| relative::is_within(dir, top));
    let top = chosen.first().and_then(|first| ancestors(first).find(is_shared)).unwrap_or(".");
    let mut parts = BTreeMap::<_, Folders>::new();
    for dir in chosen {
        parts.entry(ancestors(dir).take_while(|above| *above != top).last()).or_default().insert(dir.clone());
    }
    // A rule for each of many single folders would be longer still.
    if whole.len() <= LONGEST || parts.len() < 2 || 2 * parts.len() > chosen.len() {
        return vec![whole];
    }
    parts.values().map(|part| pattern_for(part, all, env)).collect()
}

fn escape(name: &str) -> String {
    globset::escape(name).replace(',', "[,]")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::config::PathPattern;

    #[test]
    fn a_whole_tree_takes_one_pattern() {
        let folders = |names: &[&str]| names.iter().map(|name| name.to_string()).collect::<Folders>();
        let all = folders(&["live/apps/a", "live/apps/b", "live/net", "live/old"]);
        assert_eq!(pattern_for(&all, &all, None), "live/**");
        assert_eq!(
            pattern_for(&folders(&["live/apps/a", "live/apps/b", "live/net"]), &all, None),
            "live/{apps/**,net}"
        );
        assert_eq!(pattern_for(&all, &all, Some("prod")), "live/**/*@prod");
    }

    proptest! {
        #[test]
        fn the_pattern_matches_the_chosen_folders_and_no_other(
            folders in prop::collection::btree_map(r"\.|(a|b|c,d|\[e\*|f \{)(/(a|b|c,d)){0,2}", any::<bool>(), 1..10),
            env in prop::option::of(Just("prod")),
        ) {
            let chosen: Folders = folders.iter().filter(|(_, is)| **is).map(|(dir, _)| dir.clone()).collect();
            if chosen.is_empty() {
                return Ok(());
            }
            let text = pattern_for(&chosen, &folders.keys().cloned().collect(), env);
            let pattern = PathPattern::try_from(text.clone()).unwrap();
            for (dir, is_chosen) in &folders {
                let id = env.map_or(dir.clone(), |env| format!("{dir}@{env}"));
                prop_assert_eq!(pattern.matches(&id), *is_chosen, "{} on {}", text, id);
            }
        }
    }
}
