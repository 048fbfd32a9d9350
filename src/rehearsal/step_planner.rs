//! Rehearsing one step: waiting for the steps that it reads, planning its private copy, and checking the result.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::rc::Rc;

use serde_json::Value as Json;
use tokio::sync::SemaphorePermit;

use super::overlay::{Overlay, stub};
use super::routes::Routes;
use super::{Outcome, Rehearser, Role};
use crate::executor::{CopyBackend, PrivateCopy, plan_in, pull_in, validate_in};
use crate::files::relative;
use crate::finding::{Code, Failure, Finding, Place, Result};
use crate::graph::{Source, Stack};
use crate::journal::{Planned, PlannedOutputs};
use crate::tf::{OutputChange, Plan, PlanRequest};

pub struct StepPlanner<'a> {
    pub rehearser: &'a Rehearser<'a>,
    pub index: usize,
    pub stack: &'a Stack,
    routes: Routes,
    /// The outcomes of the earlier parts that it reads.
    pub inputs: BTreeMap<usize, Rc<Outcome>>,
    originals: BTreeMap<PathBuf, String>,
    turn: Option<SemaphorePermit<'a>>,
}

pub enum Attempt {
    Planned(Box<Plan>),
    Failed(Failure),
    /// The code could not be rewritten, for this reason.
    Obstructed(String),
}

pub async fn rehearse_step(rehearser: &Rehearser<'_>, index: usize) -> Outcome {
    if rehearser.parts[index].role == Role::Elsewhere {
        let recorded = |it: &crate::journal::StepRehearsal| Outcome {
            is_vouched_for: it.step.conclusive,
            planned_outputs: it.planned_outputs.clone(),
            ..Outcome::default()
        };
        return rehearser.parts[index].recorded.map(recorded).unwrap_or_default();
    }
    let (stack, routes) = (rehearser.stack(index), Routes::from_scan(rehearser, index));
    let mut step_planner = StepPlanner {
        rehearser,
        index,
        stack,
        routes,
        inputs: BTreeMap::new(),
        originals: BTreeMap::new(),
        turn: None,
    };
    let producers = rehearser.graph.producers_of(&stack.id).iter().map(|edge| &edge.producer).chain([&stack.id]);
    step_planner.hear_from(producers.filter_map(|id| rehearser.latest_of(id, index)).collect()).await;
    if rehearser.parts[index].role == Role::IfReached && !step_planner.is_reached() {
        return Outcome { is_passed_over: true, ..Outcome::default() };
    }
    if stack.runs_remotely() {
        let planned_outputs = PlannedOutputs {
            is_stateless: false,
            ..PlannedOutputs::of_unseen(&rehearser.parts[index], stack, &Default::default())
        };
        return Outcome {
            doubt: Some(step_planner.doubt("its plans run remotely", None)),
            planned_outputs,
            ..Outcome::default()
        };
    }
    // Its plan could say nothing sure, and consumers further on would all be planned for nothing.
    if let Some(doubt) = step_planner.unsure_input().filter(|_| rehearser.parts[index].role == Role::IfReached) {
        return Outcome { doubt: Some(doubt), ..Outcome::default() };
    }
    let outcome =
        step_planner.perform().await.unwrap_or_else(|failure| Outcome { faults: failure.0, ..Outcome::default() });
    Outcome { inputs: step_planner.inputs.into_keys().collect(), ..outcome }
}

impl StepPlanner<'_> {
    async fn hear_from(&mut self, parts: BTreeSet<usize>) {
        for index in parts {
            let outcome = self.rehearser.outcome(index).await;
            self.inputs.extend((!outcome.is_passed_over).then_some((index, outcome)));
        }
    }

    /// Where this stack may read an output of an earlier part. A read that only the plan showed has no place.
    fn read_of(&self, part: usize, output: &str) -> Option<Option<&Place>> {
        match self.rehearser.graph.edge(&self.stack.id, self.rehearser.parts[part].stack) {
            Some(edge) => edge.may_read(output).map(Some),
            None => self.routes.producers().contains(&part).then_some(None),
        }
    }

    fn is_reached(&self) -> bool {
        self.unsure_input().is_some()
            || self
                .inputs
                .iter()
                .any(|(part, input)| input.changing_outputs().any(|name| self.read_of(*part, name).is_some()))
    }

    /// The planned outputs that it reads and that are not known, as "stack.output".
    pub fn unknown_inputs(&self) -> impl Iterator<Item = (String, &Planned, Option<&Place>)> {
        self.inputs.iter().flat_map(move |(part, input)| {
            let unknown = input.planned_outputs.planned.iter().filter(|(_, planned)| !planned.is_known);
            unknown.filter_map(move |(name, planned)| {
                Some((format!("{}.{name}", self.rehearser.parts[*part].stack), planned, self.read_of(*part, name)?))
            })
        })
    }

    /// The planned output that a source of this stack's stands for.
    pub fn planned(&self, source: &Source) -> Option<(usize, &Planned)> {
        let Source::Output(reference, name) = source else { return None };
        let parts = self.stack.references[*reference]
            .producers()
            .iter()
            .filter_map(|id| self.rehearser.latest_of(id, self.index));
        parts.into_iter().find_map(|part| Some((part, self.inputs.get(&part)?.planned_outputs.planned.get(&**name)?)))
    }

    pub fn doubt(&self, cause: &str, place: Option<&Place>) -> Finding {
        let part = &self.rehearser.parts[self.index];
        let finding = Finding::warning(
            Code::RehearsalInconclusive,
            format!("the rehearsal of {} is inconclusive: {cause}", part.id),
        )
        .stack(&self.stack.id)
        .step(&part.id)
        .hint(
            "Its real plan is checked at its turn, when earlier steps have been applied, so the window may stop there.",
        );
        place.into_iter().fold(finding, Finding::at)
    }

    /// Why no plan of it can be conclusive, whatever that plan says.
    pub fn unsure_input(&self) -> Option<Finding> {
        let (parts, graph) = (self.rehearser.parts, self.rehearser.graph);
        if let Some(earlier) = self.rehearser.latest_of(&self.stack.id, self.index) {
            return Some(self.doubt(
                &format!(
                    "it starts from the state that its step {} leaves, which does not exist yet",
                    parts[earlier].id
                ),
                None,
            ));
        }
        self.inputs.iter().find_map(|(index, input)| {
            let (part, edge) = (&parts[*index], graph.edge(&self.stack.id, parts[*index].stack));
            let read = edge.map(|edge| {
                edge.reads
                    .iter()
                    .find(|read| !part.asserts_unchanged(&read.output))
                    .map(|read| &read.place)
                    .or(edge.escape.as_ref())
            });
            if !input.is_conclusive() && read != Some(None) {
                return Some(
                    self.doubt(&format!("it reads {}, which has no conclusive plan", part.id), read.flatten()),
                );
            }
            let is_changing = |name: &str| input.changing_outputs().any(|changing| changing == name);
            let mut references = self
                .stack
                .references
                .iter()
                .filter(|it| it.arguments.is_none() && it.producers().iter().any(|id| id == part.stack));
            let through_api =
                references.find(|it| it.escape.is_some() || it.reads.iter().any(|read| is_changing(&read.output)))?;
            Some(self.doubt(
                &format!("it reads {} through tfe_outputs, which cannot be overlaid", part.id),
                Some(&through_api.place),
            ))
        })
    }

    async fn perform(&mut self) -> Result<Outcome> {
        self.take_turn().await;
        let spent = self.rehearser.spent_copies.borrow_mut().pop();
        let copy =
            self.rehearser.executor.private_copy(self.stack, CopyBackend::Real { spent: spent.map(Box::new) }).await?;
        let outcome = self.perform_in(&copy).await;
        self.rehearser.spent_copies.borrow_mut().push(copy);
        outcome
    }

    async fn take_turn(&mut self) {
        self.turn = self.rehearser.turns.acquire().await.ok();
    }

    async fn perform_in(&mut self, copy: &PrivateCopy) -> Result<Outcome> {
        let (executor, part) = (self.rehearser.executor, &self.rehearser.parts[self.index]);
        let (doubt, faults) = match part.role {
            Role::Unseen(reason) => (self.doubt(reason, None).into(), self.faults_in_code(copy).await),
            _ => match self.attempt_until_routed(copy).await? {
                Attempt::Planned(plan) => return self.conclude(copy, *plan).await,
                Attempt::Obstructed(reason) => (self.doubt(&reason, None).into(), self.faults_in_code(copy).await),
                Attempt::Failed(failure) => self.classify_failure(copy, failure).await,
            },
        };
        let state = pull_in(executor.session(), &copy.workdir, self.stack).await?;
        Ok(Outcome {
            doubt,
            faults,
            planned_outputs: PlannedOutputs::of_unseen(part, self.stack, &state),
            ..Outcome::default()
        })
    }

    /// What `validate` finds, unless that is only a missing file, which an earlier step may write.
    pub async fn faults_in_code(&self, copy: &PrivateCopy) -> Vec<Finding> {
        let lacks_only_files = |fault: &Finding| {
            let lines = |test: fn(&&String) -> bool| fault.evidence.iter().filter(test).count();
            self.index > 0 && lines(|line| !line.starts_with(' ')) == lines(|line| line.contains("no file"))
        };
        let verdict = validate_in(self.rehearser.executor.session(), &copy.workdir, self.stack).await;
        verdict
            .err()
            .into_iter()
            .flat_map(|failure| failure.0)
            .filter(|it| it.code != Code::PlanFailed || !lacks_only_files(it))
            .collect()
    }

    /// A plan shows which states are really read, also from modules that the scan has not seen.
    async fn attempt_until_routed(&mut self, copy: &PrivateCopy) -> Result<Attempt> {
        const MOST_CORRECTIONS: usize = 3;
        for _ in 0..MOST_CORRECTIONS {
            let attempt = self.attempt(copy, false).await?;
            let Attempt::Planned(plan) = &attempt else { return Ok(attempt) };
            let is_stub = |arguments: &Json| {
                self.inputs.keys().any(|part| arguments["config"]["path"].as_str() == stub(copy, *part).to_str())
            };
            let Some(routes) = self.routes.corrected(self.rehearser, self.index, &plan.state_reads, is_stub) else {
                return Ok(attempt);
            };
            self.turn = None;
            self.hear_from(routes.producers()).await;
            self.take_turn().await;
            self.routes = routes;
        }
        Ok(Attempt::Obstructed("which states it reads depends on what it reads from them".into()))
    }

    pub async fn attempt(&mut self, copy: &PrivateCopy, hopes: bool) -> Result<Attempt> {
        let planned_outputs =
            self.inputs.iter().map(|(index, input)| (*index, &input.planned_outputs)).filter(|(_, it)| !it.is_empty());
        let mut overlay = Overlay {
            copy,
            originals: &mut self.originals,
            routes: &self.routes,
            planned_outputs: &planned_outputs.collect(),
            hopes,
        };
        if let Some(reason) = overlay.write()? {
            return Ok(Attempt::Obstructed(reason));
        }
        let variables = self.rehearser.parts[self.index].step.map(|(_, step)| step.variables()).unwrap_or_default();
        let request = PlanRequest { variables, ..PlanRequest::default() };
        let planned = plan_in(self.rehearser.executor, &copy.workdir, self.stack, &request).await;
        Ok(planned.map_or_else(Attempt::Failed, |plan| Attempt::Planned(plan.into())))
    }

    async fn conclude(&mut self, copy: &PrivateCopy, mut plan: Plan) -> Result<Outcome> {
        let (executor, part) = (self.rehearser.executor, &self.rehearser.parts[self.index]);
        let doubt = self.unsure_input().or_else(|| self.unknown_provider()).or_else(|| self.reads_own_code(copy));
        let uncertain = self.uncertain_changes(copy, &plan, doubt.is_none()).await?;
        let has_consumers = self.rehearser.parts.len() > self.index + 1
            || self.rehearser.graph.consumers_of(&self.stack.id).next().is_some();
        let needs_types = (has_consumers && PlannedOutputs::needs_types(&plan))
            || plan.outputs.values().any(OutputChange::keeps_value);
        let state =
            if needs_types { Some(pull_in(executor.session(), &copy.workdir, self.stack).await?) } else { None };
        if let Some(state) = &state {
            plan.outputs = plan.outputs_against(state);
        }
        let planned_outputs = PlannedOutputs::of_plan(part, self.stack, &plan, state.as_ref());
        let is_judged = doubt.is_none() && !(plan.changes.is_empty() && planned_outputs.is_empty());
        let verdicts = if is_judged { executor.check_policies(self.stack, &plan).await? } else { Vec::new() };
        Ok(Outcome { plan: Some(plan), verdicts, doubt, uncertain, planned_outputs, ..Outcome::default() })
    }

    /// A function that lists or hashes the stack's own code sees the rewritten copy.
    fn reads_own_code(&self, copy: &PrivateCopy) -> Option<Finding> {
        let real = |path: &PathBuf| {
            Some(relative::of(
                &self.rehearser.executor.session().project.root,
                path.to_str()?.strip_prefix(&copy.path_prefix)?.as_ref(),
            ))
        };
        let file = self
            .originals
            .keys()
            .filter_map(real)
            .find(|file| self.stack.inputs.iter().any(|input| input.opened && input.covers(file)))?;
        Some(self.doubt(&format!("it opens or lists {file}, which the rehearsal has to rewrite"), None))
    }

    /// A provider that is given an unknown setting may plan against its default server, with no error.
    fn unknown_provider(&self) -> Option<Finding> {
        let flows = &self.stack.flows;
        let providers = flows.addresses().filter(|address| address.rsplit('.').nth(1) == Some("provider"));
        let sources =
            providers.flat_map(|address| flows.sources(address, None).into_iter().map(move |source| (address, source)));
        sources.into_iter().find_map(|(address, source)| {
            let ((part, _), Source::Output(_, name)) = (self.planned(source).filter(|(_, it)| !it.is_known)?, source)
            else {
                return None;
            };
            let cause = format!(
                "{address} is configured from {name}, which is unknown until {} is applied",
                self.rehearser.parts[part].id
            );
            Some(self.doubt(&cause, self.read_of(part, name).flatten()))
        })
    }
}
