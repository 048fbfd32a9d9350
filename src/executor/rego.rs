//! Which data a folder of policies reads. In Rego, a rule that reads data which is not there silently holds.

use std::collections::{BTreeMap, BTreeSet};

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::Value as Json;
use walkdir::WalkDir;

pub const MISSING_DATA_PACKAGE: &str = "tforch_missing_data";

/// The keys that follow `data`.
type DataPath = Vec<String>;

#[derive(Debug, Default)]
pub struct DataUse {
    /// What is read, as far as its keys are written out, other than packages and their rules.
    paths: BTreeSet<DataPath>,
    /// Some policy takes `data` as a whole, or picks from it by a computed name.
    is_open: bool,
}

impl DataUse {
    pub fn in_folder(folder: &Utf8Path) -> Self {
        let policies = files_under(folder, &["rego"]).filter(|file| !file.as_str().ends_with("_test.rego"));
        Self::of(&policies.filter_map(|file| std::fs::read_to_string(file).ok()).collect::<Vec<_>>().join("\n"))
    }

    fn of(code: &str) -> Self {
        let (tokens, mut used) = (tokens(code), Self::default());
        let (mut package, mut imports) = (Vec::new(), BTreeMap::<String, DataPath>::new());
        // Any word in a package may be one of its rules. conftest itself provides `data.conftest`.
        let mut rules = BTreeSet::from([vec!["conftest".to_owned()]]);
        for (at, word) in tokens.iter().enumerate() {
            let before = tokens[..at].last().copied().unwrap_or_default();
            if matches!(before, "." | "with" | "as") {
                continue;
            }
            let (keys, rest) = constant_keys(&tokens[at + 1..]);
            let mut path = match (before, *word) {
                ("package", _) => {
                    (package, imports) = ([vec![word.to_string()], keys].concat(), BTreeMap::new());
                    continue;
                }
                (_, "data") => keys,
                _ if let Some(imported) = imports.get(*word) => [imported.clone(), keys].concat(),
                _ => {
                    rules.insert([&package[..], &[word.to_string()]].concat());
                    continue;
                }
            };
            if before == "import" {
                let alias = if let ["as", alias, ..] = rest { Some(alias.to_string()) } else { path.last().cloned() };
                imports.extend(alias.map(|alias| (alias, path.clone())));
            }
            // The rule asks whether that one key is there.
            if before == "not" && path.len() > 1 {
                path.pop();
            }
            used.is_open |= path.is_empty();
            used.paths.extend(Some(path).filter(|path| !path.is_empty()));
        }
        used.paths.retain(|path| !rules.iter().any(|rule| path.starts_with(rule) || rule.starts_with(path)));
        used
    }

    /// The data files that may hold what is read. Others, such as the plans for a policy's tests, would conflict.
    pub fn files_in(&self, folder: &Utf8Path) -> Vec<Utf8PathBuf> {
        let is_needed = |file: &Utf8PathBuf| {
            let text = std::fs::read_to_string(file).unwrap_or_default();
            match serde_json::from_str::<Json>(&text) {
                Ok(document) if document.get("format_version").is_some() => false,
                _ if self.is_open => true,
                Ok(document) => self.paths.iter().any(|path| document.get(&path[0]).is_some()),
                Err(_) => self.paths.iter().any(|path| text.contains(&path[0])),
            }
        };
        files_under(folder, &["json", "yaml", "yml"]).filter(is_needed).collect()
    }

    /// A policy that denies once for each path that no data has, with that path as its message.
    pub fn missing_data_policy(&self) -> String {
        let rule = |(at, path): (usize, &DataPath)| {
            let keys: String = path.iter().map(|key| format!("[{}]", Json::from(key.as_str()))).collect();
            let message = Json::from(format!("data.{}", path.join(".")));
            format!("has_{at} if type_name(data{keys})\n\ndeny contains {message} if not has_{at}\n")
        };
        let rules: Vec<_> = self.paths.iter().enumerate().map(rule).collect();
        format!("package {MISSING_DATA_PACKAGE}\n\nimport rego.v1\n\n{}", rules.join("\n"))
    }
}

/// The keys in `.a["b"]` at the start of these tokens, and the tokens after them.
fn constant_keys<'t>(mut tokens: &'t [&'t str]) -> (DataPath, &'t [&'t str]) {
    let mut keys = Vec::new();
    loop {
        let (key, rest) = match tokens {
            [".", name, rest @ ..] => (name.to_string(), rest),
            ["[", key, "]", rest @ ..] if let Ok(key) = serde_json::from_str(key) => (key, rest),
            _ => return (keys, tokens),
        };
        keys.push(key);
        tokens = rest;
    }
}

fn files_under(folder: &Utf8Path, endings: &[&str]) -> impl Iterator<Item = Utf8PathBuf> {
    let entries = WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter().flatten();
    let paths = entries.filter_map(|it| Utf8PathBuf::try_from(it.into_path()).ok());
    paths.filter(|path| path.is_file() && path.extension().is_some_and(|own| endings.contains(&own)))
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
                most.cpu < tags.known[data.main.own]
                not data.exempt.prod
                data.lib.absent.names == data.main.deny
            }
            package lib.tags
            known := {}"#;
        let used = DataUse::of(code);
        let paths: Vec<_> = used.paths.iter().map(|path| path.join(".")).collect();
        assert_eq!(paths, ["exempt", "lib.absent.names", "limits", "limits.cpu", "main.own", "taken-names", "teams"]);
        assert!(!used.is_open && DataUse::of("x := data[name]").is_open);
    }
}
