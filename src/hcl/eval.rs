//! The partial evaluator. It never refuses: what it cannot work out becomes an unknown value with a reason.

use std::cell::Cell;
use std::collections::BTreeMap;

use super::syntax::{Call, For, Step};
use super::value::HEAVIEST;
use super::{Attribute, Expr, Name, Value, functions, operators};
use crate::finding::Place;

const MOST_STEPS: usize = 5_000_000;
/// Threads that evaluate need a stack that holds this many levels.
const DEEPEST: usize = 10_000;

/// A tracked object and the attribute of it that was read.
pub type Origin = (usize, Name);

/// What stands between a read and an error, should the attribute be missing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Guard {
    Plain,
    /// The read is in a branch or an instance that may be switched off.
    Conditional,
    /// `try`, `can`, `lookup` or a default takes over.
    Fallback,
    /// The attribute may as well belong to another object, so it is read only if this one has it.
    IfPresent,
}

#[derive(Clone, Copy)]
pub enum Template<'a> {
    /// Its path.
    File(&'a Value),
    Text(&'a Value),
}

/// Gives names their meaning, and hears what the code does with tracked objects and files.
pub trait Host {
    /// The value of a dotted name, and how many of its parts that took.
    fn lookup(&self, path: &[&str], place: &Place, guard: Guard) -> (Value, usize);
    fn read(&self, object: usize, attribute: &Name, place: &Place, guard: Guard) -> Value;
    /// The object went where it cannot be followed, so any of its attributes may be read.
    fn escape(&self, object: usize, place: &Place);
    /// The code holds a path. `opens` tells that a function reads the file.
    fn mention_path(&self, path: &Value, opens: bool);
    /// The code renders a template with these variables.
    fn mention_template(&self, _template: Template, _variables: &Value, _place: &Place) {}
    /// The code marks a value as sensitive.
    fn mention_secret(&self, _value: &Value) {}
    /// The result of a function that the host has of its own.
    fn function(&self, _name: &str, _arguments: &[Value], _evaluator: &Evaluator) -> Option<Value> {
        None
    }
    /// Whether a collection whose shape is not known must hold the origins of all that decides its shape.
    fn keeps_causes(&self) -> bool {
        false
    }
    fn read_file(&self, path: &str) -> Option<String>;
    fn budget(&self) -> &Budget;
}

/// The work left for one configuration, shared by all its evaluators.
#[derive(Default)]
pub struct Budget {
    steps: Cell<usize>,
    depth: Cell<usize>,
}

impl Budget {
    pub fn is_spent(&self) -> bool {
        self.steps.get() > MOST_STEPS
    }

    fn spend(&self, steps: usize) {
        self.steps.set(self.steps.get().saturating_add(steps));
    }
}

pub struct Evaluator<'a> {
    pub(super) host: &'a dyn Host,
    pub(super) place: Place,
    pub(super) guard: Guard,
    bindings: Vec<(Name, Value)>,
    /// The origins of the names that have been evaluated, if the host keeps causes.
    pub(super) causes: Vec<Origin>,
}

impl<'a> Evaluator<'a> {
    pub fn new(host: &'a dyn Host, place: Place, guard: Guard) -> Self {
        Self { host, place, guard, bindings: Vec::new(), causes: Vec::new() }
    }

    pub fn place(&self) -> &Place {
        &self.place
    }

    fn at_line(&mut self, line: u32) -> &mut Self {
        self.place.line = line;
        self
    }

    /// Does `work` with further names in scope and at least this guard.
    pub fn within<T>(&mut self, names: Vec<(Name, Value)>, guard: Guard, work: impl FnOnce(&mut Self) -> T) -> T {
        let (outer_names, outer_guard) = (self.bindings.len(), self.guard);
        self.bindings.extend(names);
        self.guard = guard.max(outer_guard);
        let result = work(self);
        self.bindings.truncate(outer_names);
        self.guard = outer_guard;
        result
    }

    pub fn attribute(&mut self, attribute: &Attribute) -> Value {
        self.place = attribute.place.clone();
        self.evaluate(&attribute.value)
    }

    pub fn evaluate(&mut self, expression: &Expr) -> Value {
        let budget = self.host.budget();
        budget.spend(if budget.depth.get() > DEEPEST { MOST_STEPS } else { 1 });
        if budget.is_spent() {
            return self.unknown("the code takes too long to evaluate");
        }
        budget.depth.set(budget.depth.get() + 1);
        let earlier_causes = self.causes.len();
        let mut value = self.dispatch(expression);
        if !value.is_known() && self.host.keeps_causes() {
            value = self.with_causes(expression, value, earlier_causes);
        }
        budget.depth.set(budget.depth.get() - 1);
        if value.weight() > HEAVIEST {
            self.escape(&value);
            return self.unknown("a value is too large to follow");
        }
        value
    }

    fn dispatch(&mut self, expression: &Expr) -> Value {
        match expression {
            Expr::Literal(value) => {
                if matches!(value, Value::Text(text) if text.starts_with("../")) {
                    self.host.mention_path(value, false);
                }
                value.clone()
            }
            Expr::Template(parts) => self.template(parts),
            Expr::Join(list) => match self.evaluate(list) {
                Value::List(parts) => self.concatenate(&parts),
                other => self.give_up(&[other], "a template repeats an unknown number of times"),
            },
            Expr::Tuple(items) => Value::list(items.iter().map(|item| self.evaluate(item))),
            Expr::Object(items) => {
                let entries = items.iter().map(|(key, value)| (self.evaluate(key), self.evaluate(value))).collect();
                self.object(entries)
            }
            Expr::Name(name, steps, line) => self.at_line(*line).name(name, steps),
            Expr::Select(subject, steps, line) => {
                let subject = self.evaluate(subject);
                self.at_line(*line).follow(subject, steps)
            }
            Expr::Call(call) => self.call(call),
            Expr::Conditional(parts) => self.conditional(parts),
            Expr::Unary(operator, operand) => {
                let operand = self.evaluate(operand);
                operators::unary(self, *operator, operand)
            }
            Expr::Binary(operator, operands) => {
                let operands = [self.evaluate(&operands[0]), self.evaluate(&operands[1])];
                operators::binary(self, *operator, &operands)
            }
            Expr::For(each) => self.for_each(each),
        }
    }

    fn template(&mut self, parts: &[Expr]) -> Value {
        let evaluate = |part: &Expr| match part {
            Expr::Literal(text) => text.clone(),
            _ => self.evaluate(part),
        };
        let values: Vec<_> = parts.iter().map(evaluate).collect();
        let text = self.concatenate(&values);
        let is_path = match parts.first() {
            Some(Expr::Name(name, ..)) => &**name == "path",
            Some(Expr::Literal(Value::Text(start))) => start.starts_with("../"),
            _ => false,
        };
        if is_path {
            self.host.mention_path(&text, false);
        }
        text
    }

    pub(super) fn concatenate(&self, parts: &[Value]) -> Value {
        let unfit = |part: &Value| matches!(part, Value::Null | Value::List(_) | Value::Set(_) | Value::Map(_));
        parts.iter().for_each(|part| self.escape(part));
        if parts.iter().any(unfit) {
            return self.fail("a null or a collection is put into a string");
        }
        let text = Value::concatenate(parts.iter().flat_map(Value::pieces));
        self.charge(&text);
        text
    }

    pub(super) fn object(&self, entries: Vec<(Value, Value)>) -> Value {
        let (known, unknown): (Vec<_>, Vec<_>) = entries.into_iter().partition(|(key, _)| key.as_text().is_some());
        let map = Value::map(known.into_iter().filter_map(|(key, value)| Some((key.as_text()?, value))));
        if unknown.is_empty() {
            return map;
        }
        Value::merged(vec![map, Value::many(unknown.into_iter().map(|(_, value)| value).collect())])
    }

    fn name(&mut self, name: &Name, steps: &[Step]) -> Value {
        if let Some((_, value)) = self.bindings.iter().rev().find(|(bound, _)| bound == name) {
            return self.follow(value.clone(), steps);
        }
        let written = steps.iter().take(3).map_while(|step| match step {
            Step::Attribute(name) | Step::Index(Expr::Literal(Value::Text(name))) => Some(&**name),
            _ => None,
        });
        let path: Vec<&str> = [&**name].into_iter().chain(written).collect();
        let (value, taken) = self.host.lookup(&path, &self.place, self.guard);
        self.follow(value, &steps[taken.clamp(1, path.len()) - 1..])
    }

    fn conditional(&mut self, [condition, then, otherwise]: &[Expr; 3]) -> Value {
        let condition = self.evaluate(condition);
        // Both branches are followed: other variables would take the other one, and its reads must be known.
        let branches =
            self.within(Vec::new(), Guard::Conditional, |this| [this.evaluate(then), this.evaluate(otherwise)]);
        let Some(choice) = condition.as_bool() else {
            if condition.is_known() || condition.fails() {
                branches.iter().for_each(|branch| self.escape(branch));
                return self.fail("a condition is not a bool");
            }
            let may_fail = branches.iter().any(Value::fails).then(|| condition.clone());
            return Value::one_of(branches.into_iter().chain(may_fail).collect(), &condition);
        };
        let (taken, other) = (&branches[usize::from(!choice)], &branches[usize::from(choice)]);
        match (taken, other) {
            _ if other.tracks() => Value::one_of(branches.to_vec(), &condition),
            (Value::Number(_) | Value::Bool(_), Value::Text(_) | Value::Partial(_)) => {
                Value::concatenate(taken.pieces())
            }
            // If the other branch turns out to be a string, this one becomes a string too.
            (Value::Number(_) | Value::Bool(_), Value::Unknown(_) | Value::OneOf(_)) => {
                self.unknown("the type of the other branch is not known")
            }
            _ if taken.when_on().is_some() => taken.clone(),
            _ => taken.clone().or_when_on(other.when_on().unwrap_or(other).clone()),
        }
    }

    fn for_each(&mut self, each: &For) -> Value {
        let collection = self.evaluate(&each.collection);
        let result = self.comprehend(each, &collection, each.filter.as_ref());
        let is_emptied = result.is_known()
            && result.is_childless()
            && (collection.when_on().is_some() || !collection.is_childless());
        if !is_emptied {
            if collection.is_known() && collection.is_childless() {
                // Other variables would give it elements, and what it would read then must be known.
                let any = self.unknown("the collection is empty");
                self.within(Vec::new(), Guard::Conditional, |this| this.comprehend(each, &any, each.filter.as_ref()));
            }
            return result;
        }
        // An empty result is most often a feature that is switched off, and what it would read must still be known.
        let source = collection.when_on().unwrap_or(&collection);
        result.or_when_on(self.within(Vec::new(), Guard::Conditional, |this| this.comprehend(each, source, None)))
    }

    fn comprehend(&mut self, each: &For, collection: &Value, filter: Option<&Expr>) -> Value {
        let (elements, mut exact) = self.elements(collection);
        let mut results = Vec::new();
        for (key, value) in elements {
            let mut names = vec![(each.value_name.clone(), value)];
            names.extend(each.key_name.clone().map(|name| (name, key)));
            self.within(names, Guard::Plain, |this| {
                let keep = filter.map_or(Some(true), |filter| this.evaluate(filter).as_bool());
                exact &= keep.is_some();
                if keep != Some(false) {
                    let guard = if keep.is_some() { Guard::Plain } else { Guard::Conditional };
                    this.within(Vec::new(), guard, |this| {
                        let key = each.key.as_ref().map_or(Value::Null, |key| this.evaluate(key));
                        results.push((key, this.evaluate(&each.value)));
                    });
                }
            });
        }
        if collection.fails() || (collection.is_known() && !exact && collection.is_childless()) {
            results.iter().for_each(|(_, value)| self.escape(value));
            return self.fail("a for expression is not given a collection");
        }
        if each.groups {
            results = group(results);
        }
        match (&each.key, exact) {
            (None, true) => Value::list(results.into_iter().map(|(_, value)| value)),
            (None, false) => Value::many(results.into_iter().map(|(_, value)| value).collect()),
            (Some(_), true) => match (results.len(), self.object(results)) {
                (count, Value::Map(map)) if map.len() < count && !map.values().any(Value::tracks) => {
                    self.fail("a for expression repeats a key")
                }
                (_, object) => object,
            },
            (Some(_), false) => Value::one_of(vec![self.object(results), Value::map([])], collection),
        }
    }

    fn call(&mut self, call: &Call) -> Value {
        let count = call.arguments.len();
        let mut arguments = Vec::with_capacity(count);
        for (index, argument) in call.arguments.iter().enumerate() {
            let caught = &*call.name == "can" || (&*call.name == "try" && index + 1 < count);
            let guard = if caught { Guard::Fallback } else { Guard::Plain };
            arguments.push(self.within(Vec::new(), guard, |this| this.evaluate(argument)));
        }
        self.place.line = call.line;
        if call.expands_last
            && let Some(last) = arguments.pop()
        {
            match last.as_sequence() {
                Some(items) => arguments.extend_from_slice(items),
                None => return functions::call_with_unknown_rest(self, &call.name, arguments, &last),
            }
        }
        let result = functions::call(self, &call.name, &arguments);
        // These walk no collection, so one call for each key of a wide map is little work.
        if !matches!(&*call.name, "lookup" | "element" | "length" | "try" | "can") {
            arguments.iter().chain([&result]).for_each(|value| self.charge(value));
        }
        let is_collection = result.as_sequence().is_some() || result.as_map().is_some();
        if !is_collection || !result.is_childless() || arguments.iter().all(|argument| argument.when_on().is_none()) {
            return result;
        }
        let switched_on: Vec<_> =
            arguments.iter().map(|argument| argument.when_on().unwrap_or(argument).clone()).collect();
        result.or_when_on(
            self.within(Vec::new(), Guard::Conditional, |this| functions::call(this, &call.name, &switched_on)),
        )
    }

    /// Counts the work of building or walking a value.
    pub(super) fn charge(&self, value: &Value) {
        self.host.budget().spend(if let Value::Text(text) = value { text.len() / 64 } else { value.weight() / 16 });
    }

    /// Reports every tracked object in the value as used in a way that cannot be followed.
    pub fn escape(&self, value: &Value) {
        match value {
            Value::Tracked(object) => self.host.escape(*object, &self.place),
            _ if value.tracks() => value.children().into_iter().for_each(|child| self.escape(child)),
            _ => {}
        }
    }

    /// The unknown result of an operation on these values.
    pub fn give_up(&self, values: &[Value], reason: &str) -> Value {
        values.iter().for_each(|value| self.escape(value));
        Value::unknown_from(values, || self.unknown(reason))
    }

    pub(super) fn unknown(&self, reason: &str) -> Value {
        Value::unknown(reason, Some(self.place.clone()))
    }

    pub(super) fn fail(&self, reason: &str) -> Value {
        Value::failure(reason, Some(self.place.clone()))
    }
}

/// Gathers the values of equal keys, as `...` does in a for expression.
fn group(results: Vec<(Value, Value)>) -> Vec<(Value, Value)> {
    let (mut known, mut grouped) = (BTreeMap::<Name, Vec<Value>>::new(), Vec::new());
    for (key, value) in results {
        match key.as_text() {
            Some(name) => known.entry(name).or_default().push(value),
            None => grouped.push((key, Value::many(vec![value]))),
        }
    }
    grouped.extend(known.into_iter().map(|(name, values)| (Value::Text(name), Value::list(values))));
    grouped
}
