//! A proposal as a runbook, with the reasons for it in comments.

use super::plan::tally;
use super::proposal::{carried_edits, causes};
use crate::commands::{Proposal, ProposedStep};
use crate::finding::join;
use crate::spec::{VERSION, baseline_section};
use crate::tf::Action;
use crate::yaml::{comment, quote};

const WIDTH: usize = 100;

#[derive(Default)]
struct Yaml(String);

impl Yaml {
    fn line(&mut self, text: &str) -> &mut Self {
        self.0.extend([text, "\n"]);
        self
    }

    fn remark(&mut self, indent: usize, text: &str) -> &mut Self {
        let lead = format!("{:indent$}# ", "");
        let options = textwrap::Options::new(WIDTH).initial_indent(&lead).subsequent_indent(&lead);
        let options = options.break_words(false).word_splitter(textwrap::WordSplitter::NoHyphenation);
        self.line(&textwrap::fill(&comment(text), options))
    }
}

/// `schema` is the way from the runbook to its JSON Schema.
pub fn runbook(proposal: &Proposal, name: &str, schema: &str) -> String {
    let mut yaml = Yaml::default();
    yaml.line(&format!("# yaml-language-server: $schema={}", comment(schema)));
    yaml.remark(0, &format!("Verdict: {}. {}", proposal.verdict, proposal.reason));
    if let Some(point) = &proposal.point_of_no_return {
        yaml.remark(0, &format!("Point of no return: {point}"));
    }
    if !proposal.owners_needed.is_empty() {
        yaml.remark(0, &format!("Owners needed: {}", join(proposal.owners_needed.keys())));
    }
    yaml.line("").line(&format!("version: {VERSION}")).line(&format!("name: {}", quote(name)));
    if let Some(engine) = proposal.engine {
        yaml.line(&format!("engine: {engine}"));
    }
    if let Some(base) = &proposal.base {
        yaml.line("")
            .remark(0, "The revision that the states were last applied from.")
            .line(&format!("base: \"{base}\""));
    }
    if let Some(bases) = &proposal.bases {
        yaml.line("").remark(0, "The commit that each state was last applied from.");
        yaml.line(if bases.is_empty() { "bases: {}" } else { "bases:" });
        for (stack, commit) in bases {
            yaml.line(&format!("  {}: \"{commit}\"", quote(stack)));
        }
    }
    yaml.line("")
        .remark(0, "For the reviewers, and for whoever is on call if it stops:")
        .line("# description: What changes, and why.")
        .line("# ticket: CHG-0000")
        .line("# risk: What users could notice.")
        .line("# recovery: What to do if it stops part-way.")
        .line("")
        .remark(0, "Each state as it is now. `run` refuses if one has moved, and `tforch baseline` takes them again.");
    yaml.0 += &baseline_section(&proposal.baseline.recorded());
    yaml.line("").line("steps:");
    for (index, step) in proposal.steps.iter().enumerate() {
        if index > 0 {
            yaml.line("");
        }
        write_step(&mut yaml, proposal, step);
    }
    if !proposal.watch.is_empty() {
        yaml.line("").remark(0, "They read a step's outputs, but none that changes. Their states must not move, and their plans must not change.").line("watch:");
        for stack in &proposal.watch {
            yaml.line(&format!("  - {}", quote(stack)));
        }
    }
    yaml.0
}

fn write_step(yaml: &mut Yaml, proposal: &Proposal, step: &ProposedStep) {
    yaml.remark(2, &format!("Why: {}.", step.why));
    if !step.owners.is_empty() {
        yaml.remark(2, &format!("Owners: {}", join(&step.owners)));
    }
    for line in carried_edits(step) {
        yaml.remark(2, &format!("Carries: {line}"));
    }
    let before = proposal.order.iter().filter(|ordering| ordering.required && ordering.first == step.stack);
    let before: std::collections::BTreeSet<_> = before.map(|ordering| &ordering.then).collect();
    if !before.is_empty() && *step.id == *step.stack {
        yaml.remark(2, &format!("Must come before {}.", join(before)));
    }
    yaml.line(&format!("  - stack: {}", quote(&step.stack)));
    if *step.id != *step.stack {
        yaml.line(&format!("    id: {}", quote(&step.id)));
    }
    if step.new {
        yaml.line("    new: true");
    }
    let Some(changes) = &step.changes else {
        yaml.remark(4, "Its plan is not known yet. Any replace or destroy that `allow` does not list stops the run.");
        return;
    };
    let outputs = join(&step.changed_outputs);
    let outputs = if outputs.is_empty() { outputs } else { format!("; outputs: {outputs}") };
    yaml.remark(4, &format!("As rehearsed: {}{outputs}.", tally(changes.iter().map(|change| &change.line))));
    let needing = |action: Action| changes.iter().filter(move |change| change.line.needs_allowing_as(action));
    let mut actions = vec![Action::Destroy, Action::Replace, Action::Forget, Action::Invoke];
    actions.retain(|action| needing(*action).count() > 0);
    if !actions.is_empty() {
        yaml.remark(4, "The run will refuse these. If they are meant, their owner should enable the lines below.")
            .line("    # allow:");
    }
    for action in actions {
        yaml.line(&format!("    #   {action}:"));
        for change in needing(action) {
            let digest =
                change.line.allow_as.as_ref().map(|_| "a digest of its secret key, for this checkout only".into());
            let remarks = causes(change).chain(digest).collect::<Vec<_>>().join("; ");
            let remarks = if remarks.is_empty() { remarks } else { format!("  # {}", comment(&remarks)) };
            yaml.line(&format!("    #     - {}{remarks}", change.line.allow_pattern().quoted()));
        }
    }
}
