//! CODEOWNERS by the rules of GitHub and GitLab: the first file found counts, and in each section the last matching line.

use camino::Utf8Path;
use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

use crate::files;

const GITLAB_PLACE: &str = ".gitlab/CODEOWNERS";

#[derive(Default)]
pub struct CodeOwners {
    globs: GlobSet,
    /// The rule of each glob, in the order of the file.
    rules: Vec<Rule>,
}

#[derive(Clone)]
struct Rule {
    /// Only GitLab has more than one.
    section: usize,
    owners: Vec<String>,
    /// The section has no owners for these files, whatever its other lines say.
    excludes: bool,
}

impl CodeOwners {
    pub fn load(top: &Utf8Path) -> Self {
        let places = [".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS", GITLAB_PLACE];
        let Some((place, bytes)) = places.iter().find_map(|place| Some((*place, std::fs::read(top.join(place)).ok()?)))
        else {
            return Self::default();
        };
        // An accent in a comment, saved in another encoding, is no reason to lose every owner.
        let (text, _) = files::decode_lossy(&bytes);
        let has_sections = text.split(['\n', '\r']).any(|line| heading(line).is_some());
        Self::parse(&text, place == GITLAB_PLACE || (has_sections && place != places[0]))
    }

    fn parse(text: &str, is_gitlab: bool) -> Self {
        let (mut globs, mut rules) = (GlobSetBuilder::new(), Vec::new());
        let (mut sections, mut section, mut defaults) = (vec![String::new()], 0, Vec::new());
        for line in text.split(['\n', '\r']) {
            if let Some((name, owners)) = heading(line).filter(|_| is_gitlab) {
                sections.extend((!sections.contains(&name)).then(|| name.clone()));
                (section, defaults) = (sections.iter().position(|it| *it == name).unwrap_or_default(), owners);
                continue;
            }
            let Some((pattern, owners)) = entry(line, is_gitlab) else { continue };
            let owners = if owners.is_empty() { defaults.clone() } else { owners };
            let rule = Rule { section, owners, excludes: pattern.starts_with('!') };
            for glob in globs_for(pattern.trim_start_matches('!'), is_gitlab) {
                if let Ok(glob) = GlobBuilder::new(&glob).literal_separator(true).backslash_escape(true).build() {
                    globs.add(glob);
                    rules.push(rule.clone());
                }
            }
        }
        Self { globs: globs.build().unwrap_or_default(), rules }
    }

    /// The owners of a file, named from the top of the checkout.
    pub fn of(&self, file: &str) -> impl Iterator<Item = &String> + use<'_> {
        let mut matching = self.globs.matches(file);
        matching.sort_by_key(|&at| (self.rules[at].section, !self.rules[at].excludes, std::cmp::Reverse(at)));
        matching.dedup_by_key(|at| self.rules[*at].section);
        matching.into_iter().map(|at| &self.rules[at]).filter(|rule| !rule.excludes).flat_map(|rule| &rule.owners)
    }
}

/// The name and the default owners in `[Name] @owner`, `^[Name]` or `[Name][2]`.
fn heading(line: &str) -> Option<(String, Vec<String>)> {
    let (name, rest) = line.trim().trim_start_matches('^').strip_prefix('[')?.split_once(']')?;
    let rest = rest.strip_prefix('[').and_then(|count| count.split_once(']')).map_or(rest, |(_, rest)| rest);
    let owners = words(rest).into_iter().filter(|word| word.contains('@'));
    rest.chars().next().is_none_or(char::is_whitespace).then(|| (name.to_lowercase(), owners.collect()))
}

fn words(line: &str) -> Vec<String> {
    let line = line.replace("\\ ", "\0");
    line.split_whitespace().take_while(|word| !word.starts_with('#')).map(|word| word.replace('\0', " ")).collect()
}

/// GitHub skips a line that it cannot read: a negation, a character range, or an owner who is no name or address.
/// GitLab skips only such an owner.
fn entry(line: &str, is_gitlab: bool) -> Option<(String, Vec<String>)> {
    let mut words = words(line).into_iter();
    let pattern = words.next()?;
    let (owners, others): (Vec<_>, Vec<_>) = words.partition(|word| word.contains('@'));
    let has_range = pattern.replace("\\[", "").contains('[');
    (is_gitlab || (!pattern.starts_with('!') && !has_range && others.is_empty())).then_some((pattern, owners))
}

fn globs_for(pattern: &str, is_gitlab: bool) -> Vec<String> {
    let body = pattern.trim_matches('/').replace('{', "\\{").replace('}', "\\}");
    let anchored = if is_gitlab { pattern.starts_with('/') } else { pattern.trim_end_matches('/').contains('/') };
    let path = if anchored { body } else { format!("**/{body}") };
    match pattern {
        "/" => vec!["**".into()],
        _ if pattern.ends_with('/') => vec![format!("{path}/**")],
        // Unlike in .gitignore, `docs/*` stops at the files directly in the folder.
        _ if pattern.ends_with("/*") => vec![path],
        _ => vec![format!("{path}/**"), path],
    }
}

#[cfg(test)]
mod tests {
    use super::CodeOwners;

    #[test]
    fn patterns_match_as_on_github() {
        let cases = [
            ("*", "a/b/main.tf", true),
            ("*.tf", "a/b/main.tf", true),
            ("*.js", "a/b/main.tf", false),
            ("/a/b/", "a/b/c/main.tf", true),
            ("/b/", "a/b/main.tf", false),
            ("b/", "a/b/main.tf", true),
            ("a/*", "a/main.tf", true),
            ("a/*", "a/b/main.tf", false),
            ("b/c", "a/b/c/main.tf", false),
            ("**/c", "a/b/c/main.tf", true),
            ("/a/**/main.tf", "a/b/c/main.tf", true),
            ("/A/", "a/main.tf", false),
            ("/my\\ app/", "my app/main.tf", true),
            ("/{a,b}/", "a/main.tf", false),
            ("/[ab]/", "a/main.tf", false),
            ("!/a/", "a/main.tf", false),
        ];
        for (pattern, file, owned) in cases {
            assert_eq!(
                CodeOwners::parse(&format!("{pattern} @team"), false).of(file).count() == 1,
                owned,
                "{pattern} {file}"
            );
        }
    }

    fn owners<const N: usize>(text: &str, is_gitlab: bool, files: [&str; N]) -> [String; N] {
        files.map(|file| crate::finding::join(CodeOwners::parse(text, is_gitlab).of(file)))
    }

    #[test]
    fn the_last_valid_line_wins_and_may_name_nobody() {
        let text = "* @all\n/a/ @one ops@example.com # note\r/a/free/\r\n/a/ nobody\n";
        let found = owners(text, false, ["a/main.tf", "a/free/main.tf", "b/main.tf"]);
        assert_eq!(found, ["@one, ops@example.com", "", "@all"]);
    }

    #[test]
    fn on_gitlab_each_section_counts() {
        let text = "* @all\n[Site Reliability] @sre\n/live/\n!/live/sandbox/\n/live/sandbox/ @late\n\
                    ^[Data][2] @dba\ndb/main.tf nobody @orders\n[SITE reliability]\n/live/edge/ @edge\n";
        let found = owners(text, true, ["live/db/main.tf", "live/sandbox/main.tf", "live/edge/main.tf"]);
        assert_eq!(found, ["@all, @sre, @orders", "@all", "@all, @edge"]);
    }
}
