//! CODEOWNERS by GitHub's rules: the first file found counts, and in it the last matching line.

use std::path::Path;

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

use crate::files;

#[derive(Default)]
pub struct CodeOwners {
    globs: GlobSet,
    /// The owners for each glob, in the order of the file.
    owners: Vec<Vec<String>>,
}

impl CodeOwners {
    pub fn load(top: &Path) -> Self {
        let places = [".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS"];
        let Some(bytes) = places.iter().find_map(|place| std::fs::read(top.join(place)).ok()) else {
            return Self::default();
        };
        // An accent in a comment, saved in another encoding, is no reason to lose every owner.
        Self::parse(&files::decode(&bytes).unwrap_or_else(|_| String::from_utf8_lossy(&bytes).into()))
    }

    fn parse(text: &str) -> Self {
        let (mut globs, mut owners) = (GlobSetBuilder::new(), Vec::new());
        for (pattern, names) in text.split(['\n', '\r']).filter_map(rule) {
            for glob in globs_for(&pattern) {
                if let Ok(glob) = GlobBuilder::new(&glob).literal_separator(true).backslash_escape(true).build() {
                    globs.add(glob);
                    owners.push(names.clone());
                }
            }
        }
        Self { globs: globs.build().unwrap_or_default(), owners }
    }

    /// The owners of a file, named from the top of the checkout.
    pub fn of(&self, file: &str) -> &[String] {
        self.globs.matches(file).into_iter().max().map_or(&[], |last| &self.owners[last])
    }
}

/// GitHub skips a line that it cannot read: a negation, a character range, or an owner who is no name or address.
fn rule(line: &str) -> Option<(String, Vec<String>)> {
    let line = line.replace("\\ ", "\0");
    let mut words = line.split_whitespace().take_while(|word| !word.starts_with('#'));
    let pattern = words.next()?.replace('\0', " ");
    let owners: Vec<String> = words.map(String::from).collect();
    let has_range = pattern.replace("\\[", "").contains('[');
    (!pattern.starts_with('!') && !has_range && owners.iter().all(|owner| owner.contains('@')))
        .then_some((pattern, owners))
}

fn globs_for(pattern: &str) -> Vec<String> {
    let body = pattern.trim_matches('/').replace('{', "\\{").replace('}', "\\}");
    let anchored = pattern.trim_end_matches('/').contains('/');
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
            assert_eq!(!CodeOwners::parse(&format!("{pattern} @team")).of(file).is_empty(), owned, "{pattern} {file}");
        }
    }

    #[test]
    fn the_last_valid_line_wins_and_may_name_nobody() {
        let owners = CodeOwners::parse("* @all\n/a/ @one ops@example.com # note\r/a/free/\r\n/a/ nobody\n");
        assert_eq!(owners.of("a/main.tf"), ["@one", "ops@example.com"]);
        assert!(owners.of("a/free/main.tf").is_empty());
        assert_eq!(owners.of("b/main.tf"), ["@all"]);
    }
}
