//! Changes that a plan has for a reason other than the change at hand.

use std::collections::BTreeSet;

use super::tolerances::EffectiveChanges;
use crate::files::digest_of;
use crate::finding::join;
use crate::project::Secrets;
use crate::tf::{Action, Change, Difference, OutputChange, Plan, Reason};

/// One thing that two plans would both do.
#[derive(Debug)]
pub struct CommonChange {
    /// An object's address, or `output.NAME`.
    pub address: String,
    pub action: Action,
    /// Absent where the change is to the object as a whole.
    pub argument: Option<String>,
    /// The refresh has found that the object is not as the state has it.
    pub is_seen_by_refresh: bool,
    /// One of its new values is no secret, so a secret that has changed does not explain it.
    pub has_plain_value: bool,
}

/// What `earlier`, a plan of the code that was last applied, has in common with `head`: the same address, attribute and
/// new value. With no plan of head, all of it counts.
pub fn common_changes(
    earlier: &Plan,
    effective: &EffectiveChanges,
    head: Option<&Plan>,
    secrets: &Secrets,
) -> Vec<CommonChange> {
    let is_plain = |it: &Difference| {
        !it.sensitive && it.after.map(ToString::to_string).is_some_and(|text| secrets.mask(&text) == text)
    };
    let mut common = Vec::new();
    for &change in &effective.changes {
        let twin = head.map_or(Some(change), |head| head.changes.iter().find(|other| other.key == change.key));
        let Some(twin) = twin else { continue };
        let undone = earlier.drift_undone_by(change);
        let both = |argument: Option<&str>| CommonChange {
            address: change.address.clone(),
            action: change.action,
            argument: argument.map(String::from),
            is_seen_by_refresh: argument.map_or(earlier.vanished.contains(&change.address), |it| undone.contains(it)),
            has_plain_value: false,
        };
        if !is_edit(change) || !is_edit(twin) {
            common.extend((change.action == twin.action).then(|| both(None)));
        } else if [change, twin].iter().all(|it| it.reason == Some(Reason::ReplaceBecauseTainted)) {
            common.push(both(None));
        } else {
            // A replace also resets what the provider had filled in, whatever the cause of the replace.
            let is_meant = |it: &&Difference| {
                let is_forced =
                    change.forced_by.iter().any(|path| path.split(['.', '[']).next() == Some(it.argument()));
                change.action == Action::Update
                    || change.configures(it.argument())
                    || is_forced
                    || undone.contains(it.argument())
            };
            let (ours, theirs) = (change.differences(), twin.differences());
            let shared = ours.iter().filter(is_meant).filter(|it| theirs.iter().any(|other| is_same(it, other)));
            let arguments: BTreeSet<_> = shared.clone().map(Difference::argument).collect();
            common.extend(arguments.into_iter().map(|argument| CommonChange {
                has_plain_value: shared.clone().any(|it| it.argument() == argument && is_plain(it)),
                ..both(Some(argument))
            }));
        }
    }
    for &(name, change) in &effective.outputs {
        let twin = head.map_or(Some(change), |head| head.outputs.get(name).filter(|other| other.rewritten));
        let theirs = twin.map(OutputChange::differences).unwrap_or_default();
        if change.differences().iter().any(|it| theirs.iter().any(|other| is_same(it, other))) {
            let (address, argument) = (format!("output.{name}"), Some("value".into()));
            common.push(CommonChange {
                address,
                action: Action::Update,
                argument,
                is_seen_by_refresh: false,
                has_plain_value: false,
            });
        }
    }
    common
}

fn is_edit(change: &Change) -> bool {
    matches!(change.action, Action::Update | Action::Replace)
}

/// An unknown value only follows from another change, which is judged by itself.
fn is_same(one: &Difference, other: &Difference) -> bool {
    one.path == other.path && one.after.is_some() && one.after == other.after && !crate::tf::any_true(one.unknown)
}

/// One line for each object, without values.
pub fn describe_common(common: &[CommonChange], secrets: &Secrets) -> Vec<String> {
    let line = |alike: &[CommonChange]| {
        let arguments = alike.iter().filter(|it| !it.address.starts_with("output.")).flat_map(|it| &it.argument);
        let arguments = Some(join(arguments)).filter(|text| !text.is_empty()).map(|text| format!(" ({text})"));
        format!("{} {}{}", alike[0].action, secrets.mask_address(&alike[0].address), arguments.unwrap_or_default())
    };
    common.chunk_by(|a, b| a.address == b.address).map(line).collect()
}

impl EffectiveChanges<'_> {
    /// A digest of each change, with no secret in it. `prefix` is that of the tree in which the plan was made.
    pub fn digests(&self, prefix: &str, secrets: &Secrets) -> Vec<String> {
        let changes = self.changes.iter().map(|it| change_digest(it, prefix, secrets));
        changes.chain(self.outputs.iter().map(|(name, it)| output_digest(name, it, prefix, secrets))).collect()
    }

    /// Leaves out the changes that have one of these digests.
    pub fn without(mut self, digests: &[String], secrets: &Secrets) -> Self {
        self.changes.retain(|it| !digests.contains(&change_digest(it, "", secrets)));
        self.outputs.retain(|(name, it)| !digests.contains(&output_digest(name, it, "", secrets)));
        self
    }
}

fn change_digest(change: &Change, prefix: &str, secrets: &Secrets) -> String {
    let values = change.after.as_object().into_iter().flatten().filter(|(name, _)| !change.has_secret_in(name));
    let values: Vec<_> = values.filter(|(name, value)| change.before[name] != **value).collect();
    short_digest(&(&change.key, change.action, values), prefix, secrets)
}

fn output_digest(name: &str, change: &OutputChange, prefix: &str, secrets: &Secrets) -> String {
    short_digest(&(name, (!change.sensitive).then_some(&change.after)), prefix, secrets)
}

fn short_digest(value: &impl serde::Serialize, prefix: &str, secrets: &Secrets) -> String {
    let text = serde_json::json!(value).to_string();
    digest_of(&secrets.mask(&if prefix.is_empty() { text } else { text.replace(prefix, "") }))[..16].into()
}
