//! Setting a Terragrunt unit up to be run, and refusing what Terragrunt would let through.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use camino::Utf8Path;
use serde_json::Value as Json;

use super::session::Session;
use super::stand_ins::{StandIns, TEXT};
use crate::finding::{Failure, Result, error};
use crate::graph::{Dependency, Reference, Stack, StackGraph, UnitSource};
use crate::hcl::Value;
use crate::tf::{Plan, Terragrunt, UnitSetup, Workdir};

/// `graph` has the stack, and its files are below `root`.
pub fn unit_setup(terragrunt: Rc<Terragrunt>, graph: &StackGraph, root: &Utf8Path, stack: &Stack) -> Result<UnitSetup> {
    let mut dependencies = BTreeMap::new();
    for reference in &stack.references {
        let Some(dependency) = reference.dependency.as_ref().filter(|it| it.reads_state) else { continue };
        let Some(file) = &dependency.config_file else {
            let finding = error!(
                PlanFailed,
                "{stack} cannot be run, since the `config_path` of its {} cannot be worked out", reference.name
            );
            let hint = "If it comes from `get_env`, give that variable under `env` in tforch.yaml.";
            return Err(finding.stack(&stack.id).at(&reference.place).hint(hint).into());
        };
        dependencies.insert(reference.name.to_string(), root.join(file));
    }
    let stand_ins = StandIns::of(graph, root, stack);
    let secret = stack.variables.iter().filter(|(_, variable)| variable.secret);
    Ok(UnitSetup {
        terragrunt,
        dir: root.join(&stack.dir),
        dependencies,
        stand_ins: stand_ins.attempts(),
        secret_variables: secret.map(|(name, _)| name.to_string()).collect(),
        needs_rendering: ["extra_arguments", "\"skip\""].iter().any(|word| stand_ins.mentions(word))
            || (stand_ins.mentions("generate") && stack.unit.as_ref().is_some_and(|it| it.source == UnitSource::Own)),
    })
}

pub fn learn_unit_secrets(session: &Session<'_>, stack: &Stack, workdir: &Workdir) {
    let Some(unit) = workdir.unit() else { return };
    let mut secrets = session.secrets.borrow_mut();
    unit.take_secrets().iter().for_each(|secret| secrets.learn(secret));
    for read in unit.reads() {
        read.outputs
            .iter()
            .for_each(|outputs| secrets.learn_copied(&session.project.graph, stack, &read.name, outputs));
    }
}

/// By hand, such a state lies in `.terragrunt-cache`. Here the unit would seem to have none, and a new one would be deleted.
pub fn refuse_state_in_cache(stack: &Stack, workdir: &Workdir) -> Result<()> {
    let is_kept = |(kind, settings): (String, Json)| {
        kind != "local" || settings["path"].as_str().is_some_and(|it| it.starts_with('/'))
    };
    if !workdir.is_downloaded() || workdir.backend_in_use().is_some_and(is_kept) {
        return Ok(());
    }
    let finding =
        error!(NoAccess, "the state of {stack} is a file in Terragrunt's cache folder, which tforch does not use");
    let hint = "Give the unit a backend, or a local one with an absolute `path`, and move the state there.";
    Err(finding.stack(&stack.id).at(&stack.backend.place).hint(hint).into())
}

/// A hook may have written one into a file while the folder was prepared.
pub fn refuse_stand_ins(stack: &Stack, plan: &Plan) -> Result<()> {
    let values = plan.changes.iter().map(|it| &it.after).chain(plan.outputs.values().map(|it| &it.after));
    if stack.unit.is_none() || !values.into_iter().any(|value| value.to_string().to_lowercase().contains(TEXT)) {
        return Ok(());
    }
    let finding =
        error!(PlanFailed, "the plan of {stack} holds \"{TEXT}\", which stood in for an output that did not exist yet");
    let hint =
        "A hook has probably kept it in a file. Apply the unit's dependencies first, and then the unit by itself.";
    Err(finding.stack(&stack.id).hint(hint).into())
}

/// Fails if the plan that has just been made rests on a value of `mock_outputs`.
pub fn refuse_mocks(stack: &Stack, workdir: &Workdir) -> Result<()> {
    let Some((unit, given)) = stack.unit.as_ref().zip(workdir.unit().map(|unit| unit.given_outputs())) else {
        return Ok(());
    };
    let mut used = unit.other_origins.clone();
    unit.inputs.visit_unknowns(&mut |unknown| used.extend(unknown.origins.iter().cloned()));
    let mocked = |(index, reference): (usize, &Reference)| {
        let dependency = reference.dependency.as_ref()?;
        let named = used.iter().filter(|(at, _)| *at == index).map(|(_, name)| &**name);
        let all =
            dependency.mocks.as_map().filter(|_| reference.escape.is_some()).into_iter().flat_map(|mocks| mocks.keys());
        // Whole outputs in an input are followed into the module.
        let within = reference.reads.iter().filter(|_| unit.inputs.tracks()).map(|read| &read.output);
        let names: BTreeSet<&str> = named.chain(all.chain(within).map(|name| &**name)).collect();
        let outputs = given.get(&*reference.name);
        let name = names.into_iter().find(|name| is_mocked(dependency, name, outputs))?;
        let why = if outputs.is_some() {
            "the dependency does not publish it"
        } else {
            "Terragrunt does not read that state"
        };
        let hint = match outputs {
            None => "With `skip_outputs` or `enabled = false`, write the value in `inputs` instead.",
            Some(_) => {
                "Apply the dependency first, or in the same command. If the output is optional, take its mock away."
            }
        };
        let finding =
            error!(SilentFallback, "the plan of {stack} would take the mock of {}.outputs.{name}", reference.name);
        let place =
            reference.reads.iter().find(|read| &*read.output == name).map_or(&reference.place, |read| &read.place);
        Some(finding.stack(&stack.id).output(name).at(place).evidence([why.to_owned()]).hint(hint))
    };
    Failure::if_errors(stack.references.iter().enumerate().filter_map(mocked).collect()).map(drop)
}

/// `outputs` is what Terragrunt was given for the dependency, if it asked.
fn is_mocked(dependency: &Dependency, name: &str, outputs: Option<&Json>) -> bool {
    let real = outputs.and_then(Json::as_object).filter(|outputs| !outputs.is_empty());
    let mock = dependency.mocks.as_map().map_or(Some(&dependency.mocks), |mocks| mocks.get(name));
    let published = real.and_then(|it| it.get(name));
    let may_fill = real.is_none() || (dependency.merges_mocks && (published.is_none() || dependency.merges_deeply));
    may_fill && mock.is_some_and(|mock| fills_gap(mock, published))
}

/// A deep merge also fills in the keys of a map.
fn fills_gap(mock: &Value, real: Option<&Json>) -> bool {
    match (mock, real) {
        (Value::Null, _) => false,
        (_, None) => true,
        (Value::Map(fields), Some(Json::Object(real))) => {
            fields.iter().any(|(key, mock)| fills_gap(mock, real.get(&**key)))
        }
        _ => false,
    }
}
