//! Which data a folder of policies reads. In Rego, a rule that reads data which is not there silently holds.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::Value as Json;
use walkdir::WalkDir;

pub const MISSING_DATA_PACKAGE: &str = "tforch_missing_data";

#[derive(Debug, Default)]
pub struct DataUse {
    /// The names that follow `data.`, other than those of packages.
    names: BTreeSet<String>,
    /// Some policy takes `data` as a whole, or picks from it by a computed name.
    is_open: bool,
}

impl DataUse {
    pub fn in_folder(folder: &Path) -> Self {
        let policies = files_under(folder, &["rego"]).filter(|file| !file.to_string_lossy().ends_with("_test.rego"));
        Self::of(&policies.filter_map(|file| std::fs::read_to_string(file).ok()).collect::<Vec<_>>().join("\n"))
    }

    fn of(code: &str) -> Self {
        // conftest itself provides `data.conftest`.
        let (tokens, mut used, mut packages) = (tokens(code), Self::default(), BTreeSet::from(["conftest".to_owned()]));
        for at in 0..tokens.len() {
            let name = match (tokens[..at].last().copied(), &tokens[at..]) {
                (Some("." | "with"), _) => continue,
                (_, ["package", name, ..]) => {
                    packages.insert((*name).into());
                    continue;
                }
                (_, ["data", ".", name, ..]) => Some((*name).to_owned()),
                (_, ["data", "[", key, "]", ..]) => serde_json::from_str(key).ok(),
                (_, ["data", ..]) => None,
                _ => continue,
            };
            used.is_open |= name.is_none();
            used.names.extend(name);
        }
        used.names.retain(|name| !packages.contains(name));
        used
    }

    /// The data files that may hold what is read. Others, such as the plans for a policy's tests, would conflict.
    pub fn files_in(&self, folder: &Path) -> Vec<PathBuf> {
        let is_needed = |file: &PathBuf| {
            let text = std::fs::read_to_string(file).unwrap_or_default();
            match serde_json::from_str::<Json>(&text) {
                Ok(document) if document.get("format_version").is_some() => false,
                _ if self.is_open => true,
                Ok(document) => self.names.iter().any(|name| document.get(name).is_some()),
                Err(_) => self.names.iter().any(|name| text.contains(name)),
            }
        };
        files_under(folder, &["json", "yaml", "yml"]).filter(is_needed).collect()
    }

    /// A policy that denies once for each name that no data has, with that name as its message.
    pub fn missing_data_policy(&self) -> String {
        let rule = |(at, name): (usize, &String)| {
            let (key, message) = (Json::from(name.as_str()), Json::from(format!("data.{name}")));
            format!("has_{at} if type_name(data[{key}])\n\ndeny contains {message} if not has_{at}\n")
        };
        let rules: Vec<_> = self.names.iter().enumerate().map(rule).collect();
        format!("package {MISSING_DATA_PACKAGE}\n\nimport rego.v1\n\n{}", rules.join("\n"))
    }
}

fn files_under(folder: &Path, endings: &[&str]) -> impl Iterator<Item = PathBuf> {
    let paths =
        WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter().flatten().map(|it| it.into_path());
    paths.filter(|path| path.is_file() && path.extension().is_some_and(|own| endings.iter().any(|it| own == *it)))
}

/// Words, strings and single marks, without comments.
fn tokens(mut code: &str) -> Vec<&str> {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let mut tokens = Vec::new();
    while let Some(first) = code.chars().next() {
        let mut is_escaped = false;
        let closes = |c: char| {
            let closes = c == first && !is_escaped;
            is_escaped = first == '"' && c == '\\' && !is_escaped;
            closes
        };
        let end = match first {
            '#' => code.find('\n'),
            '"' | '`' => code[1..].find(closes).map(|end| end + 2),
            _ if is_word(first) => code.find(|c| !is_word(c)),
            _ => Some(first.len_utf8()),
        };
        let (token, rest) = code.split_at(end.unwrap_or(code.len()));
        tokens.extend((first != '#' && !first.is_whitespace()).then_some(token));
        code = rest;
    }
    tokens
}

#[cfg(test)]
mod tests {
    use super::DataUse;

    #[test]
    fn only_reads_of_data_count() {
        let code = r#"package main
            import data.lib.tags
            import data.limits as most
            # data.in_a_comment
            deny contains "a \" data.in_a_string" if {
                input.data.field in data["taken-names"]
                data.conftest.file.name == `data.raw`
                data.teams[_].name
            }
            package lib.tags"#;
        let used = DataUse::of(code);
        assert_eq!(Vec::from_iter(&used.names), ["limits", "taken-names", "teams"]);
        assert!(!used.is_open && DataUse::of("x := data[name]").is_open);
    }
}
