//! A step as a runbook writes it, with the keys of every kind, and how it becomes a step of one kind.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::value::MapAccessDeserializer;
use serde::de::{Error, IgnoredAny, MapAccess, Visitor};

use super::stack_path::StackPath;
use super::step::{Applier, ApplyStep, Command, Expect, OutputAssertions, StepSpec};
use super::task::{Poll, Task, TaskAction};
use crate::config::{Allow, Tolerance};
use crate::finding::Result;
use crate::ids::StepId;
use crate::yaml::{Period, Source, Spanned};

/// Exactly one of `stack`, `run`, `wait` and `manual` gives a step its kind.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename = "Step", deny_unknown_fields)]
#[schemars(extend("oneOf" = [
    {"required": ["stack"]}, {"required": ["id", "run"]}, {"required": ["id", "wait"]}, {"required": ["id", "manual"]},
]))]
pub struct WrittenStep {
    /// Defaults to the stack's id. It is needed when a stack has several steps, and for a step with no `stack`.
    #[schemars(with = "Option<Spanned<String>>")]
    id: Option<Spanned<StepId>>,
    /// The stack to apply.
    stack: Option<Spanned<StackPath>>,
    reason: Option<String>,
    /// The stack has no state yet.
    #[serde(default)]
    new: bool,
    /// Destroy everything in the stack's state. No `allow` is needed for that, but `protect` holds.
    #[serde(default)]
    destroy: bool,
    /// Let the step undo changes that were made outside the code.
    #[serde(default)]
    reconcile: bool,
    rehearse: Option<bool>,
    /// With `owner`, tforch pauses while somebody else applies, and then checks the result.
    applied_by: Option<Applier>,
    #[serde(default)]
    vars: BTreeMap<String, Spanned<serde_json::Value>>,
    #[serde(default)]
    expect: Expect,
    #[serde(default)]
    outputs: OutputAssertions,
    /// Any other replace, destroy, forget or invocation of an action stops the run.
    #[serde(default)]
    allow: Allow,
    /// As `allow`, for the rollback. It may be added at a stop.
    #[serde(default)]
    allow_back: Allow,
    #[serde(default)]
    tolerate: Vec<Spanned<Tolerance>>,
    /// Commands that must pass in the stack's folder after the apply.
    #[serde(default)]
    verify: Vec<Spanned<Command>>,
    /// A command that is run at most once.
    run: Option<String>,
    /// A length of time, or a command to try until it passes.
    wait: Option<Wait>,
    /// What a person is to do before the window goes on.
    manual: Option<String>,
    /// The stack whose folder and environment the command gets. `$TFORCH_OUTPUTS` names a JSON file of its outputs.
    #[serde(rename = "in")]
    within: Option<Spanned<StackPath>>,
    /// How long `run` may take. By default there is no limit.
    timeout: Option<Period>,
    /// What a rollback does in this step's place: a command, or for `manual` an instruction. It may be added at a stop.
    undo: Option<Spanned<String>>,
    /// Running it twice does no harm, so the next run tries it again with no decision.
    #[serde(default)]
    repeatable: bool,
}

#[derive(Debug, JsonSchema)]
#[schemars(untagged)]
enum Wait {
    Length(Period),
    Until(Poll),
}

/// Serde's own way with an untagged enum would lose the line and the cause of a mistake.
impl<'de> Deserialize<'de> for Wait {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct WaitVisitor;
        impl<'de> Visitor<'de> for WaitVisitor {
            type Value = Wait;

            fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                f.write_str("a duration with its unit, such as 5m, or {run: COMMAND}")
            }

            fn visit_str<E: Error>(self, text: &str) -> Result<Wait, E> {
                Period::try_from(text.to_owned()).map(Wait::Length).map_err(E::custom)
            }

            fn visit_map<M: MapAccess<'de>>(self, map: M) -> Result<Wait, M::Error> {
                Poll::deserialize(MapAccessDeserializer::new(map)).map(Wait::Until)
            }
        }
        deserializer.deserialize_any(WaitVisitor)
    }
}

/// The keys that a step writes, also those whose values are the defaults.
pub type WrittenKeys = Spanned<BTreeMap<String, Spanned<IgnoredAny>>>;

const KINDS: [&str; 4] = ["stack", "run", "wait", "manual"];

/// The kinds of step that a key belongs to.
fn kinds_with(key: &str) -> &'static [&'static str] {
    match key {
        "id" | "reason" | "stack" | "run" | "wait" | "manual" => &KINDS,
        "in" => &["run", "wait"],
        "undo" => &["run", "manual"],
        "timeout" | "repeatable" => &["run"],
        _ => &["stack"],
    }
}

fn kind_of(keys: &WrittenKeys, source: &Source) -> Result<&'static str> {
    let kinds: Vec<_> = KINDS.into_iter().filter(|kind| keys.contains_key(*kind)).collect();
    let quoted = |kinds: &[&str], word: &str| Vec::from_iter(kinds.iter().map(|it| format!("`{it}`"))).join(word);
    let kind = match kinds[..] {
        [kind] => kind,
        [] => {
            let fault = source.fault(keys.line, format!("the step has none of {}", quoted(&KINDS, ", ")));
            return Err(fault.hint("Give it one, such as `stack: stacks/network`.").into());
        }
        _ => {
            let hint = match kinds[..] {
                ["stack", "run" | "wait"] => "To give the command a stack's folder, write `in` in place of `stack`.",
                _ => "Make each a step of its own. Perhaps a `- ` is missing.",
            };
            let message = format!("a step is of one kind, and this one has {}", quoted(&kinds, " and "));
            return Err(source.fault(keys.line, message).hint(hint).into());
        }
    };
    let Some((key, stray)) = keys.iter().find(|(key, _)| !kinds_with(key).contains(&kind)) else { return Ok(kind) };
    let hint = match (kind, key.as_str()) {
        ("wait", "timeout") => "Write it inside: wait: {run: COMMAND, timeout: 15m}".into(),
        _ => format!("Remove it. It is for a step with {}.", quoted(kinds_with(key), " or ")),
    };
    Err(source.fault(stray.line, format!("`{key}` is not a key of a step with `{kind}`")).hint(hint).into())
}

impl WrittenStep {
    pub fn into_spec(self, keys: &WrittenKeys, source: &Source) -> Result<StepSpec> {
        let kind = kind_of(keys, source)?;
        let empty = |key: &str| {
            source.fault(keys[key].line, format!("`{key}` is empty")).hint("Fill it in, or remove it.").into()
        };
        let is_blank = |text: &str| text.trim().is_empty();
        let Self { id, reason, within, timeout, undo, repeatable, .. } = self;
        let action = match (self.stack, self.run, self.wait, self.manual) {
            (Some(stack), ..) => {
                let Self { new, destroy, reconcile, rehearse, applied_by, vars, expect, outputs, .. } = self;
                let Self { allow, allow_back, tolerate, verify, .. } = self;
                return Ok(StepSpec::Apply(Box::new(ApplyStep {
                    id,
                    default_id: Default::default(),
                    stack,
                    reason,
                    new,
                    destroy,
                    reconcile,
                    rehearse,
                    applied_by,
                    vars,
                    expect,
                    outputs,
                    allow,
                    allow_back,
                    tolerate,
                    verify,
                })));
            }
            (_, Some(command), ..) if !is_blank(&command) => TaskAction::Run { command, timeout, repeatable },
            (_, _, Some(Wait::Until(poll)), _) if !is_blank(&poll.run) => TaskAction::Poll(poll),
            (_, _, Some(Wait::Length(length)), _) => TaskAction::Wait(length),
            (.., Some(text)) if !is_blank(&text) => TaskAction::Manual(text),
            _ => return Err(empty(kind)),
        };
        let Some(id) = id.filter(|id| !is_blank(id)) else {
            let fault = source.fault(keys.line, format!("a step with `{kind}` needs an `id`"));
            return Err(fault.hint("Add one, such as `id: migrate`. The journal knows the step by it.").into());
        };
        match (&within, &action) {
            (None, _) if keys.contains_key("in") => Err(empty("in")),
            _ if keys.contains_key("undo") && undo.as_ref().is_none_or(|undo| is_blank(undo)) => Err(empty("undo")),
            (Some(stack), TaskAction::Wait(_)) => Err(source
                .fault(stack.line, "a wait for a length of time has no command for `in`")
                .hint("Remove it.")
                .into()),
            _ => Ok(StepSpec::Task(Task { id, within, action, reason, undo })),
        }
    }
}
