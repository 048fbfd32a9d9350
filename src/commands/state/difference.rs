//! How two copies of a state differ, by name only: a state's values are never shown.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::executor::{Backups, Engines, Executor, Observer};
use crate::finding::Result;
use crate::graph::Stack;
use crate::ids::StackId;
use crate::project::Project;
use crate::tf::{Object, State};

#[derive(Serialize)]
pub struct StateDifference {
    pub stack: StackId,
    pub from: Version,
    pub to: Version,
    pub added: Vec<KnownObject>,
    pub removed: Vec<KnownObject>,
    pub changed: Vec<ChangedObject>,
    pub outputs: Vec<ChangedOutput>,
}

#[derive(Serialize)]
pub struct Version {
    pub name: String,
    pub serial: u64,
    pub lineage: Option<String>,
}

#[derive(Serialize)]
pub struct KnownObject {
    pub address: String,
    pub id: Option<String>,
}

#[derive(Serialize)]
pub struct ChangedObject {
    pub address: String,
    pub attributes: Vec<String>,
    /// The id that it had, if it is another object now.
    pub former_id: Option<String>,
}

#[derive(Serialize)]
pub struct ChangedOutput {
    pub name: String,
    /// `added`, `removed` or `changed`.
    pub change: &'static str,
    pub readers: Vec<OutputReader>,
}

#[derive(Serialize)]
pub struct OutputReader {
    pub stack: StackId,
    pub owners: Vec<String>,
}

pub const LIVE: &str = "live";

/// Each name is that of a backup or a file, or `live`.
pub async fn diff(
    project: &Project,
    stack: &Stack,
    names: [&str; 2],
    observer: &dyn Observer,
) -> Result<StateDifference> {
    let (executor, backups) = (Engines::new(project, None, None, observer)?, Backups { project, stack });
    let read = async |name: &str| {
        if name == LIVE { executor.pull(stack).await } else { backups.read(&executor, &backups.find(name)?).await }
    };
    let (from, to) = (read(names[0]).await?, read(names[1]).await?);
    Ok(StateDifference::between(&executor, stack, (names[0], &from), (names[1], &to)))
}

impl StateDifference {
    pub(super) fn between(
        executor: &Engines<'_>,
        stack: &Stack,
        (from_name, from): (&str, &State),
        (to_name, to): (&str, &State),
    ) -> Self {
        let (secrets, graph) = (executor.session.secrets.borrow(), &executor.session.project.graph);
        let id = |object: &Object| object.attributes["id"].as_str().map(|id| secrets.mask(id));
        let only_in = |ours: &State, theirs: &State| {
            let objects = ours.objects.iter().filter(|(address, _)| !theirs.objects.contains_key(*address));
            objects
                .map(|(address, object)| KnownObject { address: secrets.mask_address(address), id: id(object) })
                .collect()
        };
        let changed = |(address, old): (&String, &Object)| {
            let new = to.objects.get(address)?;
            let names =
                [old, new].into_iter().filter_map(|it| it.attributes.as_object()).flat_map(|fields| fields.keys());
            let differing: BTreeSet<_> = names.filter(|name| old.attributes[name] != new.attributes[name]).collect();
            let mut attributes: Vec<_> = differing.into_iter().cloned().collect();
            attributes.extend((old.tainted != new.tainted).then(|| "(tainted)".into()));
            let former_id = id(old).filter(|_| old.attributes["id"] != new.attributes["id"]);
            let address = secrets.mask_address(address);
            (!attributes.is_empty()).then_some(ChangedObject { address, attributes, former_id })
        };
        let is_marked = |state: &State, name: &str| state.outputs.get(name).map(|output| output.sensitive);
        let mut outputs = to.output_changes(from);
        outputs.retain(|name, change| change.rewritten || is_marked(from, name) != is_marked(to, name));
        let outputs = outputs.into_iter().map(|(name, change)| {
            let consumer = |id: &StackId| OutputReader { stack: id.clone(), owners: graph.stacks[id].owners.clone() };
            let readers = graph.consumers_of_output(&stack.id, &name).map(consumer).collect();
            let change = match (change.before.is_null(), change.after.is_null()) {
                (true, _) => "added",
                (_, true) => "removed",
                _ => "changed",
            };
            ChangedOutput { name, change, readers }
        });
        let version =
            |name: &str, it: &State| Version { name: name.into(), serial: it.serial, lineage: it.lineage.clone() };
        Self {
            stack: stack.id.clone(),
            from: version(from_name, from),
            to: version(to_name, to),
            added: only_in(to, from),
            removed: only_in(from, to),
            changed: from.objects.iter().filter_map(changed).collect(),
            outputs: outputs.collect(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.added.is_empty() && self.removed.is_empty() && self.changed.is_empty() && self.outputs.is_empty()
    }
}
