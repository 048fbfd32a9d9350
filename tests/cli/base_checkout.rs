//! A baseline is clean if a checkout of the base in this working tree would be.

use serde_json::json;

use crate::support::*;

on_both_engines!(
    git_answers_as_at_the_base_and_in_a_rehearsal_as_in_the_working_tree,
    ignored_code_and_modes_are_those_of_the_working_tree,
    an_engine_pin_at_the_base_blocks_neither_the_baseline_nor_the_way_back
);

const GIT_ANSWERS: &str = "git rev-parse HEAD; git rev-parse --abbrev-ref HEAD; git describe --tags --dirty; \
    git log -1 --format=%s -- .; git remote get-url origin; git status --porcelain; \
    cat \"$(git rev-parse --show-toplevel)/notes/version\"; git -C ../vendor rev-parse HEAD";

/// Has the wrapper run a script in the engine's folder before each plan, and note what it prints.
fn before_each_plan(s: &Sandbox, script: &str) {
    let wrapper = &s.environment["TFORCH_ENGINE"];
    let lines = format!("if [ \"$1\" = plan ]; then {{ {script}; echo ===; }} >>\"$HOME/noted\" 2>&1; fi\nstack=");
    s.script(wrapper, &s.text(wrapper).replacen("stack=", &lines, 1));
}

fn noted(s: &Sandbox) -> Vec<String> {
    let notes = s.text("../noted").split_terminator("===\n").map(|note| note.trim().to_owned()).collect();
    s.write("../noted", "");
    notes
}

fn repository(s: &Sandbox, name: &str, file: &str, text: &str) {
    s.write(&format!("../{name}/{file}"), text);
    s.shell(&format!("cd ../{name}; git init --quiet; git add --all; git commit --quiet --message Edit"));
}

fn git_answers_as_at_the_base_and_in_a_rehearsal_as_in_the_working_tree(s: Sandbox) {
    for (name, place) in [("rules", "vendor"), ("dropped", "dropped")] {
        repository(&s, name, "ports", "80");
        s.git(&format!("-c protocol.file.allow=always submodule --quiet add ../{name} {place}"));
    }
    let ports = "[file(\"../vendor/ports\"), file(\"../dropped/ports\")]";
    s.stack("net", &[], &[holder("ports", ports)]);
    s.write("notes/version", "one\n");
    s.deploy(&["net"]);
    s.shell("git tag v1; git remote add origin https://example.com/estate.git");
    let answers = || s.shell(&format!("cd net; {GIT_ANSWERS}"));
    let (base, at_base) = (s.git("rev-parse HEAD"), answers());

    repository(&s, "rules", "ports", "443");
    s.shell("git checkout --quiet -b feature; git -C vendor pull --quiet; git rm --quiet dropped");
    s.edit("net", ports, "file(\"../vendor/ports\")");
    s.commit("Move on");
    s.write("notes/version", "two\n");
    s.write("notes/drafts/new", "");
    let at_head = answers();
    s.shell("touch net/main.tf");
    let repository = || s.shell("find .git -type f -exec cksum {} + | sort");
    let before = repository();
    before_each_plan(&s, GIT_ANSWERS);
    s.tforch(&format!("plan-window --base {base}")).exits(0).lacks("baseline-dirty");
    assert_eq!(noted(&s), [at_head, at_base]);
    assert_eq!(repository(), before);
}

fn ignored_code_and_modes_are_those_of_the_working_tree(s: Sandbox) {
    s.write(".git/info/exclude", "*override.tf\n/fetched/\n");
    let modules = module("kept", "../fetched/kept") + &module("old", "../fetched/old");
    s.stack("net", &[], &[holder("size", "\"large\""), modules]);
    s.write("net/override.tf", holder("size", "\"small\""));
    s.write("fetched/kept/main.tf", resource("a", ""));
    s.write("fetched/old/main.tf", output("a", "1"));
    let names = "same edited enabled deleted";
    s.shell(&format!("mkdir net/src; cd net/src; touch -t 202001010000 {names}; chmod 750 . same; chmod 600 e*"));
    s.deploy(&["net"]);
    let describe = format!("cd src; ls -ld . {names} | cut -c1-10; find same ! -newermt 2021-01-01");
    let at_base = s.shell(&format!("cd net; {describe}"));

    s.shell("cd net/src; echo more >>edited; chmod u+x enabled; rm deleted");
    s.edit("net", &module("old", "../fetched/old"), "");
    // Its ignored file must not make it a stack at the base.
    s.stack("fresh", &[], &[resource("a", "")]);
    s.write("fresh/backend_override.tf", backend("local", &state_of("fresh")));
    before_each_plan(&s, &format!("({describe})"));
    s.shell(&format!("umask 077; {} plan-window --base main", env!("CARGO_BIN_EXE_tforch")));
    assert_eq!(noted(&s).last(), Some(&at_base));

    s.write("net/override.tf", holder("size", "\"tiny\""));
    s.runbook(&["net"], "");
    s.refuses(2).blames("baseline-dirty", "net").says("git ignores net/override.tf");
}

fn an_engine_pin_at_the_base_blocks_neither_the_baseline_nor_the_way_back(s: Sandbox) {
    let pin = |version: &str| {
        s.write("net/pin.tf", format!("terraform {{ required_version = \"{version}\" }}\n"));
        s.write("part/pin.tf.json", json!({"terraform": {"required_version": version}}).to_string());
        s.write(".terraform-version", version);
        repository(&s, "shared", "pin.tf", &s.text("net/pin.tf"));
        let source = format!("git::file://{}/shared?ref={}", s.home.display(), s.git("-C ../shared rev-parse HEAD"));
        s.write("part/main.tf", module("shared", &source));
    };
    s.stack("net", &[], &[module("part", "../part"), resource("core", "")]);
    pin(">= 1.1");
    s.deploy(&["net"]);
    pin("~> 1.0.0");
    s.commit("As the older engine had it");
    pin(">= 1.2");
    s.add("net", &[resource("more", "")]);
    s.runbook(&["net, verify: [{run: 'false'}]"], "");
    before_each_plan(&s, "cat ../.terraform-version");
    s.run().exits(3).blames("verify-failed", "net");
    s.tforch("decide change.yaml back --reason 'It failed.'").exits(0);
    s.tforch("run change.yaml").exits(4);
    s.run().exits(5);
    assert_eq!(s.state("net")["resources"].as_array().unwrap().len(), 1);
    assert!(noted(&s).iter().all(|version| version == ">= 1.2"));

    // A pin that the change itself brings is not lifted.
    s.commit("Raise");
    pin("~> 1.0.0");
    s.tforch("rehearse --base main").exits(2).says("required_version");
}

#[test]
fn a_large_ignored_folder_is_copied_only_for_a_plan_that_may_use_it() {
    let s = Sandbox::new("tofu");
    s.write(".git/info/exclude", "large/\n/cache/\n/assets/\n");
    let folders = ["net/tools/large", "job/tools/large", "assets", "cache"];
    for folder in folders {
        s.shell(&format!("mkdir -p {folder}; echo old >{folder}/stamp; truncate -s 33M {folder}/blob"));
    }
    s.stack("net", &[], &[holder("files", "fileset(\"../assets\", \"*\")")]);
    s.stack("job", &[], &[]);
    s.deploy(&["net", "job"]);
    // It is switched off, since all that matters here is that the code has it.
    s.add("job", &["data \"external\" \"build\" {\ncount = 0\nprogram = [\"sh\", \"build.sh\"]\n}\n".into()]);
    s.write("job/build.sh", "echo new >../cache/stamp");
    s.commit("Build");
    let copies = format!(
        "for it in {}; do [ $(cd -P ../$it; pwd) = {}/$it ] || echo $it; done",
        folders.join(" "),
        s.root.display()
    );
    before_each_plan(&s, &copies);
    for (stack, copied) in [("net", "assets"), ("job", "job/tools/large\ncache")] {
        s.runbook(&[stack], "");
        s.tforch("baseline change.yaml");
        assert_eq!(noted(&s), [copied]);
    }
}
