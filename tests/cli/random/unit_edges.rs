//! Seeded estates of Terragrunt units, on which `graph` must find the units and the edges that Terragrunt lists.

use std::collections::BTreeSet;

use super::repository::Dice;
use super::setting;
use crate::support::*;

const FOLDERS: [&str; 4] = ["live", "live/eu", "live/eu/prod", "live/us"];

/// The expression for the folder `to` in the unit at `from`, and what else that unit needs for it.
fn path(s: &Sandbox, dice: &mut Dice, name: &str, from: &str, to: &str) -> (String, String) {
    let way = format!("{}{to}", "../".repeat(from.split('/').count()));
    let plain = |expression: String| (expression, String::new());
    match dice.below(12) {
        0 => plain(format!("\"{way}\"")),
        1 => plain(format!("\"${{get_terragrunt_dir()}}/{way}/\"")),
        2 => plain(format!("\"${{get_repo_root()}}/{to}\"")),
        3 => plain(format!("\"${{get_path_to_repo_root()}}/{to}\"")),
        4 => plain(format!("\"${{dirname(find_in_parent_folders(\"root.hcl\"))}}/{to}\"")),
        5 => plain(format!("find_in_parent_folders(\"{to}\")")),
        6 => plain(format!("fileexists(\"{way}/terragrunt.hcl\") ? \"{way}\" : \"nowhere\"")),
        7 => plain(format!("replace(get_terragrunt_dir(), \"/live\\\\/.*$/\", \"{to}\")")),
        8 => {
            s.write(&format!("data/{name}.yaml"), format!("up: \"{way}\"\n"));
            (
                format!("local.{name}"),
                format!("{name} = yamldecode(file(\"${{get_repo_root()}}/data/{name}.yaml\")).up\n"),
            )
        }
        9 => {
            s.write(&format!("data/{name}.hcl"), format!("locals {{ up = \"${{get_terragrunt_dir()}}/../{to}\" }}\n"));
            let read = format!("{name} = read_terragrunt_config(find_in_parent_folders(\"data/{name}.hcl\"))\n");
            (format!("local.{name}.locals.up"), read)
        }
        10 => {
            s.write(&format!("data/{name}.tfvars"), format!("up = \"{way}\"\n"));
            plain(format!("jsondecode(read_tfvars_file(\"${{get_repo_root()}}/data/{name}.tfvars\")).up"))
        }
        _ => (format!("local.{name}"), format!("{name} = join(\"/\", [get_repo_root(), \"{to}\"])\n")),
    }
}

/// The blocks by which the unit at `from` depends on some of the earlier ones.
fn dependencies(s: &Sandbox, dice: &mut Dice, file: &str, from: &str, earlier: &[String], prefix: &str) -> String {
    let (mut blocks, mut locals, mut bare) = (String::new(), String::new(), Vec::new());
    let mut earlier = earlier.to_vec();
    for label in ["a", "b", "c"].map(|label| format!("{prefix}{label}")) {
        if earlier.is_empty() || dice.below(2) == 0 {
            continue;
        }
        let to = &earlier.swap_remove(dice.below(earlier.len()));
        let (path, local) = path(s, dice, &format!("{file}_{label}"), from, to);
        locals += &local;
        match dice.below(4) {
            // `file` and `fileexists` start at the file that calls them, so an included one would take another branch.
            _ if path.starts_with("fileexists") && file.starts_with("shared") => {}
            0 => bare.push(path),
            _ => blocks += &format!("dependency \"{label}\" {{\n  config_path = {path}\n}}\n"),
        }
    }
    if !bare.is_empty() {
        blocks += &format!("dependencies {{\n  paths = [{}]\n}}\n", bare.join(", "));
    }
    format!("locals {{\n{locals}}}\n{blocks}")
}

fn generate(s: &Sandbox, dice: &mut Dice) {
    s.write("root.hcl", "inputs = { name = path_relative_to_include() }\n");
    s.write("modules/it/main.tf", variable("name", "") + &backend("local", ""));
    let mut units: Vec<String> = Vec::new();
    for index in 0..12 {
        let unit = format!("{}/u{index}", FOLDERS[dice.below(FOLDERS.len())]);
        let mut text = format!("{INCLUDE_ROOT}terraform {{ source = \"${{get_repo_root()}}/modules//it\" }}\n");
        for number in 0..dice.below(3) {
            let (name, strategy) = (format!("shared{index}_{number}"), ["shallow", "deep", "no_merge"][dice.below(3)]);
            // Labels repeat between files, but not under a shallow merge: there Terragrunt still lists a block that is replaced.
            let prefix = if strategy == "shallow" { &name } else { "" };
            s.write(&format!("common/{name}.hcl"), dependencies(s, dice, &name, &unit, &units, prefix));
            text += &format!(
                "include \"{name}\" {{\n  path = \"${{get_repo_root()}}/common/{name}.hcl\"\n  merge_strategy = \"{strategy}\"\n}}\n"
            );
        }
        text += &dependencies(s, dice, &format!("own{index}"), &unit, &units, "");
        s.write(&format!("{unit}/terragrunt.hcl"), text);
        units.push(unit);
    }
}

#[test]
fn the_edges_are_those_that_terragrunt_finds() {
    let (first, mut compared) = (setting("TFORCH_TEST_SEED", 1) * 1000, 0);
    for seed in first..first + setting("TFORCH_TEST_ESTATES", 8) {
        let s = Sandbox::new("tofu");
        generate(&s, &mut Dice(seed));
        let listed: Vec<serde_json::Value> =
            serde_json::from_str(&s.shell("terragrunt find --dag --dependencies --json")).unwrap();
        let text = |value: &serde_json::Value| value.as_str().unwrap().to_owned();
        let (mut units, mut edges) = (BTreeSet::new(), BTreeSet::new());
        for unit in &listed {
            units.insert(text(&unit["path"]));
            edges.extend(
                unit["dependencies"].as_array().into_iter().flatten().map(|it| (text(&unit["path"]), text(it))),
            );
        }
        let graph = s.tforch("graph").exits(0).lacks("unresolved-reference");
        let ours = graph.list("edges", "consumer").into_iter().zip(graph.list("edges", "producer"));
        assert_eq!(BTreeSet::from_iter(graph.list("stacks", "id")), units, "seed {seed}");
        let ours = BTreeSet::from_iter(ours);
        assert!(ours == edges, "seed {seed}: extra {:?}, missing {:?}", &ours - &edges, &edges - &ours);
        compared += edges.len();
    }
    assert!(compared > 10, "{compared}");
}
