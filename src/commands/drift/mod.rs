//! A read-only sweep over the stacks for whatever differs between the code, the states and the real objects.

mod classify;

use classify::differences;
pub use classify::{Class, Drifted};
use serde::Serialize;

use crate::executor::{Engines, Executor, Observer};
use crate::files::{self, relative};
use crate::finding::{Finding, Result, count, error};
use crate::graph::Stack;
use crate::ids::{CommitId, StackId};
use crate::project::Project;
use crate::tf::PlanRequest;

#[derive(Serialize)]
pub struct Sweep {
    pub commit: Option<CommitId>,
    /// The working tree differs from that commit.
    pub uncommitted: bool,
    pub stacks: Vec<Swept>,
    #[serde(skip)]
    pub findings: Vec<Finding>,
}

#[derive(Serialize)]
pub struct Swept {
    pub stack: StackId,
    pub owners: Vec<String>,
    pub status: SweepStatus,
    pub engine: Option<String>,
    pub workspace: String,
    /// The SHA-256 of the provider lock file, if the stack has one.
    pub lock_file: Option<String>,
    pub differences: Vec<Drifted>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum SweepStatus {
    Clean,
    Drifted,
    Failed,
    /// Its plans run remotely.
    Skipped,
}

pub async fn sweep(project: &Project, stacks: &[&Stack], observer: &dyn Observer) -> Result<Sweep> {
    let (executor, traced) = (Engines::new(project, None, None, observer)?, project.traced()?);
    stacks.first().map(|first| executor.engine(first)).transpose()?;
    // Read first, because an engine makes one for as long as it works in a folder that has none.
    let lock_file = |stack: &&Stack| {
        std::fs::read(project.root.join(relative::join(&stack.dir, ".terraform.lock.hcl"))).ok().map(files::digest)
    };
    let lock_files: Vec<_> = stacks.iter().map(lock_file).collect();
    let of_stack = async |stack: &&Stack| drift_of(&executor, traced.stacks.get(&stack.id).unwrap_or(stack)).await;
    let results = executor.session.each(stacks, of_stack).await;
    let (mut swept, mut findings) = (Vec::new(), Vec::new());
    for ((stack, result), lock_file) in stacks.iter().zip(results).zip(lock_files) {
        let real = result.iter().flatten().filter(|it| it.class != Class::ProviderNoise).count();
        let status = match &result {
            _ if stack.runs_remotely() => SweepStatus::Skipped,
            Err(_) => SweepStatus::Failed,
            Ok(_) if real > 0 => SweepStatus::Drifted,
            Ok(_) => SweepStatus::Clean,
        };
        let drift = error!(Drift, "{} has {}", stack.with_owners(), count(real, "difference"));
        findings.extend((real > 0).then(|| drift.stack(&stack.id)));
        swept.push(Swept {
            stack: stack.id.clone(),
            owners: stack.owners.clone(),
            status,
            engine: executor.engines_of(&[&stack.id]).ok(),
            workspace: stack.settings.workspace.clone().unwrap_or("default".into()),
            lock_file,
            differences: result
                .map_err(|failure| findings.extend(failure.0.into_iter().map(|it| it.stack(&stack.id))))
                .unwrap_or_default(),
        });
    }
    executor.session().fail_if_interrupted().await?;
    // A stack whose backend block cannot be read is in no list, and must not pass for clean.
    findings.extend(project.graph.findings.iter().filter(|finding| finding.is_error()).cloned());
    let commit = project.commit("HEAD");
    let uncommitted = project.repo.as_ref().zip(commit.as_ref()).is_some_and(|(repo, commit)| !repo.is_at(commit));
    Ok(Sweep { commit, uncommitted, stacks: swept, findings })
}

async fn drift_of(executor: &dyn Executor, stack: &Stack) -> Result<Vec<Drifted>> {
    if stack.runs_remotely() {
        return Ok(Vec::new());
    }
    if executor.init(stack).await?.lacks_workspace {
        let finding = error!(NoAccess, "the workspace of {stack} does not exist, and a plan would create it");
        return Err(finding.hint("Check its name in tforch.yaml.").into());
    }
    let plan = executor.plan(stack, &PlanRequest::default()).await?;
    // Only the state tells what the stack last saw of its producers.
    let has_changes = !plan.changes.is_empty() || plan.rewritten_outputs().next().is_some();
    let state = if has_changes && !plan.state_reads.is_empty() { Some(executor.pull(stack).await?) } else { None };
    Ok(differences(executor.session(), stack, &plan, state.as_ref()))
}
