//! The way back: a window of its own, from head to the base, over the stacks that this one began to apply.
//!
//! Its code is a shadow tree and its runbook is made from the journal. From there on it runs as any other window does.

mod order;

use std::collections::{BTreeMap, BTreeSet};

use order::rollback_constraints;
use serde_json::json;

use super::Window;
use super::binding::code_departures;
use super::standing::{Status, WindowStatus};
use super::wreckage::unsaved_state;
use crate::checks::{arrange, orphan, unrecorded};
use crate::config::AddressPattern;
use crate::executor::{Observer, Workbench};
use crate::finding::{Code, Finding, Result, Severity};
use crate::graph::{FormerIds, Stack};
use crate::journal::{Journal, PinnedInputs, Rollback, RollbackStep, WindowState, version_of};
use crate::project::{MASK, Project};
use crate::spec::{RunbookFile, VERSION};
use crate::tf::{Action, EngineLog, State};

impl Window {
    /// Works the way back out, or says why there is none.
    ///
    /// Since the stop, the working tree may have been reverted or half mended. So what was done is read from the journal.
    pub(super) async fn plan_way_back(
        &self,
        history: &WindowState,
        binding: &PinnedInputs,
        observer: &dyn Observer,
    ) -> Result<Rollback> {
        let outlook = self.back_outlook(history, binding);
        let Some((_, commit)) = binding.base.as_ref().filter(|_| outlook.possible) else {
            return Err(irreversible(outlook.obstacles).into());
        };
        let today = Project::load(&self.root, &self.options, self.runbook.engine.as_deref())?;
        let todays_bench = Workbench::new(&today, Some(&self.runbook.source.name), None, observer)?;
        let begun: Vec<_> =
            binding.steps.iter().rev().map(|step| &*step.stack).filter(|id| outlook.undoes.contains_key(*id)).collect();
        let home = todays_bench.own.scratch()?;
        let project = today.rooted_at(commit, &home.path().join("code"), &begun, &former_ids(binding))?;
        let bench = Workbench::new(&project, Some(&self.runbook.source.name), None, observer)?;
        // A stack's code in the working tree tells where the window wrote only if it is still the window's.
        let as_bound = |id: &str| {
            today.graph.stacks.get(id).filter(|_| code_departures(&todays_bench, binding, |it| it == id).is_empty())
        };
        let has_moved = |then: &Stack, now: &Stack| {
            let is_same_file = project.state_file(then).is_some_and(|file| Some(file) == today.state_file(now));
            !is_same_file && !then.location.may_be(&now.location, &[])
        };
        let (mut stacks, mut obstacles) = (Vec::new(), Vec::new());
        for id in begun {
            today.graph.stacks.get(id).map_or(Ok(()), |stack| self.refuse_unsaved_state(&today, stack))?;
            let is_new =
                self.runbook.steps_of(id).any(|step| step.new) || binding.stacks.iter().any(|it| it.id == id && it.new);
            let then = project.graph.stacks.get(id);
            match then.filter(|_| !is_new) {
                _ if then.or(today.graph.stacks.get(id)).is_some_and(|stack| stack.is_in_another_repository) => {
                    obstacles.push(format!("{id} is in another repository, which has no base"))
                }
                Some(then) if as_bound(id).is_some_and(|now| has_moved(then, now)) => {
                    obstacles.push(format!("the state of {id} was at {} at the base", then.location))
                }
                Some(_) => stacks.extend((!stacks.contains(&id)).then_some(id)),
                None => bench.remark(
                    Finding::warning(Code::LeftStanding, format!("{id} is new since the base, and is left standing"))
                        .stack(id)
                        .hint("If it is not wanted, destroy it yourself before the way back removes what it reads."),
                ),
            }
        }
        let (order, cycle) = arrange(&stacks, &rollback_constraints(&project.graph, history, binding), &|_| true);
        obstacles.extend(cycle.into_iter().flat_map(|cycle| cycle.evidence));
        if !obstacles.is_empty() {
            return Err(irreversible(obstacles).into());
        }
        project.refuse_private_states(&stacks)?;
        let mut way_back = Rollback { commit: commit.clone(), steps: Vec::new(), states: BTreeMap::new(), decision: 0 };
        for (at, id) in order.iter().enumerate() {
            let again = if order[..at].contains(id) { "-2" } else { "" };
            way_back.steps.push(RollbackStep { id: format!("back:{id}{again}"), stack: id.to_string() });
        }
        if history.is_split {
            let doubtful = history.doubtful_stacks();
            let settled = history
                .expected
                .iter()
                .filter(|(id, _)| stacks.contains(&id.as_str()) && !doubtful.contains(id.as_str()));
            way_back.states = settled.map(|(id, mark)| (id.clone(), mark.clone())).collect();
            return Ok(way_back);
        }
        for (id, state) in stacks.iter().zip(bench.each(&stacks, async |id| bench.pull(project.stack(id)).await).await)
        {
            let state = state?;
            if as_bound(id).is_none() && is_left_behind(&state, history, id) {
                let place = &project.stack(id).location;
                return Err(irreversible(vec![format!(
                    "the base has the state of {id} at {place}, which the window did not write"
                )])
                .into());
            }
            let applies = binding
                .steps
                .iter()
                .filter(|step| step.stack == *id)
                .filter_map(|step| history.step(&step.id).applies.pop());
            for said in applies
                .filter(|apply| apply.outcome != Some(crate::journal::ApplyOutcome::Finished))
                .map(|apply| EngineLog::read(&self.shelf.log(&apply.log)))
            {
                for finding in
                    unrecorded(&said, &state).map(|done| orphan(id, done, &bench.secrets.borrow())).collect::<Vec<_>>()
                {
                    bench.remark(Finding {
                        severity: Severity::Warning,
                        ..finding.hint("The way back cannot destroy what the state does not have. Delete it yourself.")
                    });
                }
            }
            way_back.states.insert(id.to_string(), version_of(&state));
        }
        Ok(way_back)
    }

    /// The window that goes back, once that is decided. There is none if no stack has anything to go back to.
    pub(super) fn way_back(&self, history: &WindowState) -> Result<Option<Window>> {
        let Some(way_back) = history.way_back.as_ref().filter(|way_back| !way_back.steps.is_empty()) else {
            return Ok(None);
        };
        let deeds = self.deeds(history);
        let step = |step: &RollbackStep| {
            let own = || self.runbook.steps_of(&step.stack);
            let created = deeds.iter().filter(|it| it.stack == step.stack && it.change.action == Action::Create);
            let created: Vec<_> = created.map(|it| AddressPattern::masked(&it.change.address, MASK)).collect();
            let allowed = |list: fn(&crate::spec::Allow) -> &Vec<AddressPattern>| {
                own().flat_map(|it| list(&it.allow_back)).cloned().collect::<Vec<_>>()
            };
            let outputs = history
                .binding
                .iter()
                .flat_map(|it| &it.steps)
                .filter(|it| it.stack == step.stack)
                .flat_map(|it| history.step(&it.id).applies);
            let outputs: BTreeSet<_> =
                outputs.flat_map(|apply| apply.plan).flat_map(|plan| plan.outputs).map(|output| output.name).collect();
            json!({
                           "id": step.id,
                           "stack": step.stack,
            "applied_by": own().next_back().and_then(|it| it.applied_by),
                           "allow": {"destroy": ([allowed(|it| &it.destroy), created].concat()), "replace": allowed(|it| &it.replace), "forget": allowed(|it| &it.forget), "invoke": allowed(|it| &it.invoke)},
                           "outputs": {"retyped": outputs},
                           "tolerate": own().flat_map(|it| &it.tolerate).collect::<Vec<_>>(),
                       })
        };
        let baseline = way_back
            .states
            .iter()
            .map(|(id, mark)| (id.clone(), json!({"serial": mark.serial, "lineage": mark.lineage})));
        let document = json!({
            "version": VERSION,
            "name": self.runbook.name.value,
            "engine": self.runbook.engine,
            "owner": self.runbook.owner,
            "ticket": self.runbook.ticket,
            "recovery": self.runbook.recovery,
            "lock_timeout": format!("{}ms", self.runbook.lock_timeout().as_millis()),
            "baseline": baseline.collect::<serde_json::Map<_, _>>(),
            "steps": way_back.steps.iter().map(step).collect::<Vec<_>>(),
        });
        Ok(Some(Window {
            runbook: RunbookFile::derived(&self.runbook, &document.to_string())?,
            root: self.root.clone(),
            archive: self.archive.clone(),
            shelf: self.shelf.way_back(way_back.decision),
            is_split: history.is_split,
            accounts: history
                .binding
                .iter()
                .flat_map(|it| &it.stacks)
                .filter_map(|it| Some((it.id.clone(), it.identity.clone()?)))
                .collect(),
            options: self.options.clone(),
            arguments: self.arguments.clone(),
            back_to: Some(way_back.commit.clone()),
        }))
    }

    pub fn decided_way_back(&self) -> Result<Window> {
        self.way_back(&self.history()?)?.ok_or_else(|| {
            let hint = format!("First:\n{} back --reason \"...\"", self.command("decide"));
            Finding::error(Code::Usage, "the window has no way back to take").hint(hint).into()
        })
    }

    /// The project as it is at the base, for a window that goes back.
    pub(super) fn project_at(&self, head: &Project, commit: &str) -> Result<Project> {
        let forward = Journal::read(&self.archive.shelf(&self.runbook.name))?.into_history();
        let (stacks, former_ids) =
            (self.runbook.stacks(), forward.binding.as_ref().map(former_ids).unwrap_or_default());
        let project = head.rooted_at(commit, &self.shelf.folder.join("code"), &stacks, &former_ids)?;
        project.refuse_private_states(&stacks).map(|()| project)
    }

    pub(super) fn refuse_unsaved_state(&self, project: &Project, stack: &Stack) -> Result<()> {
        let Some(file) = unsaved_state(project, stack) else { return Ok(()) };
        let [stack, path] = [&stack.id, &file].map(|word| crate::finding::shell_word(word));
        let hint = format!("Push it, and then delete the file:\ntforch state restore {stack} {path} --reason \"...\"");
        Err(Finding::error(Code::DecisionRefused, format!("{file} holds a state that the backend does not have"))
            .hint(hint)
            .into())
    }

    /// This window's standing, with that of its way back worked in.
    pub(super) fn with_way_back(
        &self,
        mut standing: WindowStatus,
        history: &WindowState,
        back: Option<WindowStatus>,
    ) -> Result<WindowStatus> {
        let window = self.way_back(history)?;
        let Some(window) = window else { return Ok(standing) };
        let is_settled = matches!(standing.status, Status::Held | Status::Abandoned) && back.is_none();
        let back_history = window.history()?;
        let back = back.unwrap_or_else(|| window.standing(&back_history, None, window.is_running(&back_history)));
        if is_settled && !back_history.has_applied() {
            return Ok(standing);
        }
        for state in &mut standing.states {
            let Some(now) = back.states.iter().find(|it| it.stack == state.stack) else { continue };
            state.final_serial = now.final_serial.or(now.baseline_serial);
            state.delta = state.baseline_serial.zip(state.final_serial).map(|(from, to)| to as i64 - from as i64);
            state.standing = match now.standing.as_str() {
                "applied" | "unchanged" => "rolled back".into(),
                other => format!("way back: {other}"),
            };
        }
        standing.steps.extend(back.steps);
        if standing.status == Status::RolledBack || is_settled {
            return Ok(standing);
        }
        let status = match back.status {
            Status::NotStarted if !back.findings.is_empty() => Status::Stopped,
            Status::NotStarted | Status::Complete => Status::Waiting,
            other => other,
        };
        standing = WindowStatus {
            status,
            needs_decision: back.needs_decision,
            waiting: back.waiting,
            waiting_for_owner: back.waiting_for_owner,
            unaudited: back.unaudited,
            stopped_at: back.stopped_at,
            findings: back.findings,
            is_errand_done: back.is_errand_done,
            ..standing
        };
        standing.next = window.next_commands(&standing, &back_history, Direction::Back { has_begun: back.has_applied });
        Ok(standing)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Forward { can_go_back: bool },
    Back { has_begun: bool },
}

fn former_ids(binding: &PinnedInputs) -> FormerIds {
    binding.stacks.iter().filter_map(|bound| Some((bound.id.clone(), bound.former_id.clone()?))).collect()
}

/// Whether this is not the state that the window has seen, but another or an older copy.
fn is_left_behind(state: &State, history: &WindowState, id: &str) -> bool {
    let Some(expected) = history.expected.get(id).filter(|mark| mark.lineage.is_some()) else { return false };
    let seen = history.seen.get(id).filter(|mark| mark.lineage == expected.lineage).unwrap_or(expected);
    state.lineage != expected.lineage || state.serial < expected.serial.max(seen.serial)
}

fn irreversible(obstacles: Vec<String>) -> Finding {
    Finding::error(Code::Irreversible, "applying the base would not undo this window")
        .evidence(obstacles)
        .hint("Mend the cause and go forward, or abandon the window and plan the repair as a new one.")
}
