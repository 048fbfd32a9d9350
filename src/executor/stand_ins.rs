//! Made-up values for outputs that do not exist yet, in shapes that a unit's configuration can be evaluated with.
//!
//! They let Terragrunt prepare a folder or render a rehearsal's inputs. No plan that can be applied is ever given one.

use std::collections::{BTreeMap, BTreeSet};

use camino::Utf8Path;
use serde_json::{Value as Json, json};

use crate::graph::{Kind, Stack, StackGraph};
use crate::tf::{Outputs, published};

pub const TEXT: &str = "tforch-stand-in";
/// What a value is taken for where nothing tells, in the order in which they are tried.
pub const GUESSES: [Kind; 3] = [Kind::Scalar, Kind::Sequence, Kind::Mapping];
/// Enough for the zones of a region, which lists are most often indexed by.
const ELEMENTS: usize = 3;

pub struct StandIns {
    /// The configuration of the unit and of all that it depends on.
    text: String,
    /// For each output that any of them reads, its value if the code settles that, or its mock, or else the kind that its producer's code shows.
    outputs: BTreeMap<String, (Option<Json>, Option<Kind>)>,
    own_length: usize,
}

impl StandIns {
    pub fn of(graph: &StackGraph, root: &Utf8Path, stack: &Stack) -> Self {
        let mut all = Self { text: String::new(), outputs: BTreeMap::new(), own_length: 0 };
        let (mut pending, mut seen) = (vec![stack], BTreeSet::new());
        while let Some(next) = pending.pop() {
            let files = next.unit.iter().flat_map(|unit| &unit.config_files);
            all.text.extend(files.filter_map(|file| crate::files::read_text(root.join(&**file)).ok()));
            all.own_length = if next.id == stack.id { all.text.len() } else { all.own_length };
            for (reference, dependency) in next.references.iter().filter_map(|it| Some((it, it.dependency.as_ref()?))) {
                let producers = Vec::from_iter(reference.producers().iter().filter_map(|id| graph.stacks.get(id)));
                for name in reference.reads.iter().map(|read| &read.output) {
                    let mock = dependency.mocks.as_map().and_then(|mocks| mocks.get(name)?.to_json());
                    let kind = producers.iter().find_map(|producer| producer.outputs.get(name)?.kind);
                    let known =
                        producers.iter().find_map(|producer| producer.outputs.get(name)?.known.as_ref()?.to_json());
                    all.outputs.entry(name.to_string()).or_insert((known.or(mock), kind));
                }
                pending.extend(producers.into_iter().filter(|it| it.id != stack.id && seen.insert(&it.id)));
            }
        }
        all
    }

    /// Whether the unit's own configuration has this word.
    pub fn mentions(&self, word: &str) -> bool {
        self.text[..self.own_length].contains(word)
    }

    /// Each has some output, since Terragrunt refuses a dependency that has none.
    pub fn attempts(&self) -> Vec<Outputs> {
        let values = |guess| {
            let named = self.outputs.keys().map(|name| (name.clone(), self.value(name, guess)));
            Vec::from_iter(named.chain([(TEXT.replace('-', "_"), TEXT.into())]))
        };
        let mut attempts = Vec::from(GUESSES.map(values));
        attempts.dedup();
        let outputs =
            |values: Vec<(String, Json)>| values.into_iter().map(|(name, it)| (name, published(it, false))).collect();
        attempts.into_iter().map(outputs).collect()
    }

    /// A value that has every part which the configuration selects from the output.
    pub fn value(&self, name: &str, guess: Kind) -> Json {
        let (mock, kind) = self.outputs.get(name).cloned().unwrap_or_default();
        let mut value = mock.unwrap_or_default();
        // What a function needs comes first, since any other use takes that too.
        for (before, after) in mentions(&self.text, name) {
            needed_by(before, after).into_iter().for_each(|leaf| select(&mut value, after, &leaf));
        }
        for (_, after) in mentions(&self.text, name).filter(|(_, after)| after.starts_with(['.', '['])) {
            select(&mut value, after, &sample(guess));
        }
        if value.is_null() { sample(kind.unwrap_or(guess)) } else { value }
    }

    /// Whether the unit only ever assigns the output, or a part of it, and computes nothing from it.
    pub fn is_only_assigned(&self, name: &str) -> bool {
        let is_assigned = |(before, after): (&str, &str)| {
            let rest = past_selections(after).trim_start_matches([' ', '\t']);
            before.strip_suffix('=').is_some_and(|key| !key.ends_with(['=', '!', '<', '>']))
                && (rest.is_empty() || rest.starts_with(['\n', '\r', ',', '}', '#']))
        };
        let own = &self.text[..self.own_length];
        mentions(own, name).next().is_some() && mentions(own, name).all(is_assigned)
    }
}

fn is_in_name(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '-'
}

/// The text before and after each `dependency.LABEL.outputs.NAME`.
fn mentions<'t>(text: &'t str, name: &str) -> impl Iterator<Item = (&'t str, &'t str)> {
    let mention = format!(".outputs.{name}");
    let around = |(at, _)| {
        let before: &str = &text[..at];
        (before.trim_end_matches(|c| is_in_name(c) || c == '.').trim_end(), &text[at + mention.len()..])
    };
    Vec::from_iter(text.match_indices(&mention).map(around))
        .into_iter()
        .filter(|(_, after)| !after.starts_with(is_in_name))
}

/// The key that the start of `text` selects, as in `.id` or `[0]`, and the rest.
fn selection(text: &str) -> Option<(&str, &str)> {
    match text.strip_prefix('.') {
        Some(text) => Some(text.split_at(text.find(|c| !is_in_name(c) && c != '*').unwrap_or(text.len()))),
        None => text.strip_prefix('[')?.split_once(']'),
    }
}

fn past_selections(text: &str) -> &str {
    selection(text).map_or(text, |(_, rest)| past_selections(rest))
}

/// A value that the function or the operator around a mention accepts, if just any text will not do.
fn needed_by(before: &str, after: &str) -> Option<Json> {
    let function =
        before.rsplit_once('(').map_or("", |(start, _)| start.rsplit(|c| !is_in_name(c)).next().unwrap_or(""));
    let is_first_argument = before.ends_with('(');
    let operators = ['+', '-', '*', '/', '%', '<', '>'];
    Some(match function {
        "cidrsubnet" | "cidrsubnets" | "cidrhost" | "cidrnetmask" if is_first_argument => "10.0.0.0/8".into(),
        "jsondecode" | "yamldecode" if is_first_argument => "{}".into(),
        "base64decode" if is_first_argument => "".into(),
        "tonumber" | "range" | "floor" | "ceil" | "min" | "max" if is_first_argument => 1.into(),
        "split" if before.ends_with("\",") => [TEXT; 12].join(before.rsplit('"').nth(1)?).into(),
        _ if past_selections(after)
            .strip_prefix(' ')
            .is_some_and(|rest| rest.starts_with(operators) && !rest.starts_with("//")) =>
        {
            1.into()
        }
        _ if before.ends_with(['+', '-', '*', '%', '<']) => 1.into(),
        _ if past_selections(after).trim_start().starts_with('?')
            && !before.ends_with("==")
            && !before.ends_with("!=") =>
        {
            true.into()
        }
        _ => return None,
    })
}

pub fn sample(kind: Kind) -> Json {
    match kind {
        Kind::Scalar => TEXT.into(),
        Kind::Sequence => Json::from_iter([TEXT; ELEMENTS]),
        Kind::Mapping => json!({TEXT: TEXT}),
    }
}

/// Gives `value` the part that the start of `text` selects, such as `[0].id`, with `leaf` in it.
fn select(value: &mut Json, text: &str, leaf: &Json) {
    let Some((key, rest)) = selection(text) else {
        if value.is_null() {
            *value = leaf.clone();
        }
        return;
    };
    let last = if key == "*" { Some(ELEMENTS - 1) } else { key.parse().ok().filter(|index| *index < 1000) };
    if value.is_null() {
        *value = if last.is_some() { json!([]) } else { json!({}) };
    }
    let parts: Vec<&mut Json> = match (value, last) {
        (Json::Array(items), Some(last)) => {
            items.resize(items.len().max(last + 1), Json::Null);
            items.iter_mut().collect()
        }
        (Json::Object(fields), None) => vec![fields.entry(key.trim_matches('"')).or_insert(Json::Null)],
        _ => Vec::new(),
    };
    parts.into_iter().for_each(|part| select(part, rest, leaf));
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{Kind, StandIns, TEXT};

    #[test]
    fn a_stand_in_has_each_part_that_is_selected() {
        let text = r#"a = d.outputs.zones[1].id, b = d.outputs.tags["a b"], c = d.outputs.tags.c, e = d.outputs.id}"#;
        let stand_ins = StandIns { text: text.into(), outputs: Default::default(), own_length: 0 };
        let values = ["zones", "tags", "id"].map(|name| stand_ins.value(name, Kind::Scalar));
        assert_eq!(values, [json!([{"id": TEXT}, {"id": TEXT}]), json!({"a b": TEXT, "c": TEXT}), json!(TEXT)]);
    }

    #[test]
    fn a_function_gets_what_it_accepts_and_is_no_plain_assignment() {
        let text = "a = cidrsubnet(d.outputs.net.cidr, 8, 1)\nb = d.outputs.port + 1\nc = d.outputs.id\ne = d.outputs.ids[0]\n\
                    f = d.outputs.net.up == 1 ? 2 : 3\ng = d.outputs.net\n";
        let stand_ins = StandIns { text: text.into(), outputs: Default::default(), own_length: text.len() };
        let values = ["net", "port"].map(|name| stand_ins.value(name, Kind::Scalar));
        assert_eq!(values, [json!({"cidr": "10.0.0.0/8", "up": TEXT}), json!(1)]);
        assert_eq!(
            ["net", "port", "id", "ids", "other"].map(|it| stand_ins.is_only_assigned(it)),
            [false, false, true, true, false]
        );
    }
}
