//! The folders that a change moves. What git ignores in one has moved with it, and has to be put back for the base.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use camino::Utf8Path;

use crate::files::relative;

/// A line that more folders than this have in common tells nothing about any of them.
const MOST_SHARERS: usize = 50;

/// Paths are counted from the root.
#[derive(Default)]
pub struct FolderMoves {
    new_by_old: BTreeMap<String, String>,
    old_by_new: BTreeMap<String, String>,
}

impl FolderMoves {
    /// A folder above it that is gone too has moved with it, as `stacks` has when `stacks/net` becomes `live/net`.
    pub fn add(&mut self, root: &Utf8Path, old: &str, new: &str) {
        if old == new || self.new_by_old.contains_key(old) || self.old_by_new.contains_key(new) {
            return;
        }
        self.new_by_old.insert(old.into(), new.into());
        self.old_by_new.insert(new.into(), old.into());
        let (above_old, above_new) = (relative::parent(old), relative::parent(new));
        if relative::name(old) == relative::name(new) && above_new != "." && !root.join(above_old).exists() {
            self.add(root, above_old, above_new);
        }
    }

    /// Where a path of the base is in the working tree.
    pub fn now(&self, path: &str) -> String {
        follow(&self.new_by_old, path)
    }

    /// Where a path of the working tree was at the base.
    pub fn then(&self, path: &str) -> String {
        follow(&self.old_by_new, path)
    }
}

fn follow(moves: &BTreeMap<String, String>, path: &str) -> String {
    let mut above = std::iter::successors(Some(path), |path| (*path != ".").then(|| relative::parent(path)));
    match above.find_map(|folder| moves.get_key_value(folder)).filter(|_| relative::is_within(path, ".")) {
        Some((from, to)) => relative::join(to, &relative::between(from, path)),
        None => path.into(),
    }
}

/// Pairs the folders that are gone with the new ones that have at least half of their lines. Each comes with its text.
///
/// Git would find only the moves that have been staged.
pub fn likely_moves<'a>(
    gone: &'a BTreeMap<String, String>,
    new: &'a BTreeMap<String, String>,
) -> Vec<(&'a str, &'a str)> {
    let lines = |text: &'a str| text.lines().map(str::trim).filter(|line| line.len() > 1).collect::<BTreeSet<_>>();
    // The names count too: the folders of two environments may hold the same text.
    let marks = |folder: &'a str, text: &'a str| lines(text).into_iter().chain(folder.split('/'));
    let mut sharers = HashMap::<&str, Vec<&str>>::new();
    for (folder, text) in gone {
        marks(folder, text).for_each(|mark| sharers.entry(mark).or_default().push(folder));
    }
    let mut scores = BTreeMap::<(&str, &str), usize>::new();
    for (folder, text) in new {
        for olds in marks(folder, text).filter_map(|mark| sharers.get(mark)).filter(|it| it.len() <= MOST_SHARERS) {
            olds.iter().for_each(|old| *scores.entry((old, folder)).or_default() += MOST_SHARERS / olds.len());
        }
    }
    let mut ranked: Vec<_> = scores.into_iter().collect();
    ranked.sort_by_key(|(_, score)| std::cmp::Reverse(*score));
    let (mut taken, mut pairs) = (BTreeSet::new(), Vec::new());
    for ((old, folder), _) in ranked {
        let is_alike = || {
            let before = lines(&gone[old]);
            before.intersection(&lines(&new[folder])).count() * 2 >= before.len()
        };
        if !taken.contains(old) && !taken.contains(folder) && is_alike() {
            taken.extend([old, folder]);
            pairs.push((old, folder));
        }
    }
    pairs
}

#[cfg(test)]
mod tests {
    use super::{FolderMoves, likely_moves};

    #[test]
    fn folders_are_paired_by_their_text_and_then_by_their_names() {
        let folders =
            |all: &[(&str, &str)]| all.iter().map(|(name, text)| (name.to_string(), text.to_string())).collect();
        let gone = folders(&[("a/dev", "xx\nyy"), ("a/prod", "xx\nyy"), ("net", "aa\nbb\ncc"), ("old", "dd\nee\nff")]);
        let new =
            folders(&[("b/dev", "xx\nyy"), ("a2/prod", "xx\nyy"), ("network", "aa\nbb\nzz"), ("other", "dd\nqq")]);
        let mut pairs = likely_moves(&gone, &new);
        pairs.sort();
        assert_eq!(pairs, [("a/dev", "b/dev"), ("a/prod", "a2/prod"), ("net", "network")]);
    }

    #[test]
    fn a_parent_moves_along_only_if_it_is_gone() {
        let root = camino_tempfile::tempdir().unwrap();
        std::fs::create_dir(root.path().join("kept")).unwrap();
        let mut moves = FolderMoves::default();
        moves.add(root.path(), "stacks/net", "live/eu/net");
        moves.add(root.path(), "kept/app", "apps/app");
        assert_eq!(moves.then("live/eu/common.tfvars"), "stacks/common.tfvars");
        assert_eq!([moves.now("kept/app/a"), moves.now("kept/b")], ["apps/app/a", "kept/b"]);
    }
}
