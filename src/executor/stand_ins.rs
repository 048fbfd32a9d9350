//! Made-up values for outputs that do not exist yet, in shapes that a unit's configuration can be evaluated with.
//!
//! They let Terragrunt prepare a folder or render a rehearsal's inputs. No plan that can be applied is ever given one.

use std::collections::{BTreeMap, BTreeSet};

use camino::Utf8Path;
use serde_json::{Value as Json, json};

use crate::graph::{Kind, Stack, StackGraph};
use crate::tf::{Outputs, published};

const TEXT: &str = "tforch-stand-in";
/// What a value is taken for where nothing tells, in the order in which they are tried.
pub const GUESSES: [Kind; 3] = [Kind::Scalar, Kind::Sequence, Kind::Mapping];
/// Enough for the zones of a region, which lists are most often indexed by.
const ELEMENTS: usize = 3;

pub struct StandIns {
    /// The configuration of the unit and of all that it depends on.
    text: String,
    /// For each output that any of them reads, its mock or else the kind that its producer's code shows.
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
                    all.outputs.entry(name.to_string()).or_insert((mock, kind));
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
        let (mut value, mention) = (mock.unwrap_or_default(), format!(".outputs.{name}"));
        let selections = self.text.match_indices(&mention).map(|(at, _)| &self.text[at + mention.len()..]);
        selections.for_each(|rest| select(&mut value, rest, guess));
        if value.is_null() { sample(kind.unwrap_or(guess)) } else { value }
    }
}

pub fn sample(kind: Kind) -> Json {
    match kind {
        Kind::Scalar => TEXT.into(),
        Kind::Sequence => Json::from_iter([TEXT; ELEMENTS]),
        Kind::Mapping => json!({TEXT: TEXT}),
    }
}

/// Gives `value` the part that the start of `text` selects, such as `[0].id`.
fn select(value: &mut Json, text: &str, guess: Kind) {
    let is_in_name = |c: char| c.is_alphanumeric() || c == '_' || c == '-';
    let (key, rest) = match (text.strip_prefix('.'), text.strip_prefix('[').and_then(|it| it.split_once(']'))) {
        (Some(text), _) => text.split_at(text.find(|c| !is_in_name(c) && c != '*').unwrap_or(text.len())),
        (_, Some(index)) => index,
        _ => return,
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
    for part in parts {
        select(part, rest, guess);
        if part.is_null() {
            *part = sample(guess);
        }
    }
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
}
