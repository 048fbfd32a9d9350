//! Symbolic links: the other names under which a stack may read a file.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use camino::Utf8Path;

use crate::files::relative;

/// As many links as Linux follows in one path.
const MOST_HOPS: usize = 40;

pub struct Alias {
    pub path: String,
    /// It is a link that leads to the file, and not a name within a linked folder.
    pub is_link: bool,
}

#[derive(Default)]
pub struct Links {
    /// By where they lead in the end.
    by_target: HashMap<String, Vec<String>>,
    /// By each other link and each folder that they pass on the way, which git may name as one changed file.
    by_passage: HashMap<String, Vec<String>>,
    found: RefCell<HashMap<String, Rc<[Alias]>>>,
}

impl Links {
    pub fn among<'f>(root: &Utf8Path, files: impl Iterator<Item = &'f String>) -> Self {
        let mut links = Self::default();
        for link in files.filter(|file| root.join(file).is_symlink()) {
            let (passed, target) = resolve(root, link);
            for passage in passed.into_iter().filter(|it| !relative::is_within(link, it) && *it != target) {
                links.by_passage.entry(passage).or_default().push(link.clone());
            }
            links.by_target.entry(target).or_default().push(link.clone());
        }
        links
    }

    /// A file has an alias only at or below one of these.
    pub fn destinations(&self) -> impl Iterator<Item = &String> {
        self.by_target.keys().chain(self.by_passage.keys())
    }

    pub fn aliases(&self, file: &str) -> Rc<[Alias]> {
        if let Some(known) = self.found.borrow().get(file) {
            return known.clone();
        }
        let mut aliases = Vec::new();
        self.gather(file, true, &mut Vec::new(), &mut aliases);
        for link in self.by_passage.get(file).into_iter().flatten() {
            aliases.push(Alias { path: link.clone(), is_link: true });
            self.gather(link, true, &mut Vec::new(), &mut aliases);
        }
        self.found.borrow_mut().entry(file.into()).or_insert(aliases.into()).clone()
    }

    /// `passed` holds the targets that led to `path`. None is used twice, so a loop of links ends.
    fn gather<'l>(&'l self, path: &str, is_link: bool, passed: &mut Vec<&'l str>, aliases: &mut Vec<Alias>) {
        let above = std::iter::successors(Some(path), |it| (*it != ".").then(|| relative::parent(it)));
        for (target, links) in above.filter_map(|folder| self.by_target.get_key_value(folder)) {
            if passed.contains(&target.as_str()) || passed.len() >= MOST_HOPS {
                continue;
            }
            passed.push(target);
            for link in links {
                let alias = relative::join(link, &relative::between(target, path));
                let is_link = is_link && target == path;
                // A link to a folder above itself would give every alias one more.
                if !relative::is_within(link, target) {
                    self.gather(&alias, is_link, passed, aliases);
                }
                aliases.push(Alias { path: alias, is_link });
            }
            passed.pop();
        }
    }
}

/// Every path that is passed in following `path`, and where it ends. The end need not exist: it may be the file that a
/// change has deleted.
pub fn resolve(root: &Utf8Path, path: &str) -> (Vec<String>, String) {
    let (mut reached, mut passed, mut hops) = (root.to_string(), Vec::new(), 0);
    let mut pending: Vec<String> = path.rsplit('/').map(String::from).collect();
    while let Some(part) = pending.pop() {
        let next = relative::join(&reached, &part);
        passed.push(relative::of(root, &next));
        match std::fs::read_link(&next) {
            Ok(target) if hops < MOST_HOPS => {
                hops += 1;
                pending.extend(target.to_string_lossy().rsplit('/').map(String::from));
                if target.is_absolute() {
                    reached = "/".into();
                }
            }
            _ => reached = next,
        }
    }
    (passed, relative::of(root, &reached))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_known_by_each_chain_of_links_and_a_loop_ends() {
        let folder = camino_tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize_utf8().unwrap();
        ["app", "common", "v1"].iter().for_each(|name| std::fs::create_dir(root.join(name)).unwrap());
        let links = [("app/shared", "../common"), ("common/tags", "../current/tags"), ("current", "v1"), ("a", "a")];
        links.iter().for_each(|(link, target)| std::os::unix::fs::symlink(target, root.join(link)).unwrap());
        let links = Links::among(&root, links.map(|(link, _)| link.to_owned()).iter());
        let names = |file: &str| {
            let mut names: Vec<_> = links.aliases(file).iter().map(|alias| alias.path.clone()).collect();
            names.sort();
            names
        };
        assert_eq!(names("v1/tags"), ["app/shared/tags", "common/tags", "current/tags"]);
        assert_eq!(names("current"), ["app/shared/tags", "common/tags"]);
        assert_eq!(names("v1/other"), ["current/other"]);
        assert!(names("app/main.tf").is_empty() && names("a").len() == 1);
    }
}
