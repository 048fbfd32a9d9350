//! From the parser's tree, which keeps every space and comment, to our own.

use ::hcl::edit::expr::{Expression, ObjectKey, TraversalOperator};
use ::hcl::edit::template::{Directive, Element, Template};
use ::hcl::edit::{Decorated, Span, structure};

use super::layout::OBJECT_PARTS;
use super::syntax::{Call, For, Step};
use super::{Attribute, Block, Body, Expr, Name, Value};
use crate::finding::Place;

pub struct Lowering {
    file: Name,
    line_ends: Vec<usize>,
    lines_before: u32,
}

impl Lowering {
    /// `lines_before` places a text that is part of a larger file.
    pub fn of(file: &Name, text: &str, lines_before: u32) -> Self {
        let line_ends = text.match_indices('\n').map(|(offset, _)| offset).collect();
        Self { file: file.clone(), line_ends, lines_before }
    }

    fn line(&self, node: &impl Span) -> u32 {
        let offset = node.span().map_or(0, |span| span.start);
        self.lines_before + self.line_ends.partition_point(|&end| end < offset) as u32 + 1
    }

    pub fn body(&self, body: &structure::Body) -> Body {
        let attributes = body.attributes().map(|attribute| Attribute {
            name: attribute.key.as_str().into(),
            value: self.expression(&attribute.value),
            place: Place::new(&self.file, self.line(&attribute.key)),
        });
        let blocks = body.blocks().map(|block| Block {
            kind: block.ident.as_str().into(),
            labels: block.labels.iter().map(|label| label.as_str().into()).collect(),
            body: self.body(&block.body),
            place: Place::new(&self.file, self.line(&block.ident)),
        });
        let mut body = Body { attributes: attributes.collect(), blocks: blocks.collect() };
        body.attributes.shrink_to_fit();
        body.blocks.shrink_to_fit();
        body
    }

    pub fn expression(&self, expression: &Expression) -> Expr {
        let lower = |inner| self.expression(inner);
        match expression {
            Expression::Null(_) => Expr::Literal(Value::Null),
            Expression::Bool(value) => Expr::Literal(Value::Bool(*value.value())),
            Expression::Number(number) => Expr::Literal(Value::number(number.as_f64().unwrap_or(f64::NAN))),
            Expression::String(text) => Expr::Literal(Value::text(text)),
            Expression::Array(items) => Expr::Tuple(items.iter().map(lower).collect()),
            Expression::Object(items) => {
                let key = |key: &ObjectKey| match key {
                    ObjectKey::Ident(name) => Expr::Literal(Value::text(name.as_str())),
                    ObjectKey::Expression(key) => self.expression(key),
                };
                Expr::Object(items.iter().map(|(name, value)| (key(name), lower(value.expr()))).collect())
            }
            Expression::StringTemplate(template) => self.template(template),
            Expression::HeredocTemplate(heredoc) => self.text(&heredoc.template, false, false),
            Expression::Parenthesis(inner) => lower(inner.inner()),
            Expression::Variable(name) => Expr::Name(name.as_str().into(), Box::new([]), self.line(expression)),
            Expression::Conditional(choice) => {
                Expr::Conditional(Box::new([&choice.cond_expr, &choice.true_expr, &choice.false_expr].map(lower)))
            }
            Expression::FuncCall(call) if call.name.name.as_str() == OBJECT_PARTS => {
                let items = |part| if let Expr::Object(items) = lower(part) { items.into_vec() } else { Vec::new() };
                Expr::Object(call.args.iter().flat_map(items).collect())
            }
            Expression::FuncCall(call) => {
                let parts = call.name.namespace.iter().chain([&call.name.name]);
                Expr::Call(Box::new(Call {
                    name: parts.map(|part| part.as_str()).collect::<Vec<_>>().join("::").into(),
                    arguments: call.args.iter().map(lower).collect(),
                    expands_last: call.args.expand_final(),
                    line: self.line(expression),
                }))
            }
            Expression::Traversal(traversal) => {
                let (steps, line) = (self.steps(&traversal.operators, 0), self.line(expression));
                match &traversal.expr {
                    Expression::Variable(name) => Expr::Name(name.as_str().into(), steps, line),
                    subject => Expr::Select(Box::new(lower(subject)), steps, line),
                }
            }
            Expression::UnaryOp(unary) => Expr::Unary(*unary.operator.value(), Box::new(lower(&unary.expr))),
            Expression::BinaryOp(binary) => {
                Expr::Binary(*binary.operator.value(), Box::new([&binary.lhs_expr, &binary.rhs_expr].map(lower)))
            }
            Expression::ForExpr(each) => Expr::For(Box::new(For {
                key_name: each.intro.key_var.as_ref().map(|name| name.as_str().into()),
                value_name: each.intro.value_var.as_str().into(),
                collection: lower(&each.intro.collection_expr),
                key: each.key_expr.as_ref().map(lower),
                value: lower(&each.value_expr),
                groups: each.grouping,
                filter: each.cond.as_ref().map(|filter| lower(&filter.expr)),
            })),
        }
    }

    fn steps(&self, mut operators: &[Decorated<TraversalOperator>], splats: usize) -> Box<[Step]> {
        // The parser does not count chained splats as nesting, although each one holds the rest.
        const MOST_SPLATS: usize = 64;
        let mut steps = Vec::new();
        while let [first, rest @ ..] = operators {
            operators = rest;
            steps.push(match first.value() {
                TraversalOperator::GetAttr(name) => Step::Attribute(name.as_str().into()),
                TraversalOperator::Index(index) => Step::Index(self.expression(index)),
                TraversalOperator::LegacyIndex(index) => Step::Index(Expr::Literal(Value::number(**index as f64))),
                _ if splats == MOST_SPLATS => break,
                splat => {
                    // `[*]` takes all that follows it, and `.*` only the steps written with a dot.
                    let dotted = |step: &&Decorated<TraversalOperator>| {
                        matches!(step.value(), TraversalOperator::GetAttr(_) | TraversalOperator::LegacyIndex(_))
                    };
                    let full = matches!(splat, TraversalOperator::FullSplat(_));
                    let inside;
                    (inside, operators) =
                        rest.split_at(if full { rest.len() } else { rest.iter().take_while(dotted).count() });
                    Step::Splat(self.steps(inside, splats + 1))
                }
            });
        }
        steps.into()
    }

    /// A template that is one interpolation and nothing else has that value, whatever its type.
    pub fn template(&self, template: &Template) -> Expr {
        match template.as_single_element() {
            Some(Element::Interpolation(only)) => self.expression(&only.expr),
            Some(Element::Literal(text)) => Expr::Literal(Value::text(text)),
            _ => self.text(template, false, false),
        }
    }

    fn text(&self, template: &Template, strip_start: bool, strip_end: bool) -> Expr {
        let elements: Vec<_> = template.iter().collect();
        let parts = elements.iter().enumerate().map(|(index, element)| match element {
            Element::Literal(text) => {
                let mut text = text.as_str();
                if index.checked_sub(1).map_or(strip_start, |before| strips_around(elements[before]).1) {
                    text = text.trim_start();
                }
                if elements.get(index + 1).map_or(strip_end, |after| strips_around(after).0) {
                    text = text.trim_end();
                }
                Expr::Literal(Value::text(text))
            }
            Element::Interpolation(inner) => self.expression(&inner.expr),
            Element::Directive(directive) => self.directive(directive),
        });
        Expr::Template(parts.collect())
    }

    fn directive(&self, directive: &Directive) -> Expr {
        match directive {
            Directive::If(choice) => {
                let (then, end) = (&choice.if_expr, choice.endif_expr.strip.strip_start());
                let then_end = choice.else_expr.as_ref().map_or(end, |other| other.strip.strip_start());
                let otherwise = match &choice.else_expr {
                    Some(other) => self.text(&other.template, other.strip.strip_end(), end),
                    None => Expr::Literal(Value::text("")),
                };
                let text = self.text(&then.template, then.strip.strip_end(), then_end);
                Expr::Conditional(Box::new([self.expression(&then.cond_expr), text, otherwise]))
            }
            Directive::For(repeat) => {
                let each = &repeat.for_expr;
                Expr::Join(Box::new(Expr::For(Box::new(For {
                    key_name: each.key_var.as_ref().map(|name| name.as_str().into()),
                    value_name: each.value_var.as_str().into(),
                    collection: self.expression(&each.collection_expr),
                    key: None,
                    value: self.text(&each.template, each.strip.strip_end(), repeat.endfor_expr.strip.strip_start()),
                    groups: false,
                    filter: None,
                }))))
            }
        }
    }
}

/// Whether a `~` strips the text before and after an element.
fn strips_around(element: &Element) -> (bool, bool) {
    let (first, last) = match element {
        Element::Literal(_) => return (false, false),
        Element::Interpolation(inner) => (inner.strip, inner.strip),
        Element::Directive(directive) => match &**directive {
            Directive::If(choice) => (choice.if_expr.strip, choice.endif_expr.strip),
            Directive::For(repeat) => (repeat.for_expr.strip, repeat.endfor_expr.strip),
        },
    };
    (first.strip_start(), last.strip_end())
}
