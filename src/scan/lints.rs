//! Finding the lints in a module, while its syntax tree is at hand.

use super::module::Module;
use crate::finding::Place;
use crate::graph::{Lint, LintKind, is_data_store, written_credentials};
use crate::hcl::{Block, Body, Expr, Value};

pub fn lints_of(module: &Module) -> Vec<Lint> {
    let mut lints = Vec::new();
    let mut note = |kind, subject: String, place: &Place| lints.push(Lint { kind, subject, place: place.clone() });
    for call in module.calls.iter().filter(|call| module.local_source(call).is_none() && !is_pinned(call)) {
        note(LintKind::UnpinnedModule, format!("module.{}", call.label(0)), &call.place);
    }
    for resource in module.others.iter().filter(|block| &*block.kind == "resource") {
        let address = || format!("{}.{}", resource.label(0), resource.label(1));
        if is_data_store(resource.label(0)) && !is_protected(resource) {
            note(LintKind::UnprotectedData, address(), &resource.place);
        }
        for ignored in lifecycles(resource).filter_map(|lifecycle| lifecycle.attribute("ignore_changes")) {
            if !matches!(&ignored.value, Expr::Tuple(items) if items.is_empty()) {
                note(LintKind::IgnoresChanges, address(), &ignored.place);
            }
        }
    }
    for block in module.backend.iter().chain(&module.references) {
        for (name, place) in written_credentials(&block.body) {
            note(LintKind::WrittenCredential, name, &place);
        }
    }
    lints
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
