//! The ways in which real repositories wire states together, and the files that they keep them in.

use serde_json::json;

use crate::support::*;

const PUBLISHED: &str = "output \"a\" { value = 1 }\noutput \"b\" { value = 2 }\noutput \"c\" { value = 3 }\n";

fn at(key: &str) -> String {
    format!("bucket = \"acme\"\nkey = {key}")
}

fn producer(s: &Sandbox, name: &str) {
    s.write(&format!("{name}/main.tf"), backend("s3", &at(&format!("\"{name}.tfstate\""))) + PUBLISHED);
}

/// A stack that reads the output `a` of the state at `key`, which is an expression.
fn consumer(s: &Sandbox, name: &str, key: &str, rest: &str) {
    s.write(&format!("{name}/main.tf"), reference("it", "s3", &at(key)) + &holder("x", &read("it", "a")) + rest);
}

fn edges(s: &Sandbox) -> Vec<String> {
    s.tforch("graph").exits(0).edges()
}

#[test]
fn each_backend_has_its_own_idea_of_the_same_state() {
    // The backend; the writer's settings; a consumer's other spelling of them; and a near miss.
    let cases = [
        (
            "gcs",
            r#"bucket = "b", prefix = "/net/""#,
            r#"bucket = "b", prefix = "net""#,
            r#"bucket = "b", prefix = "net/default.tfstate""#,
        ),
        (
            "azurerm",
            r#"storage_account_name = "s", container_name = "c", key = "k""#,
            r#"storage_account_name = "s", container_name = "c", key = "k", resource_group_name = "g""#,
            r#"storage_account_name = "t", container_name = "c", key = "k""#,
        ),
        (
            "pg",
            r#"conn_str = "postgres://me:pw@db:5432/states?sslmode=disable""#,
            r#"conn_str = "host=db dbname=states user=ro", schema_name = "terraform_remote_state""#,
            r#"conn_str = "postgres://db/other""#,
        ),
        (
            "http",
            r#"address = "https://me:pw@git.example.com/state/net/""#,
            r#"address = "https://GIT.example.com:443/state/net""#,
            r#"address = "https://git.example.com/state/net?env=b""#,
        ),
        (
            "consul",
            r#"address = "c:8500", path = "net", datacenter = "one""#,
            r#"path = "net""#,
            r#"path = "net", datacenter = "two""#,
        ),
        (
            "kubernetes",
            r#"secret_suffix = "net""#,
            r#"secret_suffix = "net", namespace = "default""#,
            r#"secret_suffix = "net", namespace = "ops""#,
        ),
        (
            "oss",
            r#"bucket = "b""#,
            r#"bucket = "b", prefix = "env:", key = "terraform.tfstate""#,
            r#"bucket = "b", prefix = "other""#,
        ),
        (
            "cos",
            r#"region = "r", bucket = "b", prefix = "p""#,
            r#"region = "r", bucket = "b", key = "p/terraform.tfstate""#,
            r#"region = "q", bucket = "b", prefix = "p""#,
        ),
        (
            "s3",
            r#"bucket = "b", key = "k", endpoint = "http://localhost:9000""#,
            r#"bucket = "b", key = "k", endpoints = { s3 = "http://127.0.0.1:9000/" }"#,
            r#"bucket = "b", key = "k", endpoint = "http://127.0.0.1:9001""#,
        ),
    ];
    let s = Sandbox::new("tofu");
    for (kind, writer, reader, miss) in cases {
        s.write(&format!("{kind}/writer/main.tf"), backend(kind, &writer.replace(", ", "\n")) + PUBLISHED);
        s.write(&format!("{kind}/reader/main.tf"), reference("it", kind, reader) + &output("x", &read("it", "a")));
        s.write(&format!("{kind}/miss/main.tf"), reference("it", kind, miss));
    }
    let graph = s.tforch("graph").exits(0).lacks("unresolved-reference").never_says("pw");
    let mut expected = cases.map(|(kind, ..)| format!("{kind}/reader <- {kind}/writer: a"));
    expected.sort();
    assert_eq!(graph.edges(), expected);
    assert!(graph.list("edges", "confidence").iter().all(|confidence| confidence == "exact"));
}

#[test]
fn a_workspace_that_a_reference_names_becomes_a_stack() {
    let s = Sandbox::new("tofu");
    let in_workspace = |kind: &str, settings: &str, name: &str| {
        reference("it", kind, settings).replace("backend =", &format!("workspace = {name}\nbackend ="))
    };
    let prefixed = |prefix: &str| format!("{}\nworkspace_key_prefix = \"{prefix}\"", at("\"s.tfstate\""));
    s.write("net/main.tf", backend("s3", &prefixed("net")) + PUBLISHED);
    s.write(
        "db/main.tf",
        backend("s3", &prefixed("db").replace("s.tf", "d.tf"))
            + &in_workspace("s3", &prefixed("net"), "terraform.workspace")
            + PUBLISHED,
    );
    consumer(&s, "app", "\"db/live/d.tfstate\"", "");
    let others = [
        ("gcs", "bucket = \"b\"\nprefix = \"g\""),
        ("consul", "path = \"c\""),
        ("kubernetes", "secret_suffix = \"k\""),
        ("pg", "schema_name = \"p\""),
    ];
    for (kind, settings) in others {
        s.write(&format!("{kind}/main.tf"), backend(kind, settings));
        s.write(&format!("on-{kind}/main.tf"), in_workspace(kind, settings, "\"blue\""));
    }
    let expected = [
        "app <- db@live: a",
        "db <- net: ",
        "db@live <- net@live: ",
        "on-consul <- consul@blue: ",
        "on-gcs <- gcs@blue: ",
        "on-kubernetes <- kubernetes@blue: ",
        "on-pg <- pg@blue: ",
    ];
    assert_eq!(edges(&s), expected);
}

#[test]
fn hcp_workspaces_are_read_through_remote_and_tfe_outputs() {
    let s = Sandbox::new("terraform");
    let cloud = |workspaces: &str| {
        format!("terraform {{\ncloud {{\norganization = \"acme\"\nworkspaces {{ {workspaces} }}\n}}\n}}\n{PUBLISHED}")
    };
    let tfe =
        |name: &str| format!("data \"tfe_outputs\" \"it\" {{\norganization = \"acme\"\nworkspace = \"{name}\"\n}}\n");
    s.write("billing/main.tf", cloud("name = \"Billing\""));
    s.write("tagged/main.tf", cloud("tags = [\"net\"]"));
    for (name, prefix) in [("app", "app-"), ("search", "app-search-")] {
        s.write(
            &format!("{name}/main.tf"),
            backend("remote", &format!("organization = \"acme\"\nworkspaces {{ prefix = \"{prefix}\" }}")) + PUBLISHED,
        );
    }
    s.write(
        "one/main.tf",
        tfe("billing") + &holder("x", "[data.tfe_outputs.it.values.a, data.tfe_outputs.it.nonsensitive_values.b]"),
    );
    s.write(
        "two/main.tf",
        reference("it", "remote", "organization = \"acme\"\nworkspaces = { name = \"app-search-prod\" }")
            + &holder("x", &read("it", "c")),
    );
    s.write("three/main.tf", tfe("somewhere"));
    let graph = s.tforch("graph").exits(0).blames("unresolved-reference", "three").says("it could be tagged");
    assert_eq!(graph.edges(), ["one <- billing: a b", "two <- search@prod: c"]);
}

#[test]
fn variables_take_their_values_in_the_engines_order() {
    let mut s = Sandbox::new("tofu");
    consumer(&s, "app", "\"${var.from}.tfstate\"", "variable \"from\" { default = \"p0\" }\n");
    let sources = [
        ("", ""),
        ("app/terraform.tfvars", "from = \"p2\""),
        ("app/terraform.tfvars.json", "{\"from\": \"p3\"}"),
        ("app/a.auto.tfvars.json", "{\"from\": \"p4\"}"),
        ("app/b.auto.tfvars", "from = \"p5\""),
        ("tforch.yaml", "version: 1\nstacks: [{match: app, var_files: [\"{name}.values\"]}]"),
        ("tforch.yaml", "version: 1\nstacks: [{match: app, vars: {from: p7}, var_files: [app.values]}]"),
    ];
    s.write("app.values", "from = \"p6\"");
    s.shell("ln -s absent app/z.auto.tfvars");
    (0..8).for_each(|number| producer(&s, &format!("p{number}")));
    assert_eq!(edges(&s), ["app <- p0: a"]);
    s.environment.insert("TF_VAR_from", "p1".into());
    for (index, (file, text)) in sources.into_iter().enumerate() {
        if !file.is_empty() {
            s.write(file, text);
        }
        assert_eq!(edges(&s), [format!("app <- p{}: a", index + 1)]);
    }
}

#[test]
fn reads_are_followed_wherever_the_value_goes() {
    let cases = [
        ("locals { o = X[\"one\"].outputs }\n", "local.o.a", "one: a | two: "),
        ("", "values(X)[*].outputs.b", "one: b | two: b"),
        ("", "[for name, state in X : state.outputs.c if name == \"two\"]", "one:  | two: c"),
        ("", "merge(X[\"one\"].outputs, { a = 0 }).a", "one:  | two: "),
        ("", "merge({ z = 0 }, X[\"one\"].outputs).b", "one: b | two: "),
        ("", "flatten([[X.one], []])[0].outputs[lower(\"C\")]", "one: c | two: "),
        ("variable \"v\" {}\n", "(var.v ? X.one : X.two).outputs.a", "one: a | two: a"),
        ("variable \"v\" {}\n", "X[var.v].outputs.b", "one: b | two: b"),
        ("resource \"r\" \"r\" {\nfor_each = X\nv = each.value.outputs.a\n}\n", "0", "one: a | two: a"),
        (
            "resource \"r\" \"r\" {\nfor_each = { for k, v in X : k => v if false }\nv = each.value.outputs.b\n}\n",
            "0",
            "one: b | two: b",
        ),
        (
            "resource \"r\" \"r\" {\ncount = 0\ndynamic \"d\" {\nfor_each = [X.two]\niterator = i\ncontent { v = i.value.outputs.c }\n}\n}\n",
            "0",
            "one:  | two: c",
        ),
        ("module \"m\" {\nsource = \"../pass\"\ngiven = X.two.outputs\n}\n", "module.m.back.c", "one:  | two: a c"),
        ("resource \"r\" \"r\" { depends_on = [X] }\n", "X.one.outputs == null", "one:  | two: "),
        ("", "jsonencode(X.one.outputs)", "one: a b c | two: "),
        ("variable \"v\" {}\n", "X.two.outputs[var.v]", "one:  | two: a b c"),
    ];
    let s = Sandbox::new("tofu");
    ["one", "two"].iter().for_each(|name| producer(&s, name));
    s.write(
        "pass/main.tf",
        "variable \"given\" {}\n".to_owned() + &holder("x", "var.given.a") + &output("back", "var.given"),
    );
    let both = reference("it", "s3", &at("\"${each.key}.tfstate\""))
        .replace("backend =", "for_each = toset([\"one\", \"two\"])\nbackend =");
    for (blocks, value, expected) in cases {
        s.write(
            "app/main.tf",
            (both.clone() + blocks + &holder("x", value)).replace('X', "data.terraform_remote_state.it"),
        );
        let graph = s.tforch("graph").exits(0);
        assert_eq!(graph.edges().join(" | ").replace("app <- ", ""), expected, "{blocks}{value}");
        assert_eq!(graph.all().contains("unresolved-read"), expected.contains("a b c"), "{value}");
        assert!(graph.json()["edges"].as_array().unwrap().iter().all(|edge| edge["fallbacks"] == json!([])), "{value}");
    }
}

#[test]
fn backend_files_make_environments_and_pair_them_up() {
    let s = Sandbox::new("tofu");
    for name in ["net", "db", "app"] {
        s.write(&format!("{name}/backend.tf"), backend("s3", "") + PUBLISHED + "variable \"env\" {}\n");
    }
    consumer(&s, "db", "\"${var.env}/net.tfstate\"", "");
    consumer(&s, "app", "\"${var.env}/db.tfstate\"", "");
    for env in ["prod", "test"] {
        s.write(&format!("net/{env}.main.backend"), at(&format!("\"{env}/net.tfstate\"")));
        s.write(&format!("db/env/{env}/backend.tfvars"), at(&format!("\"{env}/db.tfstate\"")));
        s.write(&format!("db/env/{env}/terraform.tfvars"), format!("env = \"{env}\""));
        s.write(&format!("app/{env}.tfbackend"), at(&format!("\"{env}/app.tfstate\"")));
    }
    let graph = s.tforch("graph").exits(0);
    assert_eq!(
        graph.edges(),
        ["app@prod <- db@prod: a", "app@test <- db@test: a", "db@prod <- net@prod: a", "db@test <- net@test: a"]
    );
    assert_eq!(graph.list("edges", "confidence"), ["inferred", "inferred", "exact", "exact"]);
    assert_eq!(s.tforch("readers net").exits(0).list("readers", "producer"), ["net@prod", "net@test"]);
    s.tforch("state list net").exits(1).says("Name one of net@prod, net@test");
}

#[test]
fn a_gap_makes_an_edge_only_where_one_folder_fits() {
    let s = Sandbox::new("tofu");
    ["app-prod", "app-search-prod", "db-search-prod", "a/dns", "b/dns"].iter().for_each(|name| producer(&s, name));
    for (name, key) in [
        ("clear", "app-${var.env}"),
        ("across", "db-${var.env}"),
        ("either", "${var.env}/dns"),
        ("blank", "${var.env}/terraform"),
    ] {
        consumer(&s, name, &format!("\"{key}.tfstate\""), "variable \"env\" {}\n");
    }
    let graph =
        s.tforch("graph").exits(0).blames("unresolved-reference", "across").blames("unresolved-reference", "either");
    assert_eq!(graph.says("it could be a/dns, b/dns").edges(), ["clear <- app-prod: a"]);
}

#[test]
fn files_are_loaded_as_each_engine_loads_them() {
    let s = Sandbox::new("tofu");
    ["one", "two"].iter().for_each(|name| producer(&s, name));
    let in_json = json!({
        "//": "A comment.",
        "variable": {"from": {"type": "string", "default": "one"}},
        "data": {"terraform_remote_state": {"it": [{"backend": "s3", "config": {"bucket": "acme", "key": "${var.from}.tfstate"}}]}},
        "output": {"x": {"value": ["${data.terraform_remote_state.it.outputs.b}"]}},
    });
    s.write("json/main.tf.json", serde_json::to_string_pretty(&in_json).unwrap());
    consumer(&s, "overridden", "\"one.tfstate\"", "");
    s.write(
        "overridden/a_override.tf",
        format!("data \"terraform_remote_state\" \"it\" {{\nconfig = {{\n{}\n}}\n}}\n", at("\"two.tfstate\"")),
    );
    consumer(&s, "forked", "\"one.tfstate\"", "");
    s.write("forked/main.tofu", s.text("forked/main.tf").replace("one", "two"));
    s.write("forked/.hidden.tf", "torn {");
    s.write("forked/old.tf.bak", "torn {");
    s.write("old/main.tf", "data terraform_remote_state it {\nbackend = \"s3\"\nconfig {\nbucket = \"acme\"\nkey = \"one.tfstate\"\n}\n}\noutput x { value = \"${data.terraform_remote_state.it.c}\" }\n");
    consumer(&s, "../elsewhere", "\"two.tfstate\"", "");
    s.write("wrapped/terragrunt.hcl", "dependency \"one\" {}\n");
    s.shell("ln -s ../elsewhere linked && ln -s one again && ln -s .. one/up && mkdir wrapped/.terragrunt-cache && cp -R old wrapped/.terragrunt-cache");

    let graph = s.tforch("graph").exits(0).finds("unresolved-reference", json!({"file": "wrapped/terragrunt.hcl"}));
    assert_eq!(
        graph.edges(),
        ["forked <- two: a", "json <- one: b", "linked <- two: a", "old <- one: c", "overridden <- two: a"]
    );
    let line = s.text("json/main.tf.json").lines().position(|line| line.contains("outputs.b")).unwrap() + 1;
    assert_eq!(graph.json()["edges"][1]["reads"][0]["line"], line);
    assert_eq!(s.tforch("graph --engine terraform").exits(0).edges()[0], "forked <- one: a");
}

#[test]
fn a_remote_module_is_read_once_it_is_installed() {
    let s = Sandbox::new("tofu");
    s.stack("net", &[], &[PUBLISHED.into()]);
    s.write(
        "../library/main.tf",
        "variable \"from\" {}\n".to_owned()
            + &reference("it", "local", &state_of("${var.from}"))
            + &output("x", &read("it", "b")),
    );
    s.shell("cd ../library && git init --quiet && git add . && git commit --quiet --message Start");
    s.stack(
        "app",
        &[],
        &[format!("module \"m\" {{\nsource = \"git::file://{}/library\"\nfrom = \"net\"\n}}\n", s.home.display())],
    );
    assert!(s.tforch("graph").exits(0).blames("unscanned-module", "app").edges().is_empty());
    s.by_hand("app", "version");
    assert_eq!(s.tforch("graph").exits(0).lacks("unscanned-module").edges(), ["app <- net: b"]);
}

#[test]
fn what_doubles_at_each_level_is_still_read() {
    let s = Sandbox::new("tofu");
    producer(&s, "net");
    let mut locals = String::from("locals {\nlist0 = [1]\ntext0 = \"x\"\nchain0 = \"net.tfstate\"\n");
    for level in 1..=60 {
        let calls = ["a", "b"].map(|name| {
            format!("module \"{name}\" {{\nsource = \"../m{level}\"\npath = \"${{var.path}}{name}\"\n}}\n")
        });
        s.write(
            &format!("m{}/main.tf", level - 1),
            "variable \"path\" {}\n".to_owned() + &calls.concat() + &output("x", "[module.a.x, module.b.x]"),
        );
        locals += &format!(
            "list{level} = [local.list{0}, local.list{0}]\ntext{level} = \"${{local.text{0}}}${{local.text{0}}}\"\n",
            level - 1
        );
    }
    s.write("m60/main.tf", reference("deep", "s3", &at("\"net.tfstate\"")) + &output("x", &read("deep", "b")));
    locals.extend((1..=3_000).map(|link| format!("chain{link} = local.chain{}\n", link - 1)));
    consumer(
        &s,
        "app",
        "local.chain3000",
        &(locals + "loop = local.loop\n}\nmodule \"m\" {\nsource = \"../m0\"\npath = \"\"\n}\n"),
    );
    assert_eq!(edges(&s), ["app <- net: a b"]);

    let product = (0..6).fold("0".to_owned(), |inner, _| format!("[for x in range(1000) : length({inner})]"));
    consumer(&s, "app", "\"net.tfstate\"", &holder("huge", &product));
    s.write("big/main.tf", "#".repeat(9 << 20));
    s.tforch("graph").exits(2).blames("limit-exceeded", "app").finds("limit-exceeded", json!({"file": "big/main.tf"}));
}

#[test]
fn consumers_are_listed_with_their_lines_and_whether_that_is_all() {
    let s = Sandbox::new("tofu");
    s.write("CODEOWNERS", "/app/ @acme/app\n");
    producer(&s, "net");
    consumer(&s, "app", "\"net.tfstate\"", &output("y", &format!("try({}, 0)", read("it", "b"))));
    let found = s.tforch("readers net b").exits(0).json();
    assert_eq!(
        found["readers"],
        json!([{"stack": "app", "producer": "net", "output": "b", "file": "app/main.tf", "line": 11, "fallback": true, "owners": ["@acme/app"]}])
    );
    assert_eq!(found["complete"], true);
    s.screen("readers net bb").exits(0).says("declares no output bb").says("Did you mean b?");

    consumer(&s, "vague", "var.key", "variable \"key\" {}\n");
    let is_complete = |arguments: &str| s.tforch(&format!("readers {arguments}")).exits(0).json()["complete"] == true;
    assert!(!is_complete("net") && !is_complete("net a") && is_complete("net b"));
    s.add("app", &[output("all", "data.terraform_remote_state.it.outputs")]);
    assert!(!is_complete("net b"));
    s.screen("readers net c").exits(0).says("Incomplete:").says("app/main.tf:12");
}

#[test]
fn backend_files_are_found_under_their_usual_names() {
    let s = Sandbox::new("tofu");
    let found = ["backends/prod.hcl", "backend-config/prod.conf", "backend-prod.tfvars", "prod.backend.hcl"];
    let others = ["backend-example.hcl", "backends/common.hcl", "backends/prod.md", "config/prod.hcl"];
    for (stack, file) in found.into_iter().chain(others).enumerate() {
        s.write(&format!("s{stack}/main.tf"), backend("s3", ""));
        s.write(&format!("s{stack}/{file}"), at(&format!("\"{stack}.tfstate\"")));
    }
    s.write("s7/backend-prod.hcl", "remote_state {\nbackend = \"s3\"\n}\n");
    consumer(&s, "z", "\"7.tfstate\"", "");
    let graph = s.tforch("graph").exits(0).says("backend_files");
    assert_eq!(graph.list("stacks", "id"), ["s0@prod", "s1@prod", "s2@prod", "s3@prod", "s4", "s5", "s6", "s7", "z"]);
    s.screen("check").exits(0).says("1 unresolved reference was not checked");
}
