//! Reading the merged text back, to see that moving text about has changed no value.

use serde_json::Value as Json;

use super::order::Origin;
use super::top_level::GENERATED_KEYS;
use crate::finding::Result;
use crate::spec::{VERSION, WindowSpec, parse_runbook};
use crate::yaml::Source;

/// A valid runbook, with its values as they are written.
pub struct Parsed {
    pub spec: WindowSpec,
    pub values: Json,
}

impl Parsed {
    pub fn of(source: &Source, text: &str) -> Result<Self> {
        Ok(Self { spec: parse_runbook(source, text)?, values: source.parse(text, VERSION)? })
    }

    /// The first thing in which it is not what the earlier and the fresh runbook should make together.
    pub fn difference(&self, old: &Self, fresh: &Self, order: &[Origin]) -> Option<String> {
        let mut keys = old.values.as_object().into_iter().flatten();
        let changed = keys.find(|(key, value)| !GENERATED_KEYS.contains(&key.as_str()) && self.values[key] != **value);
        let step = (0..order.len().max(self.spec.steps.len()))
            .find(|at| !order.get(*at).is_some_and(|origin| self.has_step(*at, *origin, old, fresh)));
        let stack = fresh.spec.stacks.iter().find(|proposed| {
            let Some(stack) = self.spec.stack(&proposed.id) else { return !self.spec.is_out_of_scope(&proposed.id) };
            let base = &fresh.values["bases"][proposed.id.as_str()];
            (proposed.baseline.is_some() && stack.baseline != proposed.baseline)
                || (!base.is_null() && self.values["bases"][proposed.id.as_str()] != *base)
        });
        (changed.map(|(key, _)| format!("`{key}`")))
            .or((self.spec.name.value != fresh.spec.name.value).then(|| "`name`".into()))
            .or((self.values["base"] != fresh.values["base"]).then(|| "`base`".into()))
            .or(step.map(|at| format!("step {}", at + 1)))
            .or(stack.map(|stack| format!("the baseline of {}", stack.id)))
    }

    fn has_step(&self, at: usize, origin: Origin, old: &Self, fresh: &Self) -> bool {
        let without = |key: &str, runbook: &Self, at: usize| {
            let mut step = runbook.values["steps"][at].as_object().cloned().unwrap_or_default();
            step.remove(key);
            step
        };
        match (origin.old, origin.fresh) {
            (Some(earlier), Some(proposed)) => {
                let flag = |runbook: &Self, at: usize, key: &str| runbook.values["steps"][at][key] == true;
                without("new", self, at) == without("new", old, earlier)
                    && flag(self, at, "new") == (flag(fresh, proposed, "new") && !flag(self, at, "destroy"))
            }
            (Some(earlier), None) => self.values["steps"][at] == old.values["steps"][earlier],
            (None, proposed) => {
                proposed.is_some_and(|proposed| without("id", self, at) == without("id", fresh, proposed))
            }
        }
    }
}
