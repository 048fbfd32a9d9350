//! The places in one module's text where an output is surely picked from a data source, and from nothing else.
//!
//! The evaluator follows more: into other modules, and through `merge`. But there a name may also serve a value that
//! is no data source's, so renaming it is not safe.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::{Range, RangeInclusive};
use std::rc::Rc;

use ::hcl::edit::expr::{Expression, ForExpr, FuncCall, Traversal, TraversalOperator};
use ::hcl::edit::structure::Block;
use ::hcl::edit::template::ForDirective;
use ::hcl::edit::visit::{self, Visit};
use ::hcl::edit::{Decorated, Span};

use super::{Editable, key_name};

const HOLDERS: [&str; 3] = ["outputs", "values", "nonsensitive_values"];
const ARGUMENTS: [&str; 6] = ["backend", "config", "workspace", "defaults", "organization", "id"];
/// A longer chain of locals is not followed, so that the stack cannot overflow.
const MOST_HOPS: usize = 24;

pub struct Selection {
    /// The index of its file.
    pub file: usize,
    pub output: String,
    /// Where the output's name is written.
    pub range: Range<usize>,
    /// The lines of the whole expression.
    pub lines: RangeInclusive<u32>,
    /// The names of the data sources that it may be picked from.
    pub sources: BTreeSet<String>,
}

#[derive(Clone)]
enum Shape {
    Other,
    /// A null or an empty collection, which stands in for any shape.
    Empty,
    Source(BTreeSet<String>),
    Outputs(BTreeSet<String>),
    Each(Rc<Shape>),
    Fields(Rc<BTreeMap<String, Shape>>),
}

impl Shape {
    fn or(self, other: Self) -> Self {
        match (self, other) {
            (Self::Empty, shape) | (shape, Self::Empty) => shape,
            (Self::Source(ours), Self::Source(theirs)) => Self::Source(&ours | &theirs),
            (Self::Outputs(ours), Self::Outputs(theirs)) => Self::Outputs(&ours | &theirs),
            (ours @ Self::Each(_), theirs @ Self::Each(_)) => ours.element().or(theirs.element()).each(),
            _ => Self::Other,
        }
    }

    fn each(self) -> Self {
        if matches!(self, Self::Other | Self::Empty) { self } else { Self::Each(self.into()) }
    }

    fn element(&self) -> Self {
        match self {
            Self::Each(element) => (**element).clone(),
            Self::Fields(fields) => fields.values().cloned().fold(Self::Empty, Self::or),
            _ => Self::Other,
        }
    }
}

#[derive(Default)]
struct Flow<'a> {
    files: &'a [&'a Editable],
    source_types: &'a [&'a str],
    locals: HashMap<String, Shape>,
    hops: usize,
    file: usize,
    names: Vec<(String, Shape)>,
    found: BTreeMap<(usize, usize), Selection>,
}

/// The outputs of a Terragrunt dependency, under the name that its reference has.
fn dependency(label: &str) -> Shape {
    Shape::Outputs([format!("dependency.{label}")].into())
}

pub fn selections(files: &[&Editable], source_types: &[&str]) -> Vec<Selection> {
    let mut flow = Flow { files, source_types, ..Flow::default() };
    for (index, file) in files.iter().enumerate() {
        flow.file = index;
        flow.visit_body(&file.body);
    }
    flow.found.into_values().collect()
}

impl Flow<'_> {
    fn shape(&mut self, expression: &Expression) -> Shape {
        match expression {
            Expression::Null(_) => Shape::Empty,
            Expression::Parenthesis(inner) => self.shape(inner.inner()),

            Expression::StringTemplate(template)
                if let Some(only) = template.as_single_element().and_then(|it| it.as_interpolation()) =>
            {
                self.shape(&only.expr)
            }
            Expression::Variable(name) => self.bound(name).unwrap_or(Shape::Other),
            Expression::Traversal(traversal) => self.traversal(traversal),
            Expression::FuncCall(call) => self.call(call),
            Expression::ForExpr(each) => self.for_each(each),
            Expression::Conditional(choice) => {
                self.shape(&choice.cond_expr);
                self.shape(&choice.true_expr).or(self.shape(&choice.false_expr))
            }
            Expression::Array(items) => items.iter().fold(Shape::Empty, |all, item| all.or(self.shape(item))).each(),
            Expression::Object(items) if items.is_empty() => Shape::Empty,
            Expression::Object(items) => {
                let fields = items.iter().map(|(key, value)| {
                    self.visit_object_key(key);
                    (key_name(key).map(String::from), self.shape(value.expr()))
                });
                let fields: Vec<_> = fields.collect();
                let named = fields.into_iter().map(|(name, shape)| Some((name?, shape)));
                named.collect::<Option<BTreeMap<_, _>>>().map_or(Shape::Other, |fields| Shape::Fields(fields.into()))
            }
            _ => {
                visit::visit_expr(self, expression);
                Shape::Other
            }
        }
    }

    fn bound(&self, name: &str) -> Option<Shape> {
        self.names.iter().rev().find(|(bound, _)| bound == name).map(|(_, shape)| shape.clone())
    }

    fn traversal(&mut self, traversal: &Traversal) -> Shape {
        let (steps, whole) = (&traversal.operators[..], traversal.span().unwrap_or_default());
        let word = |index: usize| match steps.get(index).map(Decorated::value) {
            Some(TraversalOperator::GetAttr(name)) => Some(name.as_str()),
            _ => None,
        };
        let root = traversal.expr.as_variable().map(|name| name.as_str()).filter(|name| self.bound(name).is_none());
        let (shape, taken) = match (root, word(0), word(1)) {
            (Some("dependency"), Some(label), Some("outputs")) => (dependency(label), 2),
            // Another file's block, by way of `read_terragrunt_config` or an exposed `include`.
            (Some("local" | "include"), ..)
                if let Some(at) =
                    (0..2).find(|&at| word(at) == Some("dependency") && word(at + 2) == Some("outputs"))
                    && let Some(label) = word(at + 1) =>
            {
                (dependency(label), at + 3)
            }
            (Some("dependency"), Some(label), _) => {
                (Shape::Fields(BTreeMap::from([("outputs".into(), dependency(label))]).into()), 1)
            }
            (Some("local"), Some(name), _) => (self.local(name), 1),
            (Some("data"), Some(kind), Some(name)) if self.source_types.contains(&kind) => (self.source(kind, name), 2),
            _ => (self.shape(&traversal.expr), 0),
        };
        self.follow(shape, &steps[taken..], &whole)
    }

    fn source(&self, kind: &str, name: &str) -> Shape {
        let blocks = self.files.iter().flat_map(|file| file.blocks("data"));
        let mut blocks = blocks.filter(|it| it.block.labels.iter().map(|label| label.as_str()).eq([kind, name]));
        let one = Shape::Source([name.to_owned()].into());
        if blocks.any(|it| it.attribute("count").or(it.attribute("for_each")).is_some()) { one.each() } else { one }
    }

    fn local(&mut self, name: &str) -> Shape {
        if let Some(known) = self.locals.get(name) {
            return known.clone();
        }
        let files = self.files.iter().enumerate();
        let definitions: Vec<_> = files
            .flat_map(|(index, file)| {
                file.blocks("locals").filter_map(move |it| Some((index, it.block.body.get_attribute(name)?)))
            })
            .collect();
        // Of a local that an override file defines again, the text does not tell which holds.
        let (&[(file, definition)], true) = (&definitions[..], self.hops < MOST_HOPS) else { return Shape::Other };
        self.locals.insert(name.into(), Shape::Other);
        let outer = (std::mem::replace(&mut self.file, file), std::mem::take(&mut self.names), self.hops);
        self.hops += 1;
        let shape = self.shape(&definition.value);
        (self.file, self.names, self.hops) = outer;
        self.locals.insert(name.into(), shape.clone());
        shape
    }

    fn follow(&mut self, mut shape: Shape, mut steps: &[Decorated<TraversalOperator>], whole: &Range<usize>) -> Shape {
        while let [step, rest @ ..] = steps {
            steps = rest;
            shape = match step.value() {
                TraversalOperator::GetAttr(name) => self.select(shape, name.as_str(), step, whole),
                TraversalOperator::Index(index) => self.index(shape, index, whole),
                TraversalOperator::LegacyIndex(_) => shape.element(),
                // Nothing after it can be an output, though an index there may hold a read of its own.
                _ if matches!(shape, Shape::Other | Shape::Empty) => Shape::Other,
                splat => {
                    let is_inside = |step: &&Decorated<TraversalOperator>| {
                        matches!(splat, TraversalOperator::FullSplat(_))
                            || matches!(step.value(), TraversalOperator::GetAttr(_) | TraversalOperator::LegacyIndex(_))
                    };
                    let inside;
                    (inside, steps) = rest.split_at(rest.iter().take_while(is_inside).take(MOST_HOPS).count());
                    let element = if matches!(shape, Shape::Each(_)) { shape.element() } else { shape };
                    self.follow(element, inside, whole).each()
                }
            };
        }
        shape
    }

    fn index(&mut self, subject: Shape, key: &Expression, whole: &Range<usize>) -> Shape {
        self.shape(key);
        match key.as_str() {
            Some(name) => self.select(subject, name, key, whole),
            None => subject.element(),
        }
    }

    fn select(&mut self, subject: Shape, name: &str, written: &impl Span, whole: &Range<usize>) -> Shape {
        match subject {
            Shape::Source(sources) if HOLDERS.contains(&name) => Shape::Outputs(sources),
            Shape::Source(_) if ARGUMENTS.contains(&name) => Shape::Other,
            Shape::Source(sources) | Shape::Outputs(sources) => {
                let file = self.files[self.file];
                if let Some(range) = file.name_in(written, name).filter(|_| whole.end <= file.text.len()) {
                    let lines = file.line_of(whole.start)..=file.line_of(whole.end);
                    let selection = Selection { file: self.file, output: name.into(), range, lines, sources };
                    self.found.insert((self.file, selection.range.start), selection);
                }
                Shape::Other
            }
            Shape::Fields(fields) => fields.get(name).cloned().unwrap_or(Shape::Other),
            other => other.element(),
        }
    }

    fn call(&mut self, call: &FuncCall) -> Shape {
        let arguments: Vec<_> = call.args.iter().collect();
        let shapes: Vec<_> = arguments.iter().map(|argument| self.shape(argument)).collect();
        let Some(first) = shapes.first().cloned().filter(|_| !call.args.expand_final()) else { return Shape::Other };
        match call.name.name.as_str() {
            "try" | "coalesce" => shapes.into_iter().fold(Shape::Empty, Shape::or),
            "one" | "element" => first.element(),
            "values" | "tolist" => first.element().each(),
            "sensitive" | "nonsensitive" => first,
            "lookup" if arguments.len() > 1 => {
                let found = self.index(first, arguments[1], &call.span().unwrap_or_default());
                found.or(shapes.get(2).cloned().unwrap_or(Shape::Empty))
            }
            _ => Shape::Other,
        }
    }

    /// Does `work` with the two names of a `for` in scope.
    fn iterating<T>(
        &mut self,
        collection: &Expression,
        key: Option<&str>,
        value: &str,
        work: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let (element, outer) = (self.shape(collection).element(), self.names.len());
        self.names.extend(key.map(|name| (name.into(), Shape::Other)).into_iter().chain([(value.into(), element)]));
        let result = work(self);
        self.names.truncate(outer);
        result
    }

    fn for_each(&mut self, each: &ForExpr) -> Shape {
        let (intro, key) = (&each.intro, each.intro.key_var.as_ref().map(|name| name.as_str()));
        self.iterating(&intro.collection_expr, key, intro.value_var.as_str(), |flow| {
            each.key_expr.iter().chain(each.cond.iter().map(|filter| &filter.expr)).for_each(|it| flow.visit_expr(it));
            let value = flow.shape(&each.value_expr);
            if each.grouping { value.each().each() } else { value.each() }
        })
    }
}

impl Visit for Flow<'_> {
    fn visit_expr(&mut self, expression: &Expression) {
        self.shape(expression);
    }

    fn visit_block(&mut self, block: &Block) {
        let outer = self.names.len();
        if let Some(for_each) = block.body.get_attribute("for_each") {
            let iterator =
                block.body.get_attribute("iterator").and_then(|it| it.value.as_variable()).map(|it| it.as_str());
            let label = block.labels.first().map(|label| label.as_str());
            let name = iterator.or(label).filter(|_| block.ident.as_str() == "dynamic").unwrap_or("each");
            let fields = BTreeMap::from([("value".to_owned(), self.shape(&for_each.value).element())]);
            self.names.push((name.into(), Shape::Fields(fields.into())));
        }
        visit::visit_block(self, block);
        self.names.truncate(outer);
    }

    fn visit_for_directive(&mut self, directive: &ForDirective) {
        let each = &directive.for_expr;
        let key = each.key_var.as_ref().map(|name| name.as_str());
        self.iterating(&each.collection_expr, key, each.value_var.as_str(), |flow| flow.visit_template(&each.template));
    }
}
