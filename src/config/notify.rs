//! Who is told how a window goes, as `tforch.yaml` and a runbook both write it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::finding::Finding;
use crate::yaml::{Source, Spanned};

/// It has either `run` or `webhook_env`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Notify {
    /// A command, which gets one JSON document on stdin.
    pub run: Option<String>,
    /// The name of the environment variable that holds the URL to post to.
    pub webhook_env: Option<String>,
    /// By default, all of them.
    pub events: Option<Vec<NotifyEvent>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum NotifyEvent {
    Opened,
    Waiting,
    StepDone,
    Stopped,
    Closed,
}

serde_plain::derive_display_from_serialize!(NotifyEvent);

impl Notify {
    pub fn wants(&self, event: NotifyEvent) -> bool {
        self.events.as_ref().is_none_or(|events| events.contains(&event))
    }

    pub fn fault(entry: &Spanned<Self>, source: &Source) -> Option<Finding> {
        let is_name = |name: &str| {
            name.starts_with(|c: char| !c.is_ascii_digit())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        let (message, hint) = match (&entry.run, &entry.webhook_env) {
            (Some(_), Some(_)) => {
                ("an entry of `notify` has both `run` and `webhook_env`", "Make each an entry of its own.")
            }
            (None, None) => ("an entry of `notify` has neither `run` nor `webhook_env`", "Give it one of them."),
            (Some(command), _) if command.trim().is_empty() => {
                ("`run` is empty", "Write the command, or remove the entry.")
            }
            // It may be the URL itself, so it is not quoted.
            (_, Some(name)) if !is_name(name) => (
                "`webhook_env` is not the name of an environment variable",
                "Write a bare name, such as SLACK_WEBHOOK. The URL is a secret, and belongs in that variable.",
            ),
            _ if entry.events.as_ref().is_some_and(Vec::is_empty) => {
                ("`events` is empty, so nothing would be sent", "List some, or remove the key to get them all.")
            }
            _ => return None,
        };
        Some(source.fault(entry.line, message).hint(hint))
    }
}
