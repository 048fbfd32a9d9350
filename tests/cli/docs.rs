//! The references keep up with the product.

use crate::support::*;

fn text(file: &str) -> String {
    std::fs::read_to_string(repository().join(file)).unwrap()
}

#[test]
fn every_finding_code_has_a_remedy() {
    let (source, page) = (text("src/finding/code.rs"), text("docs/findings.md") + &text("docs/check.md"));
    let variants = source.split("pub enum Code {").nth(1).unwrap().split('}').next().unwrap();
    let kebab = |name: &str| {
        name.chars()
            .map(|c| if c.is_uppercase() { format!("-{}", c.to_lowercase()) } else { c.into() })
            .collect::<String>()
    };
    let codes: Vec<_> = variants.split(',').map(str::trim).filter(|name| !name.is_empty()).map(kebab).collect();
    let missing: Vec<_> = codes.iter().filter(|code| !page.contains(&format!("| `{}` |", &code[1..]))).collect();
    assert!(codes.len() > 40 && missing.is_empty(), "{missing:?}");
}

#[test]
fn every_command_and_flag_is_in_the_reference() {
    let (s, page) = (Sandbox::new("tofu"), text("docs/commands.md"));
    let help = s.screen("--help").exits(0).stdout;
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let commands: Vec<_> = listed
        .filter(|line| !line.starts_with("   "))
        .filter_map(|line| line.split_whitespace().next())
        .filter(|name| *name != "help")
        .collect();
    assert!(commands.contains(&"run"));
    for command in commands {
        assert!(page.contains(&format!("## {command}")), "{command}");
        let help = s.screen(&format!("{command} --help")).exits(0).says("Example:").stdout;
        for flag in help.split_whitespace().filter(|word| word.starts_with("--") && *word != "--help") {
            assert!(page.contains(flag.trim_end_matches(|c: char| !c.is_alphanumeric())), "{command} {flag}");
        }
    }
}

#[test]
fn each_folder_uses_only_those_below_it() {
    let page = text("docs/architecture.md");
    let layers: Vec<_> =
        page.lines().filter_map(|line| line.strip_prefix("| `")?.split_once("/` |")).map(|(name, _)| name).collect();
    for file in walkdir::WalkDir::new(repository().join("src"))
        .min_depth(2)
        .into_iter()
        .flatten()
        .filter(|entry| entry.path().extension().is_some_and(|ending| ending == "rs"))
        .filter(|entry| !entry.path().parent().is_some_and(|folder| folder.ends_with("tests")))
    {
        let folder = file.path().strip_prefix(repository().join("src")).unwrap().iter().next().unwrap();
        let level = layers
            .iter()
            .position(|layer| folder == *layer)
            .unwrap_or_else(|| panic!("{folder:?} is not in the table"));
        let source = std::fs::read_to_string(file.path()).unwrap();
        assert!(source.starts_with("//!"), "{:?} does not say what it is for", file.path());
        for above in &layers[..level] {
            assert!(!source.contains(&format!("crate::{above}")), "{:?} uses {above}", file.path());
        }
    }
}
