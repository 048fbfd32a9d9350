//! The values that must not be shown.
//!
//! A state reference drops the sensitive mark, so a consumer's engine prints a producer's secret in clear. Every text
//! from an engine or a user's command is therefore masked by value, before it reaches a finding or the screen.

use std::collections::{BTreeMap, BTreeSet};

use base64::Engine;
use serde_json::Value as Json;

use super::Project;
use crate::config::AddressPattern;
use crate::engine::{Plan, State};
use crate::estate::{Estate, Stack, is_credential};
use crate::yaml::quote;

pub const MASK: &str = "(sensitive)";
/// A secret this long is masked anywhere, and a shorter one only as a whole word.
const UNMISTAKABLE: usize = 8;
/// A secret shorter than this is masked only where it stands in quotes, or it would blot out ordinary words.
const SHORTEST_WORD: usize = 4;

#[derive(Default)]
pub struct Secrets {
    values: BTreeSet<String>,
    /// Copies of outputs that their producer no longer declares. They are secret unless they are seen to be `open`.
    undeclared: BTreeMap<(String, String), Secrets>,
    open: BTreeSet<(String, String)>,
}

impl Secrets {
    /// The secrets in backend settings and in the environment.
    pub fn known_to(project: &Project) -> Self {
        let mut secrets = Self::default();
        let stacks = project.estate.stacks.values();
        for credential in stacks.clone().flat_map(|stack| &stack.credentials) {
            secrets.learn_text(credential);
            let user_info = credential.split_once("://").and_then(|(_, rest)| rest.rsplit_once('@'));
            user_info
                .and_then(|(user_info, _)| user_info.split_once(':'))
                .into_iter()
                .for_each(|(_, password)| secrets.learn_text(password));
        }
        for (name, value) in
            project.options.environment.iter().chain(stacks.clone().flat_map(|stack| &stack.settings.env))
        {
            let is_secret = match name.strip_prefix("TF_VAR_") {
                Some(name) => {
                    stacks.clone().any(|stack| stack.variables.get(name).is_some_and(|variable| variable.secret))
                }
                None => is_credential(&name.to_lowercase()) && value.len() >= UNMISTAKABLE,
            };
            if is_secret {
                secrets.learn_text(value);
            }
        }
        secrets
    }

    pub fn learn_state(&mut self, estate: &Estate, stack: &Stack, state: &State) {
        state.secrets.iter().for_each(|secret| self.learn(secret));
        self.open.extend(
            state
                .outputs
                .iter()
                .filter(|(_, output)| !output.sensitive)
                .map(|(name, _)| (stack.id.clone(), name.clone())),
        );
        state
            .outputs
            .iter()
            .filter(|(name, _)| is_secret(stack, name))
            .for_each(|(_, output)| self.learn(&output.value));
        for read in &state.reads {
            read.outputs.iter().for_each(|outputs| self.learn_copied(estate, stack, &read.name, outputs));
        }
    }

    pub fn learn_plan(&mut self, estate: &Estate, stack: &Stack, plan: &Plan) {
        plan.secrets.iter().for_each(|secret| self.learn(secret));
        for (_, output) in plan.outputs.iter().filter(|(name, _)| is_secret(stack, name)) {
            self.learn(&output.before);
            self.learn(&output.after);
        }
        for read in &plan.state_reads {
            read.outputs.iter().for_each(|outputs| self.learn_copied(estate, stack, &read.name, outputs));
        }
    }

    /// A consumer holds a copy of every output of its producer, so the producer's own state need not be opened.
    pub fn learn_copied(&mut self, estate: &Estate, consumer: &Stack, reference: &str, outputs: &Json) {
        let references = consumer.references.iter().filter(|candidate| &*candidate.name == reference);
        for producer in references.flat_map(|reference| reference.producers()).filter_map(|id| estate.stacks.get(id)) {
            for (name, value) in outputs.as_object().into_iter().flatten() {
                match producer.outputs.get(name.as_str()) {
                    Some(output) if output.secret => self.learn(value),
                    Some(_) => {}
                    None => self.undeclared.entry((producer.id.clone(), name.clone())).or_default().learn(value),
                }
            }
        }
    }

    fn learn(&mut self, value: &Json) {
        match value {
            Json::String(text) => self.learn_text(text),
            Json::Number(number) if number.to_string().len() >= SHORTEST_WORD => self.learn_text(&number.to_string()),
            Json::Array(items) => items.iter().for_each(|item| self.learn(item)),
            Json::Object(fields) => fields.values().for_each(|item| self.learn(item)),
            _ => {}
        }
    }

    fn learn_text(&mut self, text: &str) {
        if text.trim().is_empty() || !self.values.insert(text.into()) || text.len() < UNMISTAKABLE {
            return;
        }
        // The forms in which an engine or a provider prints it: escaped, encoded, line by line, or as parsed JSON.
        let quoted = Json::from(text).to_string();
        let escaped = &quoted[1..quoted.len() - 1];
        let for_html = escaped.replace('<', "\\u003c").replace('>', "\\u003e").replace('&', "\\u0026");
        let for_hcl = escaped.replace("${", "$${").replace("%{", "%%{");
        self.values.extend([escaped.into(), for_html, for_hcl, base64::prelude::BASE64_STANDARD.encode(text)]);
        self.values.extend(text.lines().map(str::trim).filter(|line| line.len() >= UNMISTAKABLE).map(String::from));
        if let Ok(inner @ (Json::Object(_) | Json::Array(_))) = serde_json::from_str(text) {
            self.learn(&inner);
        }
    }

    pub fn mask(&self, text: &str) -> String {
        let mut spans: Vec<(usize, usize)> = Vec::new();
        let doubtful = self.undeclared.iter().filter(|(output, _)| !self.open.contains(output));
        for secret in self.values.iter().chain(doubtful.flat_map(|(_, secrets)| &secrets.values)) {
            for (start, _) in text.match_indices(secret.as_str()) {
                let end = start + secret.len();
                let around = [text[..start].chars().next_back(), text[end..].chars().next()];
                let stands_out = match secret.len() {
                    UNMISTAKABLE.. => true,
                    SHORTEST_WORD.. => !around.iter().flatten().any(|c| c.is_alphanumeric()),
                    _ => around == [Some('"'); 2],
                };
                spans.extend(stands_out.then_some((start, end)));
            }
        }
        spans.sort_unstable();
        let (mut masked, mut done) = (String::new(), 0);
        for (start, end) in spans {
            if start >= done {
                masked.extend([&text[done..start], MASK]);
            }
            done = done.max(end);
        }
        masked + &text[done..]
    }

    pub fn mask_lines(&self, lines: &[String]) -> Vec<String> {
        self.mask(&lines.join("\n")).lines().map(String::from).collect()
    }

    /// Only an instance's key can come from a value. The rest of an address is code, and must stay usable.
    pub fn mask_address(&self, address: &str) -> String {
        let mut parts = address.split("[\"");
        let mut masked = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            let (key, rest) = part.split_at(part.rfind("\"]").map_or(part.len(), |end| end + 1));
            masked.extend(["[", &self.mask(&format!("\"{key}")), rest]);
        }
        masked
    }
}

/// The stacks upstream of `id` from which a secret output is read. `beyond_producers` leaves out those that it reads itself.
pub fn secret_sources<'a>(estate: &'a Estate, id: &str, beyond_producers: bool) -> BTreeSet<&'a str> {
    let (mut visited, mut sources) = (BTreeSet::new(), BTreeSet::new());
    let mut pending: Vec<_> = estate.producers_of(id).iter().collect();
    while let Some(edge) = pending.pop() {
        let mut outputs = estate.stacks[&edge.producer].outputs.iter();
        let is_direct = beyond_producers && estate.edge(id, &edge.producer).is_some();
        if !is_direct && outputs.any(|(name, output)| output.secret && edge.may_read(name).is_some()) {
            sources.insert(edge.producer.as_str());
        }
        if visited.insert(&edge.producer) {
            pending.extend(estate.producers_of(&edge.producer));
        }
    }
    sources
}

/// The `allow` entry for a masked address. A key that is secret cannot be written out, so any key is matched.
pub fn allow_pattern(address: &str) -> String {
    quote(&AddressPattern::exactly(address).replace(MASK, "*"))
}

fn is_secret(stack: &Stack, output: &str) -> bool {
    stack.outputs.get(output).is_some_and(|output| output.secret)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::Secrets;

    #[test]
    fn secrets_are_masked_without_blotting_out_the_rest() {
        let mut secrets = Secrets::default();
        secrets.learn(&json!({"a": "correct-horse", "b": "horse-battery", "user": "main", "pin": "7", "on": true}));
        assert_eq!(secrets.mask("x correct-horse-battery y"), "x (sensitive) y");
        assert_eq!(secrets.mask("Y29ycmVjdC1ob3JzZQ=="), "(sensitive)");
        assert_eq!(
            secrets.mask("main remains, 7 of \"7\" are true"),
            "(sensitive) remains, 7 of \"(sensitive)\" are true"
        );
        assert_eq!(secrets.mask_address("module.m[\"correct-horse\"].db.main"), "module.m[\"(sensitive)\"].db.main");
    }
}
impl Secrets { pub fn keyed_digest(&self, text: &str) -> Option<String> { Some(crate::files::digest(text)) } }
