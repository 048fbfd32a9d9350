//! Things written in a module that are legal and risky, noted while its syntax tree is at hand.

use super::module::Module;
use super::{is_credential_in, is_data_store};
use crate::finding::Place;
use crate::hcl::{Block, Body, Expr, Value};

#[derive(Clone, Debug)]
pub struct Habit {
    pub kind: HabitKind,
    /// The address of the block, or the name of the setting.
    pub subject: String,
    pub place: Place,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum HabitKind {
    UnpinnedModule,
    UnprotectedData,
    IgnoresChanges,
    WrittenCredential,
}

pub fn habits_of(module: &Module) -> Vec<Habit> {
    let mut habits = Vec::new();
    let mut note = |kind, subject: String, place: &Place| habits.push(Habit { kind, subject, place: place.clone() });
    for call in module.calls.iter().filter(|call| module.local_source(call).is_none() && !is_pinned(call)) {
        note(HabitKind::UnpinnedModule, format!("module.{}", call.label(0)), &call.place);
    }
    for resource in module.others.iter().filter(|block| &*block.kind == "resource") {
        let address = || format!("{}.{}", resource.label(0), resource.label(1));
        if is_data_store(resource.label(0)) && !is_protected(resource) {
            note(HabitKind::UnprotectedData, address(), &resource.place);
        }
        for ignored in lifecycles(resource).filter_map(|lifecycle| lifecycle.attribute("ignore_changes")) {
            if !matches!(&ignored.value, Expr::Tuple(items) if items.is_empty()) {
                note(HabitKind::IgnoresChanges, address(), &ignored.place);
            }
        }
    }
    for block in module.backend.iter().chain(&module.references) {
        for (name, place) in written_credentials(&block.body) {
            note(HabitKind::WrittenCredential, name, &place);
        }
    }
    habits
}

/// The name and place of each setting that holds a secret as a literal.
pub fn written_credentials(body: &Body) -> Vec<(String, Place)> {
    fn secrets_in(outer: &str, name: &str, value: &Expr) -> Vec<String> {
        match value {
            Expr::Literal(Value::Text(text)) if is_secret(outer, name, text) => vec![name.into()],
            Expr::Object(items) if name != "defaults" => items
                .iter()
                .flat_map(|(key, value)| secrets_in(name, key.bare_name().unwrap_or_default(), value))
                .collect(),
            _ => Vec::new(),
        }
    }
    let own = body.attributes.iter().flat_map(|setting| {
        secrets_in("", &setting.name, &setting.value).into_iter().map(|name| (name, setting.place.clone()))
    });
    own.chain(body.blocks.iter().flat_map(|block| written_credentials(&block.body))).collect()
}

fn is_secret(outer: &str, name: &str, text: &str) -> bool {
    let user = text.split_once("://").and_then(|(_, rest)| rest.split('/').next()?.rsplit_once('@'));
    let holds_password = user.is_some_and(|(user, _)| user.contains(':')) || text.contains("password=");
    match name {
        "conn_str" => holds_password,
        // For gcs this is a key or the path of one.
        "credentials" => text.trim_start().starts_with('{'),
        _ => holds_password || (is_credential_in(outer, name) && !text.is_empty()),
    }
}

fn lifecycles(resource: &Block) -> impl Iterator<Item = &Body> {
    resource.body.blocks.iter().filter(|block| &*block.kind == "lifecycle").map(|block| &block.body)
}

/// A provider's own deletion protection does the same job, and may be set from a variable.
fn is_protected(resource: &Block) -> bool {
    let is_on = |body: &Body, name: &str| {
        body.attribute(name).is_some() && body.literal(name).is_none_or(|value| value.as_bool() != Some(false))
    };
    // The JSON syntax gives `lifecycle` as an attribute.
    let in_json = |(key, _): &(Expr, Expr)| key.bare_name() == Some("prevent_destroy");
    lifecycles(resource).any(|lifecycle| is_on(lifecycle, "prevent_destroy"))
        || ["deletion_protection", "deletion_protection_enabled"].iter().any(|name| is_on(&resource.body, name))
        || matches!(resource.body.attribute("lifecycle").map(|it| &it.value), Some(Expr::Object(items)) if items.iter().any(in_json))
}

/// A registry module needs a `version` with an upper bound, and a git module a `ref` that is no usual branch.
fn is_pinned(call: &Block) -> bool {
    let Some(source) = call.body.literal("source").and_then(Value::as_text) else { return true };
    let is_git = ["git::", "git@", "github.com/", "bitbucket.org/"].iter().any(|start| source.starts_with(start));
    if is_git {
        let query = source.split_once('?').map_or("", |(_, query)| query);
        let revision = query.split('&').find_map(|pair| pair.strip_prefix("ref="));
        return revision.is_some_and(|name| !["main", "master", "develop", "trunk", "HEAD"].contains(&name));
    }
    let is_registry = !source.contains("::") && !source.contains("://") && !source.starts_with('/');
    let has_bound = |version: &str| version.split(',').any(|part| !part.trim_start().starts_with(['>', '!']));
    let version = || call.body.literal("version").and_then(Value::as_text);
    !is_registry || (call.body.attribute("version").is_some() && version().is_none_or(|version| has_bound(&version)))
}
