//! Whether our own apply explains everything that is now in the state.
//!
//! No state names its writer, and one apply may raise the serial by any number. So the test is on content, with the
//! serial held only to a generous bound.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value as Json, json};

use super::movement::moved;
use crate::files::is_same_number;
use crate::finding::{Finding, error, join};
use crate::graph::Stack;
use crate::journal::{StateVersion, version_of};
use crate::project::Secrets;
use crate::tf::{Action, Engine, EngineLog, OutputChange, Plan, State};

/// Engines save a remote state at most this often during an apply.
const SAVE_INTERVAL_SECONDS: u64 = 20;
const SERIAL_SLACK: u64 = 3;

pub struct AppliedPlan<'a> {
    pub stack: &'a Stack,
    pub engine: &'a Engine,
    pub plan: &'a Plan,
    pub engine_log: &'a EngineLog,
    pub before: &'a StateVersion,
    pub seconds: u64,
}

impl AppliedPlan<'_> {
    /// What is wrong with `after` as the result of this apply, if anything.
    pub fn unexplained(&self, after: &State, secrets: &Secrets) -> Option<Finding> {
        if self.before.lineage.is_some() && self.before.lineage != after.lineage {
            return moved(self.stack, self.before, &version_of(after));
        }
        let mut evidence = self.stray_objects(after, secrets);
        evidence.extend(self.stray_outputs(after));
        let (from, most) = (self.before.serial, self.most_serial_rise());
        if !(from..=from + most).contains(&after.serial) {
            let to = after.serial;
            evidence
                .push(format!("the serial went from {from} to {to}, and this apply can raise it by {most} at most"));
        }
        (!evidence.is_empty()).then(|| {
            error!(ForeignWrite, "the state of {} holds more than our apply wrote", self.stack.with_owners())
                .stack(&self.stack.id)
                .evidence(evidence)
                .hint("Our apply finished, and someone else wrote right behind it. Ask the owners what was applied.")
        })
    }

    fn most_serial_rise(&self) -> u64 {
        let saves_each = self.stack.location.local_path().is_some() && self.engine.saves_local_state_eagerly();
        let touches = if saves_each { 3 * self.plan.changes.len() + 2 * self.plan.side_steps } else { 0 };
        SERIAL_SLACK + self.seconds.div_ceil(SAVE_INTERVAL_SECONDS) + touches as u64
    }

    fn stray_objects(&self, after: &State, secrets: &Secrets) -> Vec<String> {
        // An object that the plan does not touch must be as the refresh left it. Of the others, only existence is sure.
        let mut expected: BTreeMap<&str, Option<&Json>> =
            self.plan.prior_objects.iter().map(|(key, values)| (&**key, Some(values))).collect();
        for change in self.plan.changes.iter().filter(|change| change.action != Action::Invoke) {
            match change.action {
                Action::Destroy | Action::Forget => expected.remove(&*change.key),
                Action::Move => Some(*expected.entry(&change.key).or_default()),
                _ => expected.insert(&change.key, None),
            };
        }
        let created: BTreeMap<_, _> = self.engine_log.created().map(|done| (&*done.address, done)).collect();
        let keys: BTreeSet<&str> = expected.keys().copied().chain(after.objects.keys().map(String::as_str)).collect();
        let judge = |key: &str| {
            let problem = match (expected.get(key), after.objects.get(key)) {
                (None, _) => "is there, and the plan did not leave it there".into(),
                (_, None) => "is gone, and the plan did not remove it".into(),
                (_, Some(object)) if object.tainted => "is tainted".into(),
                (Some(Some(planned)), Some(object)) => {
                    let differing = Some(object.attributes_unlike(planned)).filter(|names| !names.is_empty())?;
                    format!("differs in {}, and the plan did not touch it", join(differing))
                }
                (Some(None), Some(object)) => {
                    created.get(key).filter(|done| done.is_other_than(&object.attributes))?;
                    "is not the object that our apply created".into()
                }
            };
            Some(format!("{} {problem}", secrets.mask_address(key)))
        };
        keys.into_iter().filter_map(judge).collect()
    }

    fn stray_outputs(&self, after: &State) -> Vec<String> {
        let names: BTreeSet<&String> = self.plan.outputs.keys().chain(after.outputs.keys()).collect();
        let is_explained = |name: &String| {
            let value = after.outputs.get(name).map_or(&Json::Null, |output| &output.value);
            // Older providers may return something other than they planned, so the apply's own report comes first.
            match (self.engine_log.outputs.get(name), self.plan.outputs.get(name)) {
                (Some(reported), _) => reported == value,
                (None, Some(OutputChange { after, unknown, .. })) => fulfils(value, after, unknown),
                (None, None) => false,
            }
        };
        let strays = names.into_iter().filter(|name| !is_explained(name));
        strays.map(|name| format!("the output {name} is not as our apply left it")).collect()
    }
}

/// Providers mix up null and empty.
pub(super) fn is_empty(value: &Json) -> bool {
    value.is_null() || *value == "" || *value == json!([]) || *value == json!({})
}

/// Whether a value is one that the planned one could have become.
fn fulfils(value: &Json, planned: &Json, unknown: &Json) -> bool {
    match (value, planned) {
        _ if *unknown == true || (is_empty(value) && is_empty(planned)) => true,
        (Json::Object(fields), Json::Object(wanted)) => fields
            .keys()
            .chain(wanted.keys().filter(|name| !fields.contains_key(*name)))
            .all(|name| fulfils(&value[name], &planned[name], &unknown[name])),
        // A set is sorted by its values, so unknown ones may end up anywhere in it.
        (Json::Array(items), Json::Array(wanted)) => {
            let fits = |at: usize, item: &Json| fulfils(item, &wanted[at], &unknown[at]);
            items.len() <= wanted.len()
                && (0..wanted.len()).all(|at| items.get(at).into_iter().chain(items).any(|item| fits(at, item)))
        }
        (Json::Number(number), Json::Number(wanted)) => is_same_number(number, wanted),
        _ => value == planned,
    }
}
