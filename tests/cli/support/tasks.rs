//! Runbooks with steps that apply no stack, and a ledger in which their commands note what they do.

use super::Sandbox;

/// A command that notes a word in the ledger. It fits in a flow mapping as it is.
pub fn note(word: &str) -> String {
    format!("echo {word} >>$HOME/ledger")
}

impl Sandbox {
    /// Writes `change.yaml` with `main` as its base. Each step is the inside of a flow mapping.
    pub fn steps(&self, steps: &[&str], rest: &str) {
        let steps: String = steps.iter().map(|step| format!("  - {{{step}}}\n")).collect();
        self.write("change.yaml", format!("version: 1\nname: change\nbase: main\nsteps:\n{steps}{rest}\n"));
    }

    /// Deploys the pair, makes a change for both, and writes a runbook that has these steps between theirs.
    pub fn between(&self, steps: &[&str]) {
        self.deployed_pair();
        self.widen_range();
        self.steps(&[&["stack: net"], steps, &["stack: app"]].concat(), "");
    }

    pub fn ledger(&self) -> Vec<String> {
        std::fs::read_to_string(self.home.join("ledger")).unwrap_or_default().lines().map(String::from).collect()
    }

    /// The files in `.tforch/` that hold this text, apart from those that hold what a state or a plan does.
    pub fn files_with(&self, text: &str) -> String {
        let spared = "--exclude-dir=backups --exclude-dir=plan-cache --exclude-dir=plans";
        self.shell(&format!("grep -rlF {spared} -- '{text}' .tforch || true"))
    }
}
