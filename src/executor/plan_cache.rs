//! Plans that one command has made and the next may read in place of planning again. None of them can be applied.
//!
//! A plan holds secrets, so an entry is private, and is removed once it is too old or its stack has had its step.

use std::collections::BTreeMap;

use camino::Utf8PathBuf;
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::interface::Executor;
use super::session::Session;
use crate::files::{self, digest_of};
use crate::graph::Stack;
use crate::ids::StackId;
use crate::tf::Plan;

const VERSION: u32 = 1;
/// A shell or a CI service sets these anew for each command.
const PASSING_VARIABLES: [&str; 11] = [
    "_",
    "OLDPWD",
    "PWD",
    "SHLVL",
    "GITHUB_ACTION",
    "GITHUB_ARTIFACTS",
    "GITHUB_ENV",
    "GITHUB_OUTPUT",
    "GITHUB_PATH",
    "GITHUB_STATE",
    "GITHUB_STEP_SUMMARY",
];

#[derive(Clone, Copy, derive_more::Display)]
pub enum CachedPlan {
    #[display("rehearsal")]
    Rehearsal,
    #[display("baseline")]
    Baseline,
}

#[derive(Serialize, Deserialize)]
struct Entry<T> {
    version: u32,
    key: String,
    at: Timestamp,
    content: T,
}

/// One stack's entry of one kind.
pub struct CacheSlot<'a> {
    session: &'a Session<'a>,
    file: Utf8PathBuf,
    key: String,
    /// An entry is as old as the start of its plan.
    since: Timestamp,
}

impl<'a> CacheSlot<'a> {
    /// The key covers the stack's code, inputs, credentials and state, and whatever is `given` to the plan. There is no slot
    /// for a stack whose plans must stay encrypted, or whose inputs cannot all be named.
    pub async fn open(
        executor: &'a dyn Executor,
        stack: &Stack,
        kind: CachedPlan,
        given: &impl Serialize,
    ) -> Option<Self> {
        let (session, project) = (executor.session(), executor.project());
        if project.config.plan_age().is_zero() || project.encrypts(stack) || stack.has_unknown_paths() {
            return None;
        }
        if !session.seen.borrow().contains_key(&stack.id) {
            executor.pull(stack).await.ok()?;
        }
        let environment = project.options.environment.iter();
        let environment: BTreeMap<_, _> =
            environment.filter(|(name, _)| !PASSING_VARIABLES.contains(&name.as_str())).collect();
        let (engine, identity) = (executor.engine(stack).ok()?, executor.identity(stack).await.ok()?);
        let code = (&project.root, session.sources.fingerprint(stack), &engine.program, &engine.version);
        let parts = (code, environment, identity, session.seen.borrow().get(&stack.id).cloned(), given);
        let key = session.sources.key()?.digest(digest_of(&parts));
        Some(Self { session, file: file_of(session, &stack.id, kind), key, since: Timestamp::now() })
    }

    pub fn read<T: DeserializeOwned>(&self) -> Option<T> {
        let entry: Entry<T> = serde_json::from_slice(&std::fs::read(&self.file).ok()?).ok()?;
        (entry.version == VERSION && entry.key == self.key && self.session.is_fresh(entry.at)).then_some(entry.content)
    }

    /// An entry that cannot be written only costs a plan.
    pub fn write(&self, content: &impl Serialize) {
        let entry = Entry { version: VERSION, key: self.key.clone(), at: self.since, content };
        if let (Ok(()), Ok(bytes)) =
            (files::create_private_dir(self.session.own.plan_cache()), serde_json::to_vec(&entry))
        {
            let _ = files::write_whole(&self.file, &bytes, 0o600);
        }
    }
}

fn file_of(session: &Session, stack: &StackId, kind: CachedPlan) -> Utf8PathBuf {
    session.own.plan_cache().join(format!("{}.{kind}.json", files::safe_name(stack)))
}

pub fn forget_plans(session: &Session, stack: &StackId) {
    for kind in [CachedPlan::Rehearsal, CachedPlan::Baseline] {
        // Most stacks have none.
        let _ = std::fs::remove_file(file_of(session, stack, kind));
    }
}

/// Whether the states that a plan has read still have those outputs.
pub async fn has_same_upstream(executor: &dyn Executor, stack: &Stack, plan: &Plan) -> bool {
    let (session, project) = (executor.session(), executor.project());
    let is_as_pulled = |read: &crate::tf::StateRead| {
        let place = read.arguments.as_ref().map(|it| stack.location_read(&project.root, it));
        project.graph.producers_of(&stack.id).iter().map(|edge| project.stack(&edge.producer)).any(|producer| {
            stack.has_same_access(producer)
                && place.as_ref().is_some_and(|place| place.is_known() && *place == producer.location)
                && session.outputs_seen.borrow().get(&producer.id) == Some(&digest_of(&read.outputs))
        })
    };
    let open: Vec<_> = plan.state_reads.iter().filter(|read| read.outputs.is_some() && !is_as_pulled(read)).collect();
    let live = executor.read_producers(stack, &open).await;
    live.is_ok_and(|live| open.iter().zip(&live).all(|(read, outputs)| read.outputs.as_ref() == Some(outputs)))
}
