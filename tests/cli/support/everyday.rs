//! Work with no runbook: `apply` and `destroy`, the records that they leave, and the calls that they make.

use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};

use serde_json::Value;

use super::{Outcome, Sandbox};

impl Sandbox {
    pub fn apply(&self, arguments: &str) -> Outcome {
        self.tforch(&format!("apply {arguments} --auto-approve"))
    }

    /// Starts tforch for its JSON, in a process group of its own.
    pub fn start(&self, arguments: &str) -> Child {
        let mut command = self.tforch_command(&format!("{arguments} --json"));
        command.stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0).spawn().unwrap()
    }

    /// Commits and applies everything, so that each stack has a record. The calls that it took are forgotten.
    #[track_caller]
    pub fn bring_up(&self) {
        self.commit("Deploy");
        self.apply("").exits(0);
        self.forget_calls();
    }

    pub fn recorded_pair(&self) {
        self.pair_of_stacks();
        self.bring_up();
    }

    pub fn forget_calls(&self) {
        self.write("../calls", "");
    }

    /// Runs tforch, which must end with this code, having applied just these stacks in this order.
    #[track_caller]
    pub fn expect(&self, arguments: &str, code: i32, applies: &[&str]) -> Outcome {
        self.forget_calls();
        let outcome = self.tforch(arguments).exits(code);
        assert_eq!(self.applies(), applies, "\n{}", outcome.all());
        outcome
    }

    pub fn plans(&self, stack: &str) -> usize {
        self.text("../calls").lines().filter(|call| call.strip_prefix("plan ") == Some(stack)).count()
    }

    /// Whether an engine has been run in a stack's folder.
    pub fn has_opened(&self, stack: &str) -> bool {
        self.text("../calls").lines().any(|call| call.ends_with(&format!(" {stack}")))
    }

    #[track_caller]
    pub fn behind(&self) -> Vec<String> {
        let listed = self.tforch("stacks").exits(0).json();
        let behind = listed["stacks"].as_array().unwrap().iter().filter(|row| row["behind"] == true);
        behind.map(|row| row["stack"].as_str().unwrap().to_owned()).collect()
    }

    /// What `tforch stacks` tells of one stack.
    #[track_caller]
    pub fn listing(&self, stack: &str) -> Value {
        self.tforch(&format!("stacks {stack}")).exits(0).json()["stacks"][0].clone()
    }

    /// From a local store.
    pub fn record(&self, stack: &str) -> Value {
        serde_json::from_str(&self.text(&format!(".tforch/applied/{stack}.json"))).unwrap()
    }

    /// The names of the resources in a local state.
    pub fn resources(&self, stack: &str) -> Vec<String> {
        let state = self.state(stack);
        let managed = state["resources"].as_array().unwrap().iter().filter(|it| it["mode"] == "managed");
        managed.map(|it| it["name"].as_str().unwrap().to_owned()).collect()
    }

    /// The value that a `holder` has in a local state.
    #[track_caller]
    pub fn held(&self, stack: &str, name: &str) -> Value {
        let state = self.state(stack);
        let holder = state["resources"].as_array().unwrap().iter().find(|it| it["name"] == name).unwrap();
        holder["instances"][0]["attributes"]["input"]["value"].clone()
    }
}
