//! `tforch readers`

use super::{Context, Exit};
use crate::finding::{Finding, Result, join, nearest, shell_option, shell_word, warning};
use crate::ui;

/// Show who reads a stack's outputs, at which file and line
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tforch readers network vpc_id")]
pub struct Readers {
    stack: String,
    /// Only the consumers of this output
    output: Option<String>,
}

impl Readers {
    pub fn execute(self, context: &Context) -> Result<Exit> {
        let project = context.project()?;
        let (stacks, output) = (project.graph.find_each(&self.stack)?, self.output.as_deref());
        // A folder's environments declare the same outputs.
        let (stack, readers) = (stacks[0], project.graph.readers(&stacks, output));
        let names = join(stacks.iter().map(|stack| &stack.id));
        let mut findings = readers.doubts.clone();
        // After a typo in the name, "nobody reads it" would be a dangerous answer.
        if let Some(output) = output.filter(|output| !stack.may_declare(output)) {
            let finding =
                warning!(MissingOutput, "{stack} declares no output {output}").stack(&stack.id).output(output);
            let meant = nearest(output, stack.outputs.keys().map(|name| &**name));
            findings.push(meant.map(|meant| format!("Did you mean {meant}?")).into_iter().fold(finding, Finding::hint));
        }
        let (typed, flags) = (shell_word(&self.stack), context.flags());
        let next = match output {
            Some(output) if !stack.may_declare(output) => {
                ("To list the outputs that are read", format!("tforch readers {typed}{flags}"))
            }
            Some(output) if !readers.readers.is_empty() => (
                "For the steps that remove it, or with --rename OLD=NEW that rename it",
                format!("tforch checklist {typed} {}{flags}", shell_option("--remove", output)),
            ),
            _ => ("After an edit, to see what it would change", format!("tforch plan {typed}{flags}")),
        };
        context.diagnose_above(&findings);
        context.answer(&findings, &readers, |page| ui::readers(page, &names, output, &readers, next));
        Ok(Exit::Done)
    }
}
