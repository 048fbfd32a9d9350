//! A plan's summary: destroys and replaces first, each with what forces it.

use super::Page;
use super::page::Tone;
use crate::finding::{forced_by, join};
use crate::journal::{ChangeLine, OutputLine, PlanSummary};
use crate::tf::Action;

/// Other changes beyond this many of a kind are counted, not listed. Dangerous ones are always listed.
pub const MOST_LISTED: usize = 20;

/// "2 to add, 1 to destroy". A replace counts as an add, and as a destroy or a forget, as it does for an engine.
pub fn tally<'a>(changes: impl IntoIterator<Item = &'a ChangeLine> + Clone) -> String {
    let count = |is_counted: fn(&ChangeLine) -> bool| changes.clone().into_iter().filter(|it| is_counted(it)).count();
    let counts = [
        ("add", count(|it| matches!(it.action, Action::Create | Action::Replace))),
        ("change", count(|it| it.action == Action::Update)),
        ("destroy", count(ChangeLine::destroys)),
        ("forget", count(ChangeLine::forgets)),
        ("import", count(|it| it.action == Action::Import)),
        ("move", count(|it| it.action == Action::Move)),
        ("invoke", count(|it| it.action == Action::Invoke)),
    ];
    let parts: Vec<_> =
        counts.iter().filter(|(_, count)| *count > 0).map(|(verb, count)| format!("{count} to {verb}")).collect();
    if parts.is_empty() { "no resource changes".into() } else { join(parts) }
}

pub fn is_dangerous(action: Action) -> bool {
    action <= Action::Forget
}

impl Page {
    pub(super) fn plan(&mut self, plan: &PlanSummary) -> &mut Self {
        self.labelled(2, Tone::Strong, &format!("Plan {}:", plan.digest), &format!(" {}", tally(&plan.changes)));
        for group in plan.changes.chunk_by(|a, b| (a.action, a.risk.is_some()) == (b.action, b.risk.is_some())) {
            let action = group[0].action;
            let shown = if is_dangerous(action) || group[0].risk.is_some() {
                group.len()
            } else {
                group.len().min(MOST_LISTED)
            };
            for change in &group[..shown] {
                let forced = forced_by(&change.forced_by);
                let risk = change.risk.map(|risk| risk.to_string());
                self.change(
                    action,
                    &change.address,
                    risk.into_iter().chain(forced).chain(change.remarks.iter().map(ToString::to_string)),
                    &change.details,
                );
            }
            if group.len() > shown {
                self.say(4, &format!("... and {} more to {action}", group.len() - shown));
            }
        }
        self.outputs(&plan.outputs);
        let mut variables = plan.variable_files.clone();
        variables.extend((!plan.variables.is_empty()).then(|| format!("the step ({})", join(&plan.variables))));
        let variables = if variables.is_empty() {
            "no variable files".into()
        } else {
            format!("variables from {}", join(variables))
        };
        let account = plan.identity.as_ref().map(|identity| format!(", as {identity}")).unwrap_or_default();
        self.say(
            2,
            &format!(
                "Made in {} with {}, workspace {}, {variables}{account}.",
                plan.folder, plan.engine, plan.workspace
            ),
        )
    }

    pub(super) fn outputs(&mut self, outputs: &[OutputLine]) {
        for output in outputs {
            let readers = (!output.readers.is_empty()).then(|| format!("read by {}", join(&output.readers)));
            self.change(
                output.action,
                &format!("output.{}", output.name),
                readers.into_iter().chain(output.remarks.iter().map(ToString::to_string)),
                &output.details,
            );
        }
    }

    pub(super) fn change(
        &mut self,
        action: Action,
        address: &str,
        remarks: impl IntoIterator<Item = String>,
        details: &[String],
    ) {
        let (tone, word) = match action {
            _ if is_dangerous(action) && !address.starts_with("output.") => {
                (Tone::Danger, action.to_string().to_uppercase())
            }
            Action::Destroy => (Tone::Caution, "remove".into()),
            Action::Update => (Tone::Caution, action.to_string()),
            _ => (Tone::Good, action.to_string()),
        };
        let remarks: Vec<_> = remarks.into_iter().collect();
        let remarks = if remarks.is_empty() { String::new() } else { format!(" ({})", remarks.join("; ")) };
        self.labelled(4, tone, &format!("{word:<8}"), &format!("{address}{remarks}"));
        for detail in details {
            self.say(14, detail);
        }
    }
}
