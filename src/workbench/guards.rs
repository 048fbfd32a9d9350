//! Outside programs that a window must satisfy: conftest on each plan, and the command that names the cloud account.

use std::io::{Read, Seek, Write};
use std::process::{Command, Stdio};
use std::time::Duration;

use serde::Deserialize;

use super::Workbench;
use crate::engine::{Plan, Supervised};
use crate::estate::Stack;
use crate::finding::{Code, Finding, Result, Severity};

const TIME_LIMIT: Duration = Duration::from_secs(120);

#[derive(Default, Deserialize)]
#[serde(default)]
struct Verdict {
    successes: usize,
    failures: Vec<Message>,
    warnings: Vec<Message>,
    exceptions: Vec<Message>,
}

#[derive(Deserialize)]
struct Message {
    msg: String,
}

impl Workbench<'_> {
    /// Whether it succeeded, and what it wrote to each stream. Neither they nor the input get a name on the disk.
    async fn capture(&self, mut command: Command, input: &[u8]) -> Result<(bool, String, Vec<String>)> {
        let scratch = self.own.scratch()?;
        let file = || tempfile::tempfile_in(scratch.path());
        let (mut stdin, mut stdout, mut stderr) = (file()?, file()?, file()?);
        stdin.write_all(input)?;
        stdin.rewind()?;
        command.stdin(Stdio::from(stdin));
        let child = match Supervised::spawn(command, stdout.try_clone()?, stderr.try_clone()?) {
            Ok(child) => child,
            Err(error) => return Ok((false, String::new(), vec![error.to_string()])),
        };
        let ending = child.wait(&self.interrupt, Some(TIME_LIMIT), |_| {}).await?;
        if ending.interrupted {
            return Err(Self::interrupted().into());
        }
        let [printed, said] = [&mut stdout, &mut stderr].map(|file| {
            let mut bytes = Vec::new();
            file.rewind()
                .and_then(|()| file.read_to_end(&mut bytes))
                .map(|_| String::from_utf8_lossy(&bytes).into_owned())
        });
        let said = self.secrets.borrow().mask(&said?).lines().map(String::from).collect();
        Ok((ending.status.success() && !ending.timed_out, printed?, said))
    }

    /// What the policies say of a plan. One that cannot be run, or that holds no rule, denies it.
    pub async fn judge_by_policy(&self, stack: &Stack, plan: &Plan) -> Result<Vec<Finding>> {
        let mut findings = Vec::new();
        for folder in &self.project.config.policies {
            let mut conftest = Command::new("conftest");
            conftest.args(["test", "--no-color", "--output", "json", "--parser", "json", "--all-namespaces"]);
            conftest.arg("--policy").arg(self.project.home.join(folder)).arg("-").current_dir(&self.project.home);
            let (passed, printed, said) = self.capture(conftest, &plan.json).await?;
            let verdicts: Vec<Verdict> = serde_json::from_str(&printed).unwrap_or_default();
            let rules: usize = verdicts
                .iter()
                .map(|it| it.successes + it.failures.len() + it.warnings.len() + it.exceptions.len())
                .sum();
            if rules == 0 || (!passed && verdicts.iter().all(|it| it.failures.is_empty())) {
                let finding = Finding::error(
                    Code::PolicyDenied,
                    format!("the policies in {folder} gave no verdict on the plan of {}", stack.id),
                );
                let hint = "Check that conftest is on the PATH, and that the folder has a `deny` or `warn` rule and passes `conftest verify`.";
                return Err(finding.stack(&stack.id).evidence(said).hint(hint).into());
            }
            for verdict in &verdicts {
                for (severity, verb, messages) in
                    [(Severity::Error, "denies", &verdict.failures), (Severity::Warning, "warns of", &verdict.warnings)]
                {
                    findings.extend(messages.iter().map(|it| {
                        let message = format!(
                            "a policy {verb} the plan of {}: {}",
                            stack.id,
                            self.secrets.borrow().mask(&it.msg)
                        );
                        Finding::new(severity, Code::PolicyDenied, message)
                            .stack(&stack.id)
                            .hint(format!("Mend the code, or have the policy in {folder} changed."))
                    }));
                }
            }
        }
        Ok(findings)
    }

    /// What the stack's `identity` command prints, with the credentials that its engine gets.
    pub async fn identity(&self, stack: &Stack) -> Result<Option<String>> {
        let Some(script) = &stack.guards.identity else { return Ok(None) };
        let prefix = self.setup(stack)?.command_prefix;
        let mut words = prefix.iter().map(String::as_str).chain(["sh", "-ec", script]);
        let mut command = Command::new(words.next().unwrap_or("sh"));
        command.args(words).envs(&stack.settings.env).current_dir(self.project.root.join(&stack.dir));
        let (passed, printed, said) = self.capture(command, &[]).await?;
        let identity = self.secrets.borrow().mask(&printed.split_whitespace().collect::<Vec<_>>().join(" "));
        if !passed || identity.is_empty() {
            let finding =
                Finding::error(Code::NoAccess, format!("the `identity` command of {} names no account", stack.id));
            return Err(finding
                .stack(&stack.id)
                .evidence(said)
                .hint("Sign in. The command must print the account and exit with 0.")
                .into());
        }
        Ok(Some(identity))
    }
}
