//! A plan's summary: destroys and replaces first, each with what forces it.

use super::Page;
use super::page::Tone;
use super::words::aside;
use crate::checks::value_lines;
use crate::finding::{forced_by, join};
use crate::journal::{ChangeLine, OutputLine, PlanSummary, ValueChange};
use crate::tf::Action;

/// Other changes beyond this many of a kind are counted, not listed. Dangerous ones are always listed.
const MOST_LISTED: usize = 20;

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

pub fn remarks(change: &ChangeLine) -> impl Iterator<Item = String> {
    let risk = change.risk.map(|risk| risk.to_string());
    risk.into_iter().chain(forced_by(&change.forced_by)).chain(change.remarks.iter().map(ToString::to_string))
}

pub fn read_by(output: &OutputLine) -> Option<String> {
    (!output.consumers.is_empty()).then(|| format!("read by {}", join(&output.consumers)))
}

impl Page {
    /// Has `show` list the changes, each with the next of its kind, and counts those that are left out.
    pub(super) fn changes<T>(
        &mut self,
        all: &[T],
        line: fn(&T) -> &ChangeLine,
        show: impl Fn(&mut Self, &T, Option<&T>),
    ) {
        let kind = |change: &T| (line(change).action, line(change).risk.is_some());
        for group in all.chunk_by(|a, b| kind(a) == kind(b)) {
            let (action, is_risky) = kind(&group[0]);
            let most = if is_dangerous(action) || is_risky { group.len() } else { MOST_LISTED };
            group.iter().take(most).enumerate().for_each(|(at, change)| show(self, change, group.get(at + 1)));
            if group.len() > most {
                self.say(4, &format!("... and {} more to {action}", group.len() - most));
            }
        }
    }

    pub(super) fn plan(&mut self, plan: &PlanSummary) -> &mut Self {
        self.labelled(2, Tone::Strong, &format!("Plan {}:", plan.digest), &format!(" {}", tally(&plan.changes)));
        let show = |page: &mut Self, it: &ChangeLine, _: Option<&_>| {
            page.change(it.action, &it.address, remarks(it), &it.values)
        };
        self.changes(&plan.changes, |change| change, show);
        self.outputs(&plan.outputs);
        let mut variables = plan.variable_files.clone();
        variables.extend((!plan.variables.is_empty()).then(|| format!("the step ({})", join(&plan.variables))));
        let variables = if variables.is_empty() {
            "no variable files".into()
        } else {
            format!("variables from {}", join(variables))
        };
        let account = plan.identity.as_ref().map(|identity| format!(", as {identity}")).unwrap_or_default();
        let PlanSummary { folder, engine, workspace, .. } = plan;
        self.say(2, &format!("Made in {folder} with {engine}, workspace {workspace}, {variables}{account}."))
    }

    /// What a manual step asks of a person.
    pub(super) fn instruction(&mut self, text: &str) -> &mut Self {
        self.labelled(2, Tone::Caution, "To do: ", text)
    }

    /// A command that is to be approved.
    pub(super) fn command(&mut self, text: &str) -> &mut Self {
        text.lines()
            .fold(self.labelled(2, Tone::Strong, "Command:", ""), |page, line| page.verbatim(4, Tone::Plain, line))
    }

    pub(super) fn where_values_are(&mut self, plan: &PlanSummary) -> &mut Self {
        let mut values =
            plan.changes.iter().flat_map(|it| &it.values).chain(plan.outputs.iter().flat_map(|it| &it.values));
        match values.any(|change| change.values.is_none()) {
            true => self.say(2, "The values are in the checkout that made the plan. `approvals: {share_values: true}` in tforch.yaml shares those of later plans."),
            false => self,
        }
    }

    pub(super) fn outputs(&mut self, outputs: &[OutputLine]) {
        for output in outputs {
            let remarks = read_by(output).into_iter().chain(output.remarks.iter().map(ToString::to_string));
            self.change(output.action, &format!("output.{}", output.name), remarks, &output.values);
        }
    }

    pub(super) fn change(
        &mut self,
        action: Action,
        address: &str,
        remarks: impl IntoIterator<Item = String>,
        values: &[ValueChange],
    ) {
        let (tone, word) = match action {
            _ if is_dangerous(action) && !address.starts_with("output.") => {
                (Tone::Danger, action.to_string().to_uppercase())
            }
            Action::Destroy => (Tone::Caution, "remove".into()),
            Action::Update => (Tone::Caution, action.to_string()),
            _ => (Tone::Good, action.to_string()),
        };
        let values = if action == Action::Destroy { &[] } else { values };
        self.labelled(4, tone, &format!("{word:<8}"), &format!("{address}{}", aside(remarks, "; ")))
            .say_each(14, value_lines(values, matches!(action, Action::Create | Action::Invoke)));
    }
}
