//! A git repository of stacks in a temporary folder, with a private home and a cleared environment.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use rustix::process::Pid;
use serde_json::Value;
use tempfile::TempDir;

use super::tools::engine_settings;
use super::{Outcome, backend, holder, output, read, reference, resource, state_of, tool};

/// Stands in front of the real engine. It notes each call, and runs the hooks.
const WRAPPER: &str = r#"#!/bin/sh
stack=${PWD##*/}
echo "$1 $stack" >>"$HOME/calls"
echo $$ >"$HOME/pid"
hook() { if [ -f "$HOME/$1-$stack" ]; then mv "$HOME/$1-$stack" "$HOME/hook"; (unset TF_DATA_DIR; sh -e "$HOME/hook") >/dev/null; fi; }
case "$*" in plan*) hook planning ;; show*/plans/*) hook planned ;; esac
[ "$1" = apply ] || exec "$REAL_ENGINE" "$@"
hook before
[ -f "$HOME/after-$stack" ] || exec "$REAL_ENGINE" "$@"
"$REAL_ENGINE" "$@"
code=$?
hook after
exit $code
"#;

pub struct Sandbox {
    _folder: TempDir,
    pub home: PathBuf,
    pub root: PathBuf,
    pub environment: BTreeMap<&'static str, String>,
}

impl Sandbox {
    pub fn new(engine: &'static str) -> Self {
        let folder = tempfile::Builder::new().prefix("tforch-test-").tempdir().unwrap();
        let home = folder.path().canonicalize().unwrap();
        let text = |path: PathBuf| path.to_str().unwrap().to_owned();
        let environment = BTreeMap::from([
            ("PATH", std::env::var("PATH").unwrap()),
            ("HOME", text(home.clone())),
            ("CHECKPOINT_DISABLE", "1".into()),
            ("AWS_EC2_METADATA_DISABLED", "true".into()),
            ("GIT_CONFIG_NOSYSTEM", "1".into()),
            // An engine that lives for a tenth of a second spends a third of it on garbage and idle threads.
            ("GOGC", "off".into()),
            ("GOMEMLIMIT", "300MiB".into()),
            ("GOMAXPROCS", "1".into()),
            ("TF_CLI_CONFIG_FILE", text(home.join("engine.tfrc"))),
            ("REAL_ENGINE", text(tool(engine))),
            ("TFORCH_ENGINE", text(home.join(engine))),
        ]);
        let sandbox = Self { _folder: folder, root: home.join("estate"), home, environment };
        sandbox.write(".gitignore", ".state/\n.terraform/\n*.tfstate*\n/change.yaml\n");
        sandbox.write(
            "../.gitconfig",
            "[user]\nname = tester\nemail = tester@example.com\n[init]\ndefaultBranch = main\n",
        );
        sandbox.write("../engine.tfrc", engine_settings());
        sandbox.write("../calls", "");
        sandbox.script(&format!("../{engine}"), WRAPPER);
        sandbox.git("init --quiet");
        sandbox
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn script(&self, path: &str, content: &str) {
        // Written by a child, so that no other test's fork can hold it open for writing when it is run.
        self.write(&format!("{path}.text"), content);
        let path = self.root.join(path);
        self.command("sh").args(["-c", "cat \"$0.text\" >\"$0\" && rm \"$0.text\""]).arg(&path).status().unwrap();
        fs::set_permissions(path, PermissionsExt::from_mode(0o755)).unwrap();
    }

    pub fn text(&self, path: &str) -> String {
        fs::read_to_string(self.root.join(path)).unwrap()
    }

    #[track_caller]
    pub fn replace(&self, path: &str, old: &str, new: &str) {
        assert!(self.text(path).contains(old), "there is no {old:?} in {path}");
        self.write(path, self.text(path).replace(old, new));
    }

    /// A stack on local state that reads these producers.
    pub fn stack(&self, name: &str, producers: &[&str], blocks: &[String]) {
        let references = producers.iter().map(|producer| reference(producer, "local", &state_of(producer)));
        self.write(
            &format!("{name}/main.tf"),
            backend("local", &state_of(name)) + &references.collect::<String>() + &blocks.concat(),
        );
    }

    pub fn add(&self, stack: &str, blocks: &[String]) {
        let file = format!("{stack}/main.tf");
        self.write(&file, self.text(&file) + &blocks.concat());
    }

    #[track_caller]
    pub fn edit(&self, stack: &str, old: &str, new: &str) {
        self.replace(&format!("{stack}/main.tf"), old, new);
    }

    /// `app` reads `range` from `net`, which also publishes `id`.
    pub fn pair_of_stacks(&self) {
        self.write("CODEOWNERS", "/net/ @acme/net\n/app/ @acme/app\n");
        let outputs = [output("id", "terraform_data.core.id"), output("range", "\"10.0.0.0/16\"")];
        self.stack("net", &[], &[resource("core", "triggers_replace = \"one\""), outputs.concat()]);
        self.stack("app", &["net"], &[holder("firewall", &read("net", "range")), resource("idle", "")]);
    }

    pub fn deployed_pair(&self) {
        self.pair_of_stacks();
        self.deploy(&["net", "app"]);
    }

    /// A change that needs both stacks of the pair, `net` first.
    pub fn widen_range(&self) {
        self.edit("net", "10.0.0.0/16", "10.0.0.0/8");
    }

    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.current_dir(&self.root).env_clear().envs(&self.environment).stdin(Stdio::null());
        command
    }

    #[track_caller]
    pub fn shell(&self, script: &str) -> String {
        Outcome::from(self.command("sh").args(["-ec", script]).output().unwrap()).exits(0).stdout.trim().to_owned()
    }

    #[track_caller]
    pub fn git(&self, arguments: &str) -> String {
        self.shell(&format!("git {arguments}"))
    }

    pub fn commit(&self, subject: &str) {
        self.shell(&format!("git add --all && git commit --quiet --allow-empty --message '{subject}'"));
    }

    /// Runs the real engine in a stack, as somebody working without tforch would.
    #[track_caller]
    pub fn by_hand(&self, stack: &str, arguments: &str) -> String {
        self.shell(&self.by_hand_script(stack, arguments))
    }

    pub fn by_hand_script(&self, stack: &str, arguments: &str) -> String {
        let init = "\"$REAL_ENGINE\" init -input=false >/dev/null";
        format!("cd {:?}; test -d .terraform || {init}; \"$REAL_ENGINE\" {arguments}", self.root.join(stack))
    }

    /// Applies these stacks and commits, so that `main` is the base.
    #[track_caller]
    pub fn deploy(&self, stacks: &[&str]) {
        stacks.iter().for_each(|stack| drop(self.by_hand(stack, "apply -auto-approve -input=false")));
        self.commit("Deploy");
    }

    #[track_caller]
    pub fn assert_converged(&self, stacks: &[&str]) {
        stacks.iter().for_each(|stack| drop(self.by_hand(stack, "plan -detailed-exitcode -input=false")));
    }

    /// Has the wrapper run a script once, `"before"` or `"after"` the next apply of a stack, before its next
    /// `"planning"`, or when its step is `"planned"`.
    pub fn hook(&self, when: &str, stack: &str, script: &str) {
        self.write(&format!("../{when}-{stack}"), script);
    }

    pub fn state(&self, stack: &str) -> Value {
        serde_json::from_str(&self.text(&format!(".state/{stack}.tfstate"))).unwrap()
    }

    pub fn change_state(&self, stack: &str, change: impl FnOnce(&mut Value)) {
        let mut state = self.state(stack);
        change(&mut state);
        self.write(&format!(".state/{stack}.tfstate"), state.to_string());
    }

    fn states(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        let files = fs::read_dir(self.root.join(".state")).into_iter().flatten().map(|entry| entry.unwrap().path());
        files
            .filter(|file| file.extension().is_some_and(|end| end == "tfstate"))
            .map(|file| (file.clone(), fs::read(file).unwrap()))
            .collect()
    }

    /// The process group of the engine that tforch started last.
    pub fn latest_engine(&self) -> Option<Pid> {
        Pid::from_raw(fs::read_to_string(self.home.join("pid")).ok()?.trim().parse().ok()?)
    }

    /// Moves a stack's state, and the references to it in `readers`, to another backend.
    pub fn move_to(&self, stack: &str, readers: &[&str], kind: &str, settings: &str) {
        self.edit(stack, &backend("local", &state_of(stack)), &backend(kind, settings));
        for reader in readers {
            self.edit(reader, &reference(stack, "local", &state_of(stack)), &reference(stack, kind, settings));
        }
    }

    /// The stacks that tforch has applied, in order.
    pub fn applies(&self) -> Vec<String> {
        self.text("../calls").lines().filter_map(|call| call.strip_prefix("apply ")).map(String::from).collect()
    }

    /// Writes `change.yaml` with `main` as its base. Each step is a stack, or what follows `stack:` in a flow mapping.
    pub fn runbook(&self, steps: &[&str], rest: &str) {
        let steps: String = steps.iter().map(|step| format!("  - {{stack: {step}}}\n")).collect();
        self.write("change.yaml", format!("version: 1\nname: change\nbase: main\nsteps:\n{steps}{rest}\n"));
    }

    pub fn tforch_command(&self, arguments: &str) -> Command {
        let mut command = self.command(env!("CARGO_BIN_EXE_tforch"));
        command.args(shlex::split(arguments).unwrap());
        command
    }

    /// Runs tforch for its text.
    pub fn screen(&self, arguments: &str) -> Outcome {
        self.tforch_command(arguments).output().unwrap().into()
    }

    /// Runs tforch for its JSON.
    pub fn tforch(&self, arguments: &str) -> Outcome {
        self.screen(&format!("{arguments} --json"))
    }

    pub fn run(&self) -> Outcome {
        self.tforch("run change.yaml --auto-approve")
    }

    pub fn run_until(&self, step: &str) -> Outcome {
        self.tforch(&format!("run change.yaml --auto-approve --until {step}")).exits(4)
    }

    pub fn start_run(&self) -> Child {
        let mut command = self.tforch_command("run change.yaml --auto-approve --json");
        command.stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0).spawn().unwrap()
    }

    pub fn resume(&self) -> Outcome {
        self.tforch("decide change.yaml forward --reason 'It is understood.'")
    }

    /// Runs the window, which must end with this code before any state is touched.
    #[track_caller]
    pub fn refuses(&self, code: i32) -> Outcome {
        let (states, applies) = (self.states(), self.applies());
        let outcome = self.run().exits(code);
        assert!(self.states() == states && self.applies() == applies, "a state was touched\n{}", outcome.all());
        outcome
    }
}
