//! What a notification says: a JSON document, and for a chat the same in words.

use std::collections::BTreeSet;

use serde_json::{Value as Json, json};

use crate::config::NotifyEvent;
use crate::finding::{join, without_escapes};
use crate::ids::StepId;
use crate::window::handle::Window;
use crate::window::status::{Status, WindowStatus};

const VERSION: u32 = 1;
/// Slack cuts a longer message, and the commands come last.
const LONGEST_FINDING: usize = 300;
const MOST_FINDINGS: usize = 5;

pub struct Message {
    pub event: NotifyEvent,
    document: Json,
    text: String,
}

impl Message {
    pub fn of(event: NotifyEvent, window: &Window, step: Option<&StepId>, status: WindowStatus) -> Self {
        let row = status.steps.iter().find(|row| Some(&row.id) == step);
        let stack = row.and_then(|row| row.stack.as_ref().or_else(|| row.task.as_ref()?.within.as_ref()));
        let is_whole = step.is_none() || status.waiting.as_ref().is_some_and(|it| it.whole_window);
        let is_concerned =
            |id| is_whole || stack == Some(id) || status.findings.iter().any(|it| it.stack.as_ref() == Some(id));
        let owner = window.spec.notes.iter().filter(|(label, _)| *label == "owner").map(|(_, owner)| owner);
        let owners = status.states.iter().filter(|state| is_concerned(&state.stack)).flat_map(|state| &state.owners);
        let owners: BTreeSet<_> = owners.chain(owner).collect();
        let manual = status.waiting.as_ref().and_then(|waiting| waiting.manual.as_ref());
        let document = json!({
            "version": VERSION,
            "event": event,
            "window": status.name,
            "status": status.status,
            "going_back": status.is_rolling_back,
            "needs_decision": status.needs_decision,
            "step": step,
            "stack": stack,
            "manual": manual,
            "owners": owners,
            "findings": status.findings,
            "next": status.next,
        });
        let mut lines = vec![format!("tforch: the window {} {}.", status.name, headline(event, step, &status))];
        lines.extend(manual.cloned());
        let findings = status.findings.iter().take(MOST_FINDINGS);
        lines.extend(
            findings.map(|it| format!("{}: {}", it.code, String::from_iter(it.message.chars().take(LONGEST_FINDING)))),
        );
        if matches!(event, NotifyEvent::Waiting | NotifyEvent::Stopped) {
            lines.extend((!owners.is_empty()).then(|| format!("Owners: {}", join(&owners))));
            lines.extend(status.next.iter().map(|next| format!("{}: {}", next.purpose, next.command)));
        }
        Self { event, document, text: without_escapes(&lines.join("\n")) }
    }

    pub fn for_command(&self) -> String {
        format!("{}\n", self.document)
    }

    /// Slack reads `<!channel>` and `<url|words>` in any text, and `*`, `_` and backticks unless `mrkdwn` is off.
    pub fn for_webhook(&self) -> String {
        let mut document = self.document.clone();
        document["text"] = self.text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").into();
        document["mrkdwn"] = false.into();
        document.to_string()
    }
}

fn headline(event: NotifyEvent, step: Option<&StepId>, status: &WindowStatus) -> String {
    let (step, way) = (step.map_or("", |id| id), if status.is_rolling_back { " of its rollback" } else { "" });
    match (event, &status.waiting) {
        (NotifyEvent::Opened, _) => "has opened".into(),
        (NotifyEvent::StepDone, _) => format!("has finished the step {step}{way}"),
        (NotifyEvent::Waiting, None) => format!("waits for the owner of {step} to apply it"),
        (NotifyEvent::Waiting, Some(it)) if it.whole_window => "waits for approval".into(),
        (NotifyEvent::Waiting, Some(it)) if it.manual.is_some() => {
            format!("waits for a person at the step {step}{way}")
        }
        (NotifyEvent::Waiting, _) => format!("waits for approval of the step {step}{way}"),
        (NotifyEvent::Stopped, _) => {
            let at = if step.is_empty() { String::new() } else { format!(" at the step {step}{way}") };
            match (status.has_applied || status.is_rolling_back, status.needs_decision) {
                (false, _) => format!("was refused{at}, and has applied nothing"),
                (_, true) => format!("has stopped{at}, and needs a decision"),
                _ => format!("has stopped{at}"),
            }
        }
        (NotifyEvent::Closed, _) if status.status == Status::Complete => "is complete".into(),
        (NotifyEvent::Closed, _) if status.status == Status::RolledBack => "is rolled back".into(),
        (NotifyEvent::Closed, _) => "was abandoned".into(),
    }
}
