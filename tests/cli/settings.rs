//! `tforch.yaml`: the same settings settle the graph and drive the engine.

use serde_json::json;

use crate::support::*;

on_both_engines!(
    rules_complete_an_s3_backend_and_reach_the_engine,
    a_promotion_goes_through_workspaces_and_backend_files
);

fn a_promotion_goes_through_workspaces_and_backend_files(s: Sandbox) {
    s.shell(&format!("cp -R {:?}/. .", repository().join("examples/environments")));
    for env in ["staging", "prod"] {
        s.by_hand("network", &format!("workspace new {env} && \"$REAL_ENGINE\" apply -auto-approve"));
        s.by_hand("api", &format!("init -reconfigure -backend-config={env}.tfbackend && \"$REAL_ENGINE\" apply -auto-approve -var-file={env}.tfvars"));
    }
    s.commit("Deploy");
    s.replace("api/main.tf", "= var.replicas", "= var.replicas + 1");
    let proposal = s.tforch("plan-window --base main").exits(0);
    assert_eq!(
        (proposal.list("steps", "id"), proposal.json()["verdict"].clone()),
        (vec!["api@staging".into(), "api@prod".into()], json!("promotion"))
    );
    s.git("checkout .");
    s.replace("api/prod.tfvars", "4", "5");
    assert_eq!(s.tforch("plan-window --base main").exits(0).list("steps", "id"), ["api@prod"]);
    s.git("checkout .");

    s.shell(&format!(
        "git apply {0:?}/examples/changes/promotion.patch && cp {0:?}/runbooks/promotion.yaml change.yaml",
        repository()
    ));
    s.run_until("api@staging").says("workspace staging").says("variables from api/staging.tfvars");
    assert!(
        s.text(".state/api-staging.tfstate").contains("10.1.0.53")
            && s.text(".state/api-prod.tfstate").contains("10.2.0.2")
    );
    s.run().exits(0);
    assert!(s.text(".state/api-prod.tfstate").contains("10.2.0.53"));
}

fn rules_complete_an_s3_backend_and_reach_the_engine(mut s: Sandbox) {
    let minio = Minio::start(&mut s);
    let shared = minio.state_of("unused").replace("key = \"unused.tfstate\"\n", "");
    s.write("config/backend.hcl", &shared);
    let variables = "variable \"size\" {}\nvariable \"tier\" {}\nvariable \"stage\" { default = \"none\" }\n";
    s.write(
        "apps/net/main.tf",
        backend("s3", "") + variables + &output("name", "\"${var.tier}-${var.size}-${var.stage}\""),
    );
    s.write("apps/net/terraform.tfvars", "size = 0\nstage = \"file\"\n");
    let state = minio.state_of("net").replace("key = ", "workspace_key_prefix = \"net\"\nkey = ");
    let reads = reference("net", "s3", &state).replace("backend =", "workspace = terraform.workspace\nbackend =");
    s.write("apps/web/main.tf", backend("s3", "") + &reads + &holder("x", &read("net", "name")));
    // Only the prefix has the key, as with a credential helper.
    let key = s.environment.remove("AWS_SECRET_ACCESS_KEY").unwrap();
    s.script(
        "with-keys",
        &format!("#!/bin/sh\necho \"$1\" >>\"$HOME/profiles\"\nshift\nAWS_SECRET_ACCESS_KEY={key} exec \"$@\"\n"),
    );
    let rules = "version: 1\nstacks:\n  - match: \"apps/**\"\n    workspaces: [blue]\n    backend_files: [config/backend.hcl]\n    \
                 backend: {key: \"{name}.tfstate\", workspace_key_prefix: \"{name}\"}\n    vars: {size: 1}\n    \
                 env: {TF_VAR_tier: \"{env}\"}\n    command_prefix: [./with-keys, \"{dir.0}-{env}\"]\n";
    s.write("tforch.yaml", rules);
    s.commit("Describe the stacks");
    assert_eq!(s.tforch("graph").exits(0).edges(), ["apps/web@blue <- apps/net@blue: name"]);

    s.runbook(&["apps/net@blue", "apps/web@blue"], "");
    for _ in 0..2 {
        s.run().exits(2).says("the workspace of apps/net@blue does not exist");
    }
    s.runbook(&["apps/net@blue, new: true", "apps/web@blue, new: true"], "");
    s.run().exits(0);

    s.write("tforch.yaml", rules.replace("size: 1", "size: 2"));
    assert_eq!(
        s.tforch("plan-window --base main -o change.yaml").exits(0).list("steps", "why")[0],
        "its input tforch.yaml changed"
    );
    s.replace("change.yaml", "  - stack: apps/net@blue\n", "  - stack: apps/net@blue\n    vars: {stage: step}\n");
    s.tforch("run change.yaml --auto-approve --until net@blue").exits(4).says("\"blue-1-file\" -> \"blue-2-step\"");
    s.write("tforch.yaml", rules.replace("size: 1", "size: 3"));
    s.run().exits(3).blames("config-changed", "apps/web@blue").says("settings in tforch.yaml");
    assert!(s.text("../profiles").lines().all(|profile| profile == "apps-blue"));
}

#[test]
fn a_backend_other_than_the_scanned_one_is_refused() {
    let s = Sandbox::new("tofu");
    s.deployed_pair();
    s.widen_range();
    s.runbook(&["net", "app"], "");
    s.script("../tofu", "#!/bin/sh\nif [ \"$1\" = init ]; then exec \"$REAL_ENGINE\" \"$@\" -backend-config=path=../.state/other.tfstate; fi\nexec \"$REAL_ENGINE\" \"$@\"\n");
    s.refuses(2).blames("backend-mismatch", "net").says("but `init` set up .state/other.tfstate");
}

#[test]
fn each_stack_may_have_its_own_engine_and_opentofu_its_variables_in_the_backend() {
    let mut s = Sandbox::new("tofu");
    s.write(
        "net/main.tf",
        "variable \"env\" {}\n".to_owned() + &backend("local", &state_of("${var.env}")) + &output("range", "1"),
    );
    s.stack("app", &["net"], &[holder("x", &read("net", "range"))]);
    let terraform = tool("terraform");
    s.write("tforch.yaml", format!("version: 1\nengine: ../tofu\nstacks:\n  - {{match: net, vars: {{env: net}}}}\n  - {{match: app, engine: {terraform:?}}}\n"));
    s.environment.remove("TFORCH_ENGINE");
    s.git("commit --quiet --allow-empty --message Start");
    s.tforch("plan-window --base main -o change.yaml").exits(0);
    s.run().exits(0).says("Made in net with OpenTofu").says("Made in app with Terraform");
}

#[test]
fn the_lines_that_an_unresolved_reference_prints_resolve_it() {
    let s = Sandbox::new("tofu");
    s.write("net/main.tf", backend("s3", "bucket = \"acme\"\nkey = \"net\"") + &output("id", "1"));
    s.write(
        "my [app]/main.tf",
        "variable \"key\" {}\n".to_owned()
            + &reference("it", "s3", "bucket = \"acme\"\nkey = var.key")
            + &output("x", &read("it", "id")),
    );
    let hint = s.tforch("graph").exits(0).list("findings", "hint").remove(0);
    let lines: Vec<_> = hint.lines().collect();
    for snippet in [lines[1..3].join("\n"), lines[4..].join("\n").replace("VALUE", "net")] {
        s.write("tforch.yaml", format!("version: 1\n{snippet}\n"));
        assert_eq!(s.tforch("graph").exits(0).lacks("unresolved-reference").edges(), ["my [app] <- net: id"]);
    }
    for snippet in
        [lines[1..3].join("\n").replace("producer: net", "producer: external"), "external: [\"s3://acme/**\"]".into()]
    {
        s.write("tforch.yaml", format!("version: 1\n{snippet}\n"));
        s.tforch("graph").exits(0).lacks("unresolved-reference").blames("external-state", "my [app]");
    }
}

#[test]
fn a_typo_in_the_settings_is_an_error_with_its_line() {
    let s = Sandbox::new("tofu");
    s.pair_of_stacks();
    let cases = [
        ("edges: [{consumer: ap, reference: net, producer: net}]", "Did you mean app?"),
        ("edges: [{consumer: app, reference: nte, producer: net}]", "Did you mean net?"),
        ("edges: [{consumer: app, reference: net, producer: nett}]", "the producer nett is not a stack"),
        ("stacks: [{match: app, var_files: [\"{environment}.tfvars\"]}]", "is not a placeholder"),
        ("stacks: [{match: app, environments: [a], workspaces: [a]}]", "both `environments` and `workspaces`"),
        ("stacks: [{match: \"a[\"}]", "is not a pattern"),
        ("repositories: {platform: ../absent}", "is not at ../absent"),
    ];
    for (text, said) in cases {
        s.write("tforch.yaml", format!("version: 1\n{text}\n"));
        s.tforch("graph").exits(1).finds("invalid-config", json!({"file": "tforch.yaml", "line": 2})).says(said);
    }
    s.write("tforch.yaml", "version: 1\nstacks: [{match: app, var_files: [absent.tfvars]}]\n");
    s.tforch("graph").exits(0).blames("missing-file", "app");
}

#[test]
fn a_consumer_in_another_repository_joins_the_window() {
    let s = Sandbox::new("tofu");
    s.deployed_pair();
    let reads =
        reference("net", "local", "path = var.state") + "variable \"state\" {}\n" + &holder("x", &read("net", "range"));
    s.write("../other/dns/main.tf", backend("local", &state_of("dns")) + &reads);
    s.write("../other/values.tfvars", "state = \"../../estate/.state/net.tfstate\"\n");
    s.write("../other/tforch.yaml", "version: 1\nstacks: [{match: dns, var_files: [values.tfvars]}]\n");
    s.write("../other/CODEOWNERS", "/dns/ @acme/dns\n");
    s.by_hand("../other/dns", "apply -auto-approve -var-file=../values.tfvars");
    s.write("tforch.yaml", "version: 1\nrepositories: {platform: ../other}\n");
    assert_eq!(s.tforch("readers dns").exits(0).json()["readers"], json!([]));
    s.widen_range();
    let proposal = s.tforch("plan-window --base main -o change.yaml").exits(0);
    assert_eq!(proposal.json()["awake"]["@acme/dns"], json!(["platform:dns"]));
    s.run().exits(0);
    assert_eq!(s.applies(), ["net", "app", "dns"]);
}
