//! Files as people save and type them give the same result as clean ones, or a message that names the cause.

use serde_json::{Value, json};

use crate::support::*;

const RUNBOOK: &str =
    "version: 1\nname: change\nlock_timeout: 5m\nsteps:\n  - stack: réseau central\n  - stack: apps/web@prod\n";
const SETTINGS: &str = "version: 1\nstacks:\n  - match: apps/*\n    environments: [prod]\n    var_files: [common.tfvars]\n    vars: {account: \"012345678901\"}\n";

fn repository() -> Sandbox {
    let s = Sandbox::new("tofu");
    let s3 = |key: &str| format!("bucket = \"states\"\nkey = \"{key}\"");
    s.write("réseau central/main.tf", backend("s3", &s3("012345678901/net")) + &output("id", "1"));
    let code = [
        backend("s3", &s3("web")),
        reference("net", "s3", &s3("${var.account}/${var.name}")),
        output("x", &read("net", "id")),
    ];
    s.write("apps/web/main.tf", code.concat() + "variable \"account\" {}\nvariable \"name\" {}\n");
    s.write("common.tfvars", "# Shared values\nname = \"net\"\n");
    s.write("CODEOWNERS", "/réseau\\ central/ @acme/net\n/apps/ @acme/web\n");
    s.write("tforch.yaml", SETTINGS);
    s.write("change.yaml", RUNBOOK);
    s
}

fn result(s: &Sandbox, runbook: &str) -> [Value; 3] {
    let (graph, status) = (s.tforch("graph").exits(0).json(), s.tforch(&format!("status {runbook}")).exits(0).json());
    s.tforch(&format!("check {runbook}")).exits(0);
    [graph["edges"].clone(), status["steps"].clone(), status["states"].clone()]
}

#[test]
fn encodings_line_endings_and_spellings_change_nothing() {
    let s = repository();
    let clean = result(&s, "change.yaml");
    assert_eq!((&clean[0][0]["producer"], &clean[2][0]["owners"]), (&json!("réseau central"), &json!(["@acme/net"])));
    let savings: [fn(&str) -> Vec<u8>; 5] = [
        |text| format!("\u{feff}{text}").into(),
        |text| text.replace('\n', " \r\n").into(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect(),
        |text| text.trim_end().into(),
    ];
    for (file, text) in ["change.yaml", "tforch.yaml", "common.tfvars", "CODEOWNERS"].map(|file| (file, s.text(file))) {
        for save in savings {
            s.write(file, save(&text));
            assert_eq!(result(&s, "change.yaml"), clean, "{file}");
        }
        s.write(file, text);
    }
    for (file, old, new) in [
        ("change.yaml", "version", "---\nversion"),
        ("change.yaml", "prod\n", "prod\n...\n"),
        ("change.yaml", "version: 1", "version: \"1\""),
        ("change.yaml", "5m", "300s"),
        ("change.yaml", "5m", "5 min"),
        ("change.yaml", "name: change", "name:\tchange"),
        ("change.yaml", "apps/web@prod", "./apps/web@prod/"),
        ("change.yaml", "apps/web", "apps\\web"),
        ("change.yaml", "steps:", "watch: []\nsteps:"),
        ("change.yaml", "steps:", "window: {start: 2027-01-09 23:00 +01:00, end: 2027-01-10T01:00:00Z}\nsteps:"),
        (
            "change.yaml",
            "- stack: réseau central\n  - ",
            "- &first {stack: réseau central, new: false}\n  - <<: *first\n    ",
        ),
        ("tforch.yaml", "\"012345678901\"", "012345678901"),
        ("tforch.yaml", "{account", "{a: &n 1.5, b: [*n, -2, null, true], account"),
        ("change.yaml", "web@prod", "web@prod\n    reason: was 1.50 before # 1.50\n    vars: {name: 1.5}"),
        ("tforch.yaml", "apps/*", "./apps/*/"),
        ("tforch.yaml", "apps/*", "apps\\web"),
        ("tforch.yaml", "common.tfvars", ".\\common.tfvars"),
        ("CODEOWNERS", "/ @", "/\t@"),
    ] {
        let text = s.text(file);
        s.replace(file, old, new);
        assert_eq!(result(&s, "change.yaml"), clean, "{new}");
        s.write(file, text);
    }
    s.write("change.yml", RUNBOOK);
    assert_eq!(result(&s, "change.yml"), clean);
}

#[test]
fn what_cannot_be_read_is_named_with_its_line() {
    let s = repository();
    for (old, new, line, cause) in [
        ("  - stack: apps", "\t- stack: apps", 6, "indented with a tab"),
        ("steps:", "watch:\nsteps:", 4, "a list is needed"),
        ("5m", "300", 3, "a number and a unit"),
        ("steps:", "window: {start: 2027-01-09 23:00}\nsteps:", 4, "no time zone"),
        ("steps:", "---\nsteps:", 4, "second document"),
        ("  - stack: apps", "\u{a0}\u{a0}- stack: apps", 6, "no-break space"),
        ("name: ", "name:\u{a0}", 2, "no-break space"),
        ("version", "```yaml\nversion", 1, "Markdown fence"),
        ("steps:", "risk: \"a\u{a0}:\u{a0}b\"\nwach: []\nsteps:", 5, "Did you mean `watch`"),
        ("steps:", "risk: Downtime: five minutes\nsteps:", 4, "in quotes"),
        ("steps:", "ticket: #1042\nsteps:", 4, "is a comment here"),
        ("steps:", "preflight: [./paused.sh]\nsteps:", 4, "{run: COMMAND}"),
        ("5m", "8d", 3, "longer than a week"),
        ("web@prod", "web@prod\n    vars: {a: [1, 2027_01]}", 7, "would reach the engine as 202701"),
        ("web@prod", "web@prod\n    vars:\n      é:\t1.10", 8, "1.10 would reach the engine as 1.1"),
        ("web@prod", "web@prod\n    vars: {a: 0x1F}", 7, "as 31"),
        ("web@prod", "web@prod\n    vars: {a: 123456789012345678901234, b: 1.10}", 7, "1.10 would reach"),
        ("web@prod", "web@prod\n    vars: {a: 1234567890123456789012345678901234567890123}", 7, "would reach"),
    ] {
        s.write("change.yaml", RUNBOOK.replace(old, new));
        s.tforch("check change.yaml")
            .exits(1)
            .finds("invalid-runbook", json!({"file": "change.yaml", "line": line}))
            .says(cause);
    }
    s.write("change.yaml", RUNBOOK.replace('é', "e\u{301}"));
    s.tforch("check change.yaml").exits(1).finds("unknown-stack", json!({"line": 5})).says("accents are encoded");
    for hash in ["1234567", "0012345", "123e456"] {
        s.write("change.yaml", format!("{RUNBOOK}base: {hash}\n"));
        s.tforch("check change.yaml").exits(1).says(&format!("the base {hash} "));
    }
}

#[test]
fn hundreds_of_rules_may_share_an_anchor_and_aliases_that_multiply_are_refused() {
    let s = repository();
    let clean = result(&s, "change.yaml");
    s.write("tforch.yaml", SETTINGS.replace("- match", "- &rule\n    match") + &"  - <<: *rule\n".repeat(300));
    assert_eq!(result(&s, "change.yaml"), clean);
    let levels: String = (1..30).map(|at| format!("      v{at}: &v{at} [*v{0}, *v{0}, *v{0}]\n", at - 1)).collect();
    s.write("tforch.yaml", format!("version: 1\nstacks:\n  - match: apps/*\n    vars:\n      v0: &v0 x\n{levels}"));
    s.tforch("graph").exits(1).finds("invalid-config", json!({"file": "tforch.yaml"}));
}
