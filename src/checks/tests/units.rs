//! What the scan tells the checks, the rehearsal and the pins about a Terragrunt unit.

use std::collections::BTreeSet;

use crate::checks::{Revisions, contract_faults};
use crate::graph::Source;
use crate::project::Sources;
use crate::testing::{TestProject, project};

const DEPENDENCY: &str = "dependency \"net\" { config_path = \"../net\" }\n";
const MODULE: &str = "variable \"up\" {}\nvariable \"other\" {}\nresource \"terraform_data\" \"it\" {\ninput = var.up\ntriggers_replace = var.other\n}\n";

fn pair(net: &str, app: &str) -> TestProject {
    let include = "include {\npath = \"../root.hcl\"\nmerge_strategy = \"deep\"\n}\n";
    project(&[
        ("root.hcl", "inputs = { other = 1 }\n"),
        ("net/terragrunt.hcl", net),
        ("app/terragrunt.hcl", &[include, DEPENDENCY, app].concat()),
        ("app/main.tf", MODULE),
    ])
}

#[test]
fn an_argument_has_the_outputs_behind_its_input_as_sources() {
    for input in [
        "upper(ID)",
        "{ a = [\"x-${ID}\"] }",
        "ID == \"x\" ? [\"a\"] : [\"b\"]",
        "[for it in [\"a\", \"b\"] : it if it == ID]",
        "[for it in ID : \"a\"]",
        "{ (ID) = 1 }",
        "length(ID == \"x\" ? [1] : [1, 2])",
    ] {
        let project = pair("", &format!("inputs = {{ up = {} }}\n", input.replace("ID", "dependency.net.outputs.id")));
        let graph = project.traced().unwrap();
        let app = &graph.stacks["app"];
        let sources = |argument| app.flows.sources("terraform_data.it", Some(argument));
        assert_eq!(sources("input"), BTreeSet::from([&Source::Output(0, "id".into())]), "{input}");
        assert!(
            sources("triggers_replace").is_empty() && app.unit.as_ref().unwrap().other_origins.is_empty(),
            "{input}"
        );
    }
}

#[test]
fn an_output_in_generated_code_is_told_apart_from_the_inputs() {
    let generate = "generate \"it\" {\npath = \"it.tf\"\ncontents = \"output \\\"x\\\" { value = \\\"${dependency.net.outputs.id}\\\" }\"\n}\n";
    let project = pair("", generate);
    let app = &project.graph.stacks["app"];
    assert_eq!(app.unit.as_ref().unwrap().other_origins, [(0, "id".into())].into());
    assert_eq!(app.outputs["x"].origins, [(0, "id".into())]);
}

#[test]
fn a_unit_is_closed_unless_something_outside_its_files_has_a_say() {
    for (settings, is_closed) in [
        ("inputs = { up = dependency.net.outputs.id }", true),
        ("locals { a = run_cmd(\"date\") }", false),
        ("locals { a = sops_decrypt_file(\"a.yaml\") }", false),
        ("locals { a = get_aws_account_id() }", false),
        ("locals { a = get_env(\"A\", \"a\") }", false),
        ("terraform {\nbefore_hook \"a\" { execute = [\"true\"] }\n}", false),
        ("terraform { source = \"tfr:///a/b/c?version=1.0.0\" }", false),
    ] {
        assert_eq!(pair("", &format!("{settings}\n")).graph.stacks["app"].is_closed(), is_closed, "{settings}");
    }
}

#[test]
fn an_output_in_the_state_of_a_unit_with_a_remote_source_is_not_removed() {
    for (net, is_broken) in [("terraform { source = \"tfr:///a/b/c?version=1.0.0\" }\n", false), ("", true)] {
        let project = pair(net, "inputs = { up = dependency.net.outputs.id }\n");
        let published = [("net".into(), ["id".into()].into())].into();
        let revisions = Revisions::new(&project.graph, None, &published);
        assert_eq!(revisions.removes(&"net".into(), "id"), is_broken);
        assert_eq!(contract_faults(&revisions, &[&"net".into(), &"app".into()], &[]).len(), usize::from(is_broken));
    }
}

#[test]
fn an_included_file_is_pinned_for_the_units_that_include_it() {
    let project = pair("", "");
    let (sources, stacks) = (Sources::new(&project, None).unwrap(), ["app", "net"].map(|id| &project.graph.stacks[id]));
    let pins = stacks.map(|stack| sources.fingerprint(stack));
    std::fs::write(project.root.join("root.hcl"), "inputs = { other = 2 }\n").unwrap();
    assert_eq!(sources.differences(stacks[0], &pins[0]), ["root.hcl"]);
    assert!(sources.differences(stacks[1], &pins[1]).is_empty());
}
