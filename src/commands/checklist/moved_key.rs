//! The items for a state that moves to another key.
//!
//! A stack has one state, so a second stack that only repeats its outputs holds the new key until the last consumer has
//! moved. Then the real state takes that stack's place.

use std::collections::{BTreeMap, BTreeSet};

use super::code_base::Refusal;
use super::history::earlier_graphs;
use super::item::{Edit, Item, Phase, Proof, Splice};
use super::rewrite::Subject;
use crate::files::relative;
use crate::finding::{Code, Finding, Place, Result, join};
use crate::graph::{Location, Reference, Stack, StackGraph, Target, is_code_file, key_setting};
use crate::hcl::quoted;

struct Move<'a> {
    subject: &'a Subject<'a>,
    producer: &'a Stack,
    setting: &'static str,
    new_key: &'a str,
    new: Location,
    /// Absent when the producer has moved and nothing tells from where.
    old: Option<Location>,
    /// The stack that holds whichever of the two keys the producer does not.
    mirror: Option<&'a Stack>,
}

pub fn items(
    subject: &Subject,
    new_key: &str,
    old_key: Option<&str>,
    findings: &mut Vec<Finding>,
) -> Result<Vec<Item>> {
    let (project, producer) = (subject.project, subject.producers[0]);
    let usage = |message: String, hint: &str| Finding::error(Code::Usage, message).stack(&producer.id).hint(hint);
    let Some(setting) = key_setting(&producer.backend.kind).filter(|_| producer.location.key.known().is_some()) else {
        let message = format!("the state of {producer}, {}, has no known key to move", producer.location);
        return Err(
            usage(message, "If its backend is completed from outside, give the settings in tforch.yaml.").into()
        );
    };
    let at = |key: &str| producer.location_with(&project.root, setting, key);
    let new = at(new_key);
    let has_moved = new == producer.location;
    let former = || {
        let earlier = earlier_graphs(project, &[relative::name(new_key)]);
        earlier.iter().filter_map(|it| Some(it.stacks.get(&producer.id)?.location.clone())).find(|it| *it != new)
    };
    let old = if has_moved { old_key.map(at).or_else(former) } else { Some(producer.location.clone()) };
    let other_place = if has_moved { old.as_ref() } else { Some(&new) };
    let mirror =
        project.graph.stacks.values().find(|stack| stack.id != producer.id && Some(&stack.location) == other_place);
    let only_repeats = |stack: &Stack| {
        !stack.has_resources
            && stack.outputs.values().all(|output| output.is_repeat)
            && matches!(project.graph.producers_of(&stack.id), [only] if only.producer == producer.id)
    };
    if let Some(stranger) = mirror.filter(|stack| !has_moved && !only_repeats(stack)) {
        let message =
            format!("{new} is the state of {stranger}, which does more than repeat the outputs of {producer}");
        return Err(usage(message, "Moving there would overwrite it. Choose another key.").into());
    }
    let mirror = mirror.filter(|stack| only_repeats(stack));
    let moving = Move { subject, producer, setting, new_key, new, old, mirror };
    let doubts = moving.doubts(&project.graph);
    let mut items = vec![moving.expand(), moving.contract()];
    items.extend(project.graph.stacks.values().filter_map(|stack| moving.migrate(stack)));
    items.extend(doubts.iter().map(|doubt| Item::of_doubt(&project.graph, producer, doubt)));
    findings.extend(doubts);
    Ok(items)
}

impl Move<'_> {
    fn has_moved(&self) -> bool {
        self.new == self.producer.location
    }

    fn backend_place(&self) -> Place {
        self.producer.backend.place.clone().unwrap_or_else(|| Place::new(&self.producer.dir.as_str().into(), 1))
    }

    /// Whether a reference leads to a place, and to the stack that is there if there is one.
    fn leads_to(&self, reference: &Reference, place: &Location) -> bool {
        let stacks = &self.subject.project.graph.stacks;
        match &reference.target {
            // Terragrunt asks the unit itself, wherever its state is.
            _ if reference.dependency.is_some() => false,
            Target::Stacks(ids) => ids.iter().any(|id| stacks[id].location == *place),
            Target::Nothing | Target::Elsewhere => !reference.is_phantom && reference.location.may_be(place, &[]),
            Target::Unknown => false,
        }
    }

    fn doubts(&self, graph: &StackGraph) -> Vec<Finding> {
        let is_near = |reference: &Reference| match &self.old {
            _ if reference.dependency.is_some() => false,
            Some(old) => reference.target == Target::Unknown && reference.location.may_be(old, &[]),
            None => {
                matches!(reference.target, Target::Unknown | Target::Nothing) && reference.location.is_beside(&self.new)
            }
        };
        let casts_doubt = |finding: &&Finding| match finding.code {
            Code::UnresolvedReference | Code::ExternalState => {
                let mut references = finding.stack.iter().flat_map(|id| &graph.stacks[id].references);
                references.any(|it| it.is_subject_of(finding) && is_near(it))
            }
            _ => finding.hides_code(),
        };
        let doubt = |finding: &Finding| match finding.code {
            Code::ExternalState => finding.clone().hint("That may be the old key. Name the old key with --from."),
            _ => finding.clone().into_warning(),
        };
        graph.findings.iter().filter(casts_doubt).map(doubt).collect()
    }

    fn expand(&self) -> Item {
        let publisher = self.mirror.filter(|_| !self.has_moved());
        let edits = match publisher {
            _ if self.has_moved() => Vec::new(),
            Some(mirror) => {
                let missing: Vec<_> =
                    self.producer.outputs.keys().filter(|name| !mirror.outputs.contains_key(*name)).collect();
                let edit = |place| {
                    Edit::new(place, format!("repeat {} too", join(&missing)), Err("the stack exists already".into()))
                };
                mirror.backend.place.iter().filter(|_| !missing.is_empty()).map(edit).collect()
            }
            None => {
                let file = format!("{}-next/main.tf", self.producer.dir);
                let splices =
                    self.mirror_code(&file).map(|code| vec![Splice { file: file.clone(), range: 0..0, text: code }]);
                let Self { setting, new_key, producer, .. } = self;
                let action =
                    format!("add a stack with the {setting} {new_key}, which only repeats each output of {producer}");
                vec![Edit::new(&Place::new(&file.as_str().into(), 1), action, splices)]
            }
        };
        let proofs = if self.has_moved() { Vec::new() } else { vec![Proof::PlanIsEmpty] };
        let text = format!("Publish the outputs at {} too, and apply", self.new);
        let mut item = Item::new(Phase::Expand, publisher.unwrap_or(self.producer), text, edits, proofs);
        item.advice.push(format!("Until the contract phase, apply that stack after each apply of {}.", self.producer));
        item
    }

    fn mirror_code(&self, file: &str) -> Result<String, Refusal> {
        let (producer, kind) = (self.producer, quoted(&self.producer.backend.kind));
        if producer.env.is_some()
            || producer.dir == "."
            || producer.is_in_another_repository
            || self.subject.project.root.join(relative::parent(file)).exists()
        {
            return Err("there is no obvious folder for it".into());
        }
        if !producer.credentials.is_empty() {
            return Err("the backend's settings hold a credential".into());
        }
        let settings = producer.backend.settings.as_map().filter(|_| producer.backend.settings.is_known());
        let settings = settings.ok_or("the backend's settings are not all known")?;
        let local_path = producer.location.local_path().map(|path| relative::between(relative::parent(file), path));
        let written = |key: Option<&str>| {
            let mut values: BTreeMap<_, _> =
                settings.iter().filter_map(|(name, value)| Some((&**name, value.to_json()?))).collect();
            values.extend(key.map(|key| (self.setting, key.into())));
            let width = values.keys().map(|name| name.len()).max().unwrap_or_default();
            let literal = |value: &serde_json::Value| value.to_string().replace("${", "$${").replace("%{", "%%{");
            values.iter().map(|(name, value)| format!("    {name:width$} = {}\n", literal(value))).collect::<String>()
        };
        let new_path = self.new.local_path().map(|path| relative::between(relative::parent(file), path));
        let mut code = format!(
            "# Repeats the outputs of the stack beside it under its next key, until that state moves here.\n\n\
             terraform {{\n  backend {kind} {{\n{}  }}\n}}\n\n\
             data \"terraform_remote_state\" \"source\" {{\n  backend = {kind}\n  config = {{\n{}  }}\n}}\n",
            written(new_path.as_deref().or(Some(self.new_key))),
            written(local_path.as_deref()),
        );
        for (name, output) in &producer.outputs {
            // A null output is not in the state.
            let value = format!("try(data.terraform_remote_state.source.outputs.{name}, null)");
            let body = if output.secret {
                format!("  value     = {value}\n  sensitive = true\n")
            } else {
                format!("  value = {value}\n")
            };
            code += &format!("\noutput {} {{\n{body}}}\n", quoted(name));
        }
        Ok(code)
    }

    fn migrate(&self, consumer: &Stack) -> Option<Item> {
        let is_old = |reference: &&Reference| self.old.as_ref().is_some_and(|old| self.leads_to(reference, old));
        let behind: BTreeMap<_, _> = consumer.references.iter().filter(is_old).map(|it| (&it.place, it)).collect();
        let has_followed = consumer.references.iter().any(|reference| self.leads_to(reference, &self.new));
        if self.mirror.is_some_and(|mirror| mirror.id == consumer.id) || (behind.is_empty() && !has_followed) {
            return None;
        }
        let edit = |place: &&Place| {
            self.subject.code.line_edit(place, format!("read the state at {}", self.new), self.repoint(place), &[])
        };
        let proofs =
            self.old.iter().map(|old| Proof::HasLeft(old.clone().into())).chain([Proof::PlanIsEmpty]).collect();
        let text = format!("Read the state at {}, and apply", self.new);
        Some(Item::new(Phase::Migrate, consumer, text, behind.keys().map(edit).collect(), proofs))
    }

    /// Rewrites the key in a reference, if it is written out there and means the old state for every stack.
    fn repoint(&self, place: &Place) -> Result<Vec<Splice>, Refusal> {
        let old = self.old.as_ref().ok_or("the old key is not known")?;
        let mut spellings = BTreeSet::new();
        for (stack, reference) in self.subject.instances_of(place) {
            if !self.leads_to(reference, old) {
                return Err("the same block also reads another state".into());
            }
            let own_key = self.producer.backend.settings.as_map().and_then(|it| it.get(self.setting)?.as_text());
            spellings.insert(match old.local_path().zip(self.new.local_path()) {
                Some(paths) => <[&str; 2]>::from(paths)
                    .map(|path| if path.starts_with('/') { path.into() } else { relative::between(&stack.dir, path) }),
                None => [
                    own_key.filter(|_| !self.has_moved()).map_or(old.key.to_string(), |key| key.to_string()),
                    self.new_key.into(),
                ],
            });
        }
        let [[from, to]] = &Vec::from_iter(spellings)[..] else {
            return Err("stacks in different folders share the block".into());
        };
        self.subject.code.with_block("data", place, |file, block| {
            let (_, value) = block.entry("config", self.setting).ok_or("its key is not written in the block")?;
            let is_in_root =
                self.subject.instances_of(place).all(|(stack, it)| relative::parent(&it.place.file) == stack.dir);
            let start = ["", "./", "${path.root}/"].into_iter().chain(is_in_root.then_some("${path.module}/"));
            let mut start = start.filter(|start| start.is_empty() || old.local_path().is_some());
            let start = start
                .find(|start| file.text[value.clone()] == format!("\"{start}{}", &quoted(from)[1..]))
                .ok_or("its key is computed")?;
            Ok(vec![self.subject.code.splice(&place.file, value, &format!("\"{start}{}", &quoted(to)[1..]))])
        })
    }

    fn contract(&self) -> Item {
        let (code, producer, place) = (&self.subject.code, self.producer, self.backend_place());
        let mut edits = Vec::new();
        if !self.has_moved() {
            let splices = code.belongs_to(&place.file, |stack| stack.id == producer.id).and_then(|()| {
                if !is_code_file(relative::name(&place.file)) {
                    return Err("Terragrunt generates the backend".into());
                }
                code.with_block("backend", &place, |_, block| {
                    let is_final = !producer.settings.backend.contains_key(self.setting)
                        && producer.settings.backend_files.is_empty();
                    let value = block.value(self.setting).filter(|_| is_final);
                    let value = value.ok_or("the key may be set outside the backend block")?;
                    Ok(vec![code.splice(&place.file, value, &quoted(self.new_key))])
                })
            });
            let action = format!("set the backend's {} to {}", self.setting, self.new_key);
            edits.push(code.line_edit(&place, action, splices, &[]));
        }
        let files =
            self.mirror.iter().flat_map(|it| it.code_files.iter().filter(|file| relative::parent(file) == it.dir));
        for file in files {
            let is_mirror = |stack: &Stack| {
                self.mirror.is_some_and(|mirror| mirror.id == stack.id) && code.real_name(file) == **file
            };
            let opened = code.belongs_to(file, is_mirror).and_then(|()| code.open(file));
            let whole = opened.map(|text| vec![code.splice(file, 0..text.text.len(), "")]);
            edits.push(Edit::new(&Place::new(file, 1), "delete the file".into(), whole));
        }
        let text = format!("Move the state itself to {}", self.new);
        let mut item = Item::new(Phase::Contract, producer, text, edits, vec![Proof::PlanIsEmpty]);
        let engine = self.subject.project.engine_name(producer).unwrap_or("terraform");
        let engine = if producer.unit.is_some() { "terragrunt" } else { engine };
        item.advice.push(format!(
            "Before the edit, run `{engine} init` in {}. After it, and before any plan, run `{engine} init -migrate-state` there, and agree to overwrite the repeated outputs. Then delete what is left at the old key.",
            producer.dir
        ));
        item
    }
}
