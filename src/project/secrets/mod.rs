//! The values that must not be shown.
//!
//! A state reference drops the sensitive mark, so a consumer's engine prints a producer's secret in clear. Every text
//! from an engine or a user's command is therefore masked by value, before it reaches a finding or the screen.

mod readings;

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use camino::Utf8PathBuf;
use percent_encoding::percent_decode_str;
use readings::{Reading, base64_words};
use serde_json::Value as Json;

use super::root::{Options, Project};
use crate::config::Notify;
use crate::files::{self, DigestKey, TforchDir};
use crate::finding::Code;
use crate::graph::{Stack, StackGraph, is_credential, looks_generated, secrets_in_urls};
use crate::ids::StackId;
use crate::tf::{Plan, State};
use crate::yaml::Spanned;

pub const MASK: &str = "(sensitive)";
/// A secret this long is masked anywhere, and a shorter one only as a whole word.
const UNMISTAKABLE: usize = 8;
/// A secret shorter than this is masked only where it stands in quotes, or it would blot out ordinary words.
const SHORTEST_WORD: usize = 4;
/// A secret with this many letters and digits is masked whatever stands between them.
const UNMISTAKABLE_LETTERS: usize = 12;
/// What `base64gzip` gives starts so.
const GZIP_IN_BASE64: &str = "H4sIA";
/// The characters by which a secret is known once it is wrapped, indented, split or in another case, and how many it needs.
const REDUCTIONS: [(Kept, usize); 2] =
    [(|c| !c.is_whitespace(), UNMISTAKABLE), (char::is_alphanumeric, UNMISTAKABLE_LETTERS)];

type Kept = fn(char) -> bool;

#[derive(Default)]
pub struct Secrets {
    values: BTreeSet<String>,
    /// The values under each of the reductions.
    reduced: [BTreeSet<String>; 2],
    /// Where `.tforch` is.
    home: Option<Utf8PathBuf>,
    key: OnceCell<Option<DigestKey>>,
    /// Copies of outputs that their producer no longer declares. They are secret unless they are seen to be `open`.
    undeclared: BTreeMap<(StackId, String), Secrets>,
    open: BTreeSet<(StackId, String)>,
}

impl Secrets {
    /// The secrets in the code, in variable files, in the settings and in the environment.
    pub fn known_to(project: &Project) -> Self {
        Self::known_in(project, &project.graph)
    }

    /// The same for a scan with other settings, which may have read further variable files.
    pub fn known_in(project: &Project, graph: &StackGraph) -> Self {
        let mut secrets = Self { home: Some(project.home.clone()), ..Self::default() };
        let stacks = graph.stacks.values();
        for secret in stacks.clone().flat_map(|stack| &stack.secrets) {
            // A small number is a port or a count, also within a sensitive object.
            if secret.len() >= SHORTEST_WORD || secret.parse::<f64>().is_err() {
                secrets.learn_text(secret);
            }
        }
        secrets.learn_broken_files(project);
        for credential in stacks.clone().flat_map(|stack| &stack.credentials) {
            secrets.learn_credential(credential);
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
            match is_secret {
                true if name.starts_with("TF_VAR_") => secrets.learn_text(value),
                true => secrets.learn_credential(value),
                false => {}
            }
        }
        secrets.with_webhooks(&project.config.notify, &project.options)
    }

    /// The URL of a webhook is all that it takes to post there.
    pub fn with_webhooks(mut self, entries: &[Spanned<Notify>], options: &Options) -> Self {
        for url in entries.iter().filter_map(|entry| options.environment.get(entry.webhook_env.as_ref()?)) {
            let path = url.trim().splitn(4, '/').nth(3).filter(|path| path.len() >= UNMISTAKABLE);
            path.into_iter().chain([url.trim()]).for_each(|part| self.learn_text(part));
        }
        self
    }

    /// With the part that counts in `USER:PASSWORD`, `Bearer TOKEN`, a URL or a connection string.
    fn learn_credential(&mut self, text: &str) {
        self.learn_text(text);
        secrets_in_urls(text).into_iter().for_each(|at| self.learn_text(&text[at]));
        let is_simple = !text.contains("://") && !text.contains(['=', '\n', '{']);
        let in_pair = text.split_once(':').filter(|_| is_simple).map(|(_, password)| password);
        let in_header = text.split_once(' ').filter(|(_, token)| !token.contains([' ', '\n']) && !text.contains("://"));
        let in_header = in_header.filter(|(scheme, _)| !scheme.contains('=')).map(|(_, token)| token);
        let in_fields = text.split([' ', ';']).find_map(|field| field.strip_prefix("password="));
        [in_pair, in_header, in_fields].into_iter().flatten().for_each(|part| self.learn_text(part.trim_matches('\'')));
    }

    /// An engine quotes the line of a variable file that it cannot parse, and the scan has no values from such a file.
    fn learn_broken_files(&mut self, project: &Project) {
        let broken = project.graph.findings.iter().filter(|finding| finding.code == Code::ParseError);
        for file in broken.filter_map(|finding| finding.file.as_deref()) {
            let loads = |stack: &&Stack| {
                stack.var_files.iter().any(|it| **it == *file)
                    || stack.settings.backend_files.iter().any(|it| it == file)
            };
            let stacks: Vec<_> = project.graph.stacks.values().filter(loads).collect();
            let Some(text) = stacks.first().and_then(|_| files::read_text(project.root.join(file)).ok()) else {
                continue;
            };
            let bare =
                |text: &'_ str| text.trim_matches(|c: char| c.is_whitespace() || "\"',{}".contains(c)).to_owned();
            for (name, value) in text.lines().filter_map(|line| line.split_once(['=', ':'])) {
                let name = bare(name);
                let is_secret = |stack: &&Stack| stack.variables.get(name.as_str()).is_some_and(|it| it.secret);
                if is_credential(&name) || stacks.iter().any(is_secret) {
                    self.learn_text(&bare(value));
                }
            }
        }
    }

    /// The values that a step gives to the stack's secret variables.
    pub fn learn_variables(&mut self, stack: &Stack, values: &BTreeMap<&str, &Json>) {
        let secret = values.iter().filter(|(name, _)| stack.variables.get(**name).is_some_and(|it| it.secret));
        secret.for_each(|(_, value)| self.learn(value));
    }

    /// A digest of a secret that is safe to show, and that only this checkout can make again.
    pub fn keyed_digest(&self, text: &str) -> Option<String> {
        let open = || DigestKey::of(&TforchDir::create(self.home.as_ref()?).ok()?).ok();
        Some(self.key.get_or_init(open).as_ref()?.digest(text))
    }

    pub fn learn_state(&mut self, graph: &StackGraph, stack: &Stack, state: &State) {
        state.secrets.iter().for_each(|secret| self.learn(secret));
        let open = state.outputs.iter().filter(|(_, output)| !output.sensitive);
        self.open.extend(open.map(|(name, _)| (stack.id.clone(), name.clone())));
        for (_, output) in state.outputs.iter().filter(|(name, _)| is_secret(stack, name)) {
            self.learn(&output.value);
        }
        for read in &state.reads {
            read.outputs.iter().for_each(|outputs| self.learn_copied(graph, stack, &read.name, outputs));
        }
    }

    pub fn learn_plan(&mut self, graph: &StackGraph, stack: &Stack, plan: &Plan) {
        plan.secrets.iter().for_each(|secret| self.learn(secret));
        for (_, output) in plan.outputs.iter().filter(|(name, _)| is_secret(stack, name)) {
            self.learn(&output.before);
            self.learn(&output.after);
        }
        for read in &plan.state_reads {
            read.outputs.iter().for_each(|outputs| self.learn_copied(graph, stack, &read.name, outputs));
        }
    }

    /// A consumer holds a copy of every output of its producer, so the producer's own state need not be opened.
    pub fn learn_copied(&mut self, graph: &StackGraph, consumer: &Stack, reference: &str, outputs: &Json) {
        let references = consumer.references.iter().filter(|candidate| &*candidate.name == reference);
        for producer in references.flat_map(|reference| reference.producers()).filter_map(|id| graph.stacks.get(id)) {
            for (name, value) in outputs.as_object().into_iter().flatten() {
                match producer.outputs.get(name.as_str()) {
                    Some(output) if output.secret => self.learn(value),
                    Some(_) => {}
                    None => self.undeclared.entry((producer.id.clone(), name.clone())).or_default().learn(value),
                }
            }
        }
    }

    pub fn learn(&mut self, value: &Json) {
        match value {
            Json::String(text) => self.learn_text(text),
            Json::Number(number) if number.to_string().len() >= SHORTEST_WORD => self.learn_text(&number.to_string()),
            Json::Array(items) => items.iter().for_each(|item| self.learn(item)),
            Json::Object(fields) => {
                // Most keys are names, such as `password`, which must stay readable in an address.
                fields.keys().filter(|key| looks_generated(key)).for_each(|key| self.learn_text(key));
                fields.values().for_each(|item| self.learn(item));
            }
            _ => {}
        }
    }

    fn learn_text(&mut self, text: &str) {
        if text.trim().is_empty() || !self.values.insert(text.into()) || text.len() < SHORTEST_WORD {
            return;
        }
        if text.len() < UNMISTAKABLE {
            // A plain word in another case is most likely just that word.
            if !text.chars().all(char::is_alphabetic) {
                self.values.extend([text.to_uppercase(), text.to_lowercase()]);
            }
            return;
        }
        for ((kept, shortest), known) in REDUCTIONS.iter().zip(&mut self.reduced) {
            let reduced: String = text.chars().filter(|c| kept(*c)).flat_map(char::to_lowercase).collect();
            known.extend((reduced.len() >= *shortest).then_some(reduced));
        }
        self.values.insert(text.chars().rev().collect());
        // Code may take a secret apart: into lines, as JSON, or as a URL.
        let lines = text.lines().map(str::trim).filter(|line| line.len() >= UNMISTAKABLE);
        lines.chain(secrets_in_urls(text).into_iter().map(|at| &text[at])).for_each(|part| self.learn_text(part));
        if let Ok(inner @ (Json::Object(_) | Json::Array(_))) = serde_json::from_str(text) {
            self.learn(&inner);
        }
        // It may also decode one that is stored in an encoded form.
        let decoded = [readings::from_base64(text), percent_decode_str(text).decode_utf8().ok().map(String::from)];
        decoded.iter().flatten().filter(|it| it.len() >= UNMISTAKABLE).for_each(|it| self.learn_text(it));
    }

    /// Where in the original text this reading of it shows a secret.
    fn find(&self, reading: &Reading, reduced: &[Reading; 2], spans: &mut Vec<Range<usize>>) {
        let text = &reading.text;
        for secret in &self.values {
            for (start, _) in text.match_indices(secret.as_str()) {
                let end = start + secret.len();
                let around = [text[..start].chars().next_back(), text[end..].chars().next()];
                let stands_out = match secret.len() {
                    UNMISTAKABLE.. => true,
                    SHORTEST_WORD.. => !around.iter().flatten().any(|c| c.is_alphanumeric()),
                    _ => around == [Some('"'); 2] && reading.is_verbatim(start..end),
                };
                spans.extend(stands_out.then(|| reading.origin(start..end)));
            }
        }
        for (reading, secrets) in reduced.iter().zip(&self.reduced) {
            let found = secrets.iter().flat_map(|secret| reading.text.match_indices(secret.as_str()));
            spans.extend(found.map(|(start, secret)| reading.origin(start..start + secret.len())));
        }
    }

    pub fn mask(&self, text: &str) -> String {
        // A module that another module calls has a source that the scan never saw.
        let mut spans = secrets_in_urls(text);
        let doubtful = self.undeclared.iter().filter(|(output, _)| !self.open.contains(output));
        let mut known: Vec<_> = doubtful.map(|(_, secrets)| secrets).chain([self]).collect();
        known.retain(|secrets| !secrets.values.is_empty());
        if !known.is_empty() {
            for reading in Reading::all_of(text) {
                let reduced = REDUCTIONS.map(|(kept, _)| reading.reduced(kept));
                known.iter().for_each(|secrets| secrets.find(&reading, &reduced, &mut spans));
            }
            // Nobody can read it as it stands, so it is masked unopened.
            spans.extend(base64_words(text).into_iter().filter(|word| text[word.clone()].starts_with(GZIP_IN_BASE64)));
        }
        spans.sort_unstable_by_key(|span| span.start);
        let (mut masked, mut done) = (String::new(), 0);
        for Range { start, end } in spans {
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
pub fn secret_sources<'a>(graph: &'a StackGraph, id: &StackId, beyond_producers: bool) -> BTreeSet<&'a StackId> {
    let (mut visited, mut sources) = (BTreeSet::new(), BTreeSet::new());
    let mut pending: Vec<_> = graph.producers_of(id).iter().collect();
    while let Some(edge) = pending.pop() {
        let mut outputs = graph.stacks[&edge.producer].outputs.iter();
        let is_direct = beyond_producers && graph.edge(id, &edge.producer).is_some();
        if !is_direct && outputs.any(|(name, output)| output.secret && edge.may_read(name).is_some()) {
            sources.insert(&edge.producer);
        }
        if visited.insert(&edge.producer) {
            pending.extend(graph.producers_of(&edge.producer));
        }
    }
    sources
}

fn is_secret(stack: &Stack, output: &str) -> bool {
    stack.outputs.get(output).is_some_and(|output| output.secret)
}

#[cfg(test)]
mod tests {
    use base64::prelude::{BASE64_STANDARD, Engine};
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

    #[test]
    fn a_secret_is_masked_in_any_encoding() {
        let mut secrets = Secrets::default();
        secrets.learn(&json!(["p\"w <é> ${x}&'1", "first line of a key\nsecond line of it", "k9&x"]));
        let base64 = |text: &str| BASE64_STANDARD.encode(text);
        let forms = [
            r#"p\"w \u003cé\u003e ${x}\u0026'1"#.into(),
            r#"p\\\"w \\u003cé\\u003e $${x}\\u0026'1"#.into(),
            "p%22w+%3C%C3%A9%3E+%24%7Bx%7D%26%271".into(),
            "p%255C%2522w%2520%253C%25C3%25A9%253E%2520%2524%257Bx%257D%2526%25271".into(),
            "P\"W <É>\n    ${X}&''1".into(),
            base64("me:p\"w <é> ${x}&'1"),
            base64(&base64(r#"{"a":"p\"w \u003cé\u003e ${x}\u0026'1"}"#)),
            "SECOND-LINE-OF-IT".into(),
            "K9%26X".into(),
            "H4sIAAAAAAAA/0rLzwcEAAD//yFlc4wDAAAA".to_owned(),
        ];
        for form in forms {
            assert_eq!(secrets.mask(&format!("a = <{form}> b")), "a = <(sensitive)> b", "{form}");
        }
        let innocent =
            format!("100% of \\u00e9 \\ud800 \\ é+%ff {} https://git@host/a?ref=v1", base64("second to none"));
        assert_eq!(secrets.mask(&innocent), innocent);
    }

    proptest::proptest! {
        #[test]
        fn any_text_can_be_masked(text in r#"([é😀a-fuUxn0-9\\%+=/'$ {"@?&:]|://|token=|correct-horse){0,40}"#) {
            let mut secrets = Secrets::default();
            secrets.learn(&json!(["correct-horse", "é😀é", "a"]));
            proptest::prop_assert!(!secrets.mask(&text).contains("correct-horse"));
        }
    }
}
