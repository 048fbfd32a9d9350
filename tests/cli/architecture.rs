//! The source keeps to the map in `docs/architecture.md`: folders in layers, and no import circle within one.

use std::collections::{BTreeMap, BTreeSet};

use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;

use crate::support::repository;

/// The names in a path such as `tf::folder::Holder`.
type Names = Vec<String>;

/// The text of each module below a folder of `src/`, by its path from the crate's root.
fn sources() -> BTreeMap<Names, String> {
    let src = repository().join("src");
    let files = walkdir::WalkDir::new(&src).min_depth(2).into_iter().map(|entry| entry.unwrap().into_path());
    let module = |file: std::path::PathBuf| {
        let path = file.strip_prefix(&src).unwrap().to_str()?.strip_suffix(".rs")?;
        let names: Names = path.split('/').filter(|name| *name != "mod").map(String::from).collect();
        let is_test = names.iter().any(|name| name == "tests" || name == "testing");
        (!is_test).then(|| (names, std::fs::read_to_string(&file).unwrap()))
    };
    files.filter_map(module).collect()
}

#[test]
fn each_folder_uses_only_those_below_it() {
    let page = std::fs::read_to_string(repository().join("docs/architecture.md")).unwrap();
    let layers: Vec<_> =
        page.lines().filter_map(|line| line.strip_prefix("| `")?.split_once("/` |")).map(|(name, _)| name).collect();
    for (module, source) in sources() {
        let (folder, module) = (&module[0], module.join("::"));
        let level = layers.iter().position(|layer| layer == folder);
        let level = level.unwrap_or_else(|| panic!("{folder} is not in the table"));
        assert!(source.starts_with("//!"), "{module} does not say what it is for");
        let imports = Module::of(&source).imports;
        for above in &layers[..level] {
            let is_imported = imports.values().any(|path| path.len() > 1 && path[..2] == ["crate", above]);
            assert!(!is_imported && !source.contains(&format!("crate::{above}")), "{module} uses {above}");
        }
    }
}

#[test]
fn no_folder_has_an_import_circle() {
    // The evaluator, its values and its functions call each other by their nature.
    let found = circles(sources().into_iter().filter(|(module, _)| module[0] != "hcl"));
    assert!(found.is_empty(), "\n{}", found.join("\n"));
}

#[test]
fn a_circle_is_seen_through_exports_and_subfolders() {
    let with = |top: &str, inner: &str| {
        let files = [
            ("f", format!("mod a; mod b; pub use a::{{A, other as Other}}; pub use b::B; pub struct Top; {top}")),
            ("f/a", "use super::{B, Top}; pub struct A(B, Top);".into()),
            ("f/b", "mod inner; pub use inner::B;".into()),
            ("f/b/inner", format!("pub struct B; {inner}")),
        ];
        circles(files.into_iter().map(|(path, text)| (path.split('/').map(String::from).collect(), text)))
    };
    let harmless = "// use crate::f::A;\nconst C: (char, &str) = ('\"', \"crate::f::A\");\n\
                    #[cfg(test)] mod tests { use crate::f::{A}; }";
    assert!(with("", harmless).is_empty());
    assert_eq!(with("", "fn g() { crate::f::Other() }"), ["in f/: a takes B from b; b takes Other from a"]);
    assert_eq!(with("fn g(_: A) {}", ""), ["in f/: a takes Top from mod.rs; mod.rs takes A from a"]);
}

/// One line for each set of a folder's direct children that import each other.
fn circles(sources: impl Iterator<Item = (Names, String)>) -> Vec<String> {
    let modules: BTreeMap<_, _> = sources.map(|(path, source)| (path, Module::of(&source))).collect();
    let mut folders = BTreeMap::<Names, BTreeMap<[String; 2], String>>::new();
    for (user, module) in &modules {
        for path in &module.used {
            let Some(owner) = resolve(&modules, user, path) else { continue };
            let shared = user.iter().zip(&owner).take_while(|(ours, theirs)| ours == theirs).count();
            let child = |module: &Names| module.get(shared).cloned().unwrap_or("mod.rs".into());
            let imports = folders.entry(user[..shared].to_vec()).or_default();
            imports.entry([child(user), child(&owner)]).or_insert(path[path.len() - 1].clone());
        }
    }
    let mut found = Vec::new();
    for (folder, imports) in folders.iter().filter(|(folder, _)| !folder.is_empty()) {
        let children = Vec::from_iter(BTreeSet::from_iter(imports.keys().flatten()));
        let node = |child: &String| children.binary_search(&child).unwrap() as u32;
        let graph = DiGraph::<(), ()>::from_edges(imports.keys().map(|[user, owner]| (node(user), node(owner))));
        for circle in kosaraju_scc(&graph).into_iter().filter(|circle| circle.len() > 1) {
            let is_inside = |pair: &[String; 2]| pair.iter().all(|child| circle.contains(&node(child).into()));
            let inside = imports.iter().filter(|(pair, _)| pair[0] != pair[1] && is_inside(pair));
            let steps: Vec<_> =
                inside.map(|([user, owner], name)| format!("{user} takes {name} from {owner}")).collect();
            found.push(format!("in {}/: {}", folder.join("/"), steps.join("; ")));
        }
    }
    found
}

/// The module that defines what `path` names, as seen from `start`. Nothing for a local name or another crate's.
fn resolve(modules: &BTreeMap<Names, Module>, start: &[String], path: &[String]) -> Option<Names> {
    let mut at = start.to_vec();
    for (index, name) in path.iter().enumerate() {
        let (child, is_last) = ([&at[..], std::slice::from_ref(name)].concat(), index + 1 == path.len());
        let import = modules.get(&at).and_then(|module| module.imports.get(name));
        match (name.as_str(), import) {
            ("crate", _) => at.clear(),
            ("super", _) => drop(at.pop()),
            ("self", _) => {}
            // A function may be exported under the name of its own module.
            (_, Some(import)) if is_last && modules.contains_key(&child) => {
                return resolve(modules, &child, &import[1..]);
            }
            _ if modules.contains_key(&child) => at = child,
            (_, Some(import)) if import[0] == *name => return None,
            (_, Some(import)) => return resolve(modules, &at, &[import, &path[index + 1..]].concat()),
            _ => return (index > 0).then_some(at),
        }
    }
    Some(at)
}

#[derive(Default)]
struct Module {
    /// The path of each name that a `use` brings in.
    imports: BTreeMap<String, Names>,
    /// The paths that its own code needs, which those that it only exports are not.
    used: Vec<Names>,
}

impl Module {
    fn of(source: &str) -> Self {
        let (mut module, tokens) = (Self::default(), tokens(source));
        let (mut rest, mut is_public, mut code) = (&tokens[..], false, Vec::new());
        while let [first, after @ ..] = rest {
            rest = match rest {
                ["#", "[", "cfg", "(", "test", ")", "]", ..] => after_item(rest),
                ["pub", "(", _, ")", after @ ..] | ["pub", after @ ..] => {
                    is_public = after.first() == Some(&"use");
                    after
                }
                ["mod", _, ";", after @ ..] => after,
                ["use", next, ..] if *next != "<" => {
                    let end = after.iter().position(|token| *token == ";").unwrap();
                    for (name, path) in use_tree(&after[..=end]) {
                        module.used.extend((!is_public).then(|| path.clone()));
                        module.imports.insert(name, path);
                    }
                    is_public = false;
                    &after[end..]
                }
                _ => {
                    code.push(*first);
                    after
                }
            };
        }
        for chunk in code.chunk_by(|left, right| *left == "::" || *right == "::") {
            let path: Names = chunk.iter().step_by(2).map(|name| name.to_string()).collect();
            module.used.extend((path.len() > 1 || module.imports.contains_key(&path[0])).then_some(path));
        }
        module
    }
}

/// Each name in the tokens between `use` and its `;`, with its path.
fn use_tree(tokens: &[&str]) -> Vec<(String, Names)> {
    let (mut found, mut path, mut open, mut alias) = (Vec::new(), Names::new(), vec![0], None);
    for (index, &token) in tokens.iter().enumerate() {
        let before = index.checked_sub(1).map_or("", |index| tokens[index]);
        match token {
            "::" | "as" | "self" => {}
            "{" => open.push(path.len()),
            "," | "}" | ";" => {
                if !matches!(before, "," | "}") {
                    found.push((alias.take().unwrap_or(path[path.len() - 1].clone()), path.clone()));
                }
                open.truncate(open.len() - usize::from(token == "}"));
                path.truncate(open[open.len() - 1]);
            }
            name if before == "as" => alias = Some(name.to_owned()),
            name => path.push(name.into()),
        }
    }
    found
}

/// What follows the item that the tokens begin with.
fn after_item<'a, 's>(tokens: &'a [&'s str]) -> &'a [&'s str] {
    let mut depth = 0;
    let is_end = |token: &&str| {
        depth += i32::from(matches!(*token, "{" | "(" | "[")) - i32::from(matches!(*token, "}" | ")" | "]"));
        depth <= 0 && matches!(*token, ";" | "}")
    };
    &tokens[tokens.iter().position(is_end).map_or(tokens.len(), |end| end + 1)..]
}

/// The words and signs of Rust code. A comment or a literal is one token, so what it holds is not taken for code.
fn tokens(source: &str) -> Vec<&str> {
    let (mut tokens, mut rest) = (Vec::new(), source.trim_start());
    while let Some(first) = rest.chars().next() {
        let through = |from: usize, end: &str| rest[from..].find(end).map_or(rest.len(), |at| from + at + end.len());
        let is_word = |c: char| c.is_alphanumeric() || c == '_';
        let hashes = rest[first.len_utf8()..].bytes().take_while(|&byte| byte == b'#').count();
        let length = match first {
            '/' if rest.starts_with("//") => through(0, "\n"),
            ':' if rest.starts_with("::") => 2,
            'r' if rest[1 + hashes..].starts_with('"') => through(2 + hashes, &format!("\"{}", "#".repeat(hashes))),
            '"' => {
                let mut end = 1;
                while rest.as_bytes()[end] != b'"' {
                    end += if rest.as_bytes()[end] == b'\\' { 2 } else { 1 };
                }
                end + 1
            }
            '\'' if rest.starts_with("'\\") => through(3, "'"),
            '\'' if rest.chars().nth(2) == Some('\'') => through(1, "'"),
            _ if is_word(first) => rest.find(|c| !is_word(c)).unwrap_or(rest.len()),
            _ => first.len_utf8(),
        };
        tokens.push(&rest[..length]);
        rest = rest[length..].trim_start();
    }
    tokens
}
