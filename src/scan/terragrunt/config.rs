//! One configuration with the files that it includes. Each of its values is worked out when it is first needed.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use super::files::ConfigFile;
use super::merging::{self, Strategy};
use super::reading::Reading;
use crate::finding::Place;
use crate::hcl::{Body, Evaluator, Name, Value};

/// The index of the part that is the configuration's own file.
pub const OWN: usize = 0;

pub struct Config<'a> {
    pub reading: &'a Reading<'a>,
    /// The folder of its own file, from which the paths in an included file start too.
    pub dir: String,
    /// Its own file, then those that it includes, as they are written.
    pub parts: Vec<Part>,
    slots: RefCell<BTreeMap<Symbol, Option<Value>>>,
}

pub struct Part {
    pub file: Arc<ConfigFile>,
    /// That of its `include` block, which may be empty. The other parts have none.
    pub label: Option<Name>,
    pub strategy: Strategy,
    /// It wins over the configuration's own file, as what a `terragrunt.stack.hcl` adds to a unit does.
    pub overrides: bool,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Symbol {
    Local(usize, Name),
    Field(usize, Name),
    Merged(Name),
    Dependency(Name),
    Feature(Name),
    Values,
}

/// One file of a configuration, in which names have their meaning.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub config: &'a Config<'a>,
    pub part: usize,
}

impl<'a> Config<'a> {
    /// Without its includes.
    pub fn alone(reading: &'a Reading<'a>, file: Arc<ConfigFile>) -> Self {
        let dir = file.dir().into();
        let parts = vec![Part { file, label: None, strategy: Strategy::Shallow, overrides: false }];
        Self { reading, dir, parts, slots: RefCell::default() }
    }

    pub fn with_parts(mut self, parts: Vec<Part>) -> Self {
        self.parts.extend(parts);
        Self { slots: RefCell::default(), ..self }
    }

    pub fn scope(&self, part: usize) -> Scope<'_> {
        Scope { config: self, part }
    }

    /// The parts that are merged. Each wins over those after it.
    pub fn merged_scopes(&self) -> impl Iterator<Item = Scope<'_>> {
        let others = (1..self.parts.len()).rev().filter(|&at| self.parts[at].strategy != Strategy::NoMerge);
        let above = others.clone().filter(|&at| self.parts[at].overrides);
        above.chain([OWN]).chain(others.filter(|&at| !self.parts[at].overrides)).map(|part| self.scope(part))
    }

    pub fn once(&self, symbol: Symbol, place: &Place, work_out: impl FnOnce() -> Value) -> Value {
        if let Some(slot) = self.slots.borrow().get(&symbol) {
            return slot.clone().unwrap_or_else(|| Value::unknown("the value depends on itself", Some(place.clone())));
        }
        self.slots.borrow_mut().insert(symbol.clone(), None);
        let value = work_out();
        self.slots.borrow_mut().insert(symbol, Some(value.clone()));
        value
    }

    /// A top-level attribute or block, merged over all the parts. Null if none has it.
    pub fn merged(&self, name: &str) -> Value {
        self.once(Symbol::Merged(name.into()), &self.scope(OWN).top(), || self.merge(name))
    }

    fn merge(&self, name: &str) -> Value {
        self.merged_scopes().fold(Value::Null, |upper, scope| {
            let lower = scope.field(name);
            match (name, scope.own().strategy) {
                ("inputs", Strategy::Deep) => merging::deep(&scope.evaluator(&scope.top()), &lower, &upper),
                ("inputs" | "generate", _) => merging::shallow(&lower, &upper),
                ("terraform", _) => merging::terraform_blocks(&lower, &upper),
                _ if upper == Value::Null => lower,
                _ => upper,
            }
        })
    }

    /// Where the attribute or block that counts is written.
    pub fn place_of(&self, name: &str) -> Place {
        let written = self.merged_scopes().find_map(|scope| scope.place_of(name).cloned());
        written.unwrap_or_else(|| self.scope(OWN).top())
    }

    /// Evaluates all that Terragrunt does, so that every read is heard and every file is noted.
    pub fn evaluate(&self) {
        self.dependencies();
        for scope in (0..self.parts.len()).map(|part| self.scope(part)) {
            scope.file().locals.keys().for_each(|name| drop(scope.local(name)));
            scope.field_names().for_each(|name| drop(scope.field(name)));
        }
    }

    /// What `read_terragrunt_config` gives.
    pub fn as_value(&self) -> Value {
        self.evaluate();
        let names = self.merged_scopes().flat_map(|scope| scope.field_names());
        let fields = names.cloned().chain(["inputs".into()]).map(|name| (name.clone(), self.merged(&name)));
        let own = [("locals".into(), self.scope(OWN).locals()), ("dependency".into(), self.dependencies())];
        Value::map(fields.chain(own).chain([("feature".into(), self.features())]))
    }
}

impl<'a> Scope<'a> {
    pub fn own(&self) -> &'a Part {
        &self.config.parts[self.part]
    }

    pub fn file(&self) -> &'a ConfigFile {
        &self.own().file
    }

    pub fn top(&self) -> Place {
        Place::new(&self.file().name, 1)
    }

    pub fn local(&self, name: &str) -> Option<Value> {
        let local = self.file().locals.get(name)?;
        let evaluate = || self.evaluator(&local.place).attribute(local);
        Some(self.config.once(Symbol::Local(self.part, local.name.clone()), &local.place, evaluate))
    }

    pub fn locals(&self) -> Value {
        Value::map(self.file().locals.keys().filter_map(|name| Some((name.clone(), self.local(name)?))))
    }

    /// The top-level attributes and blocks that are plain data.
    pub fn field_names(&self) -> impl Iterator<Item = &'a Name> + use<'a> {
        let Body { attributes, blocks } = &self.file().body;
        let names = attributes.iter().map(|it| &it.name).chain(blocks.iter().map(|it| &it.kind));
        names.filter(|name| !matches!(&***name, "include" | "dependency" | "feature"))
    }

    pub fn place_of(&self, name: &str) -> Option<&'a Place> {
        let body = &self.file().body;
        let block = || body.blocks.iter().find(|block| &*block.kind == name).map(|block| &block.place);
        body.attribute(name).map(|attribute| &attribute.place).or_else(block)
    }

    /// A top-level attribute, or a block as an object. Blocks with labels make an object of those. Null if it is absent.
    pub fn field(&self, name: &str) -> Value {
        let Some(place) = self.place_of(name) else { return Value::Null };
        self.config.once(Symbol::Field(self.part, name.into()), place, || {
            member(&mut self.evaluator(place), &self.file().body, name)
        })
    }
}

fn member(evaluator: &mut Evaluator, body: &Body, name: &str) -> Value {
    let mut value = body.attribute(name).map_or(Value::Null, |attribute| evaluator.attribute(attribute));
    for block in body.blocks.iter().filter(|block| &*block.kind == name) {
        let labelled = |inner, label: &Name| Value::map([(label.clone(), inner)]);
        value = merging::shallow(&value, &block.labels.iter().rfold(object_of(evaluator, &block.body), labelled));
    }
    value
}

pub fn object_of(evaluator: &mut Evaluator, body: &Body) -> Value {
    let mut members = BTreeMap::new();
    for name in body.attributes.iter().map(|it| &it.name).chain(body.blocks.iter().map(|it| &it.kind)) {
        members.entry(name.clone()).or_insert_with(|| member(evaluator, body, name));
    }
    Value::map(members)
}
