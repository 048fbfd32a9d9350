//! The expression that an engine's error points at.

use std::ops::Range;

use ::hcl::edit::Span;
use ::hcl::edit::expr::{BinaryOperator, Expression};
use ::hcl::edit::template::Element;
use ::hcl::edit::visit::{self, Visit};

use super::Editable;
use crate::hcl::{Expr, parse_expression};

/// The smallest expression round these bytes, and the parts of those round it that decide whether it is evaluated.
/// An error that blames one argument of a function rests on the others too, so `is_argument` takes in the call.
pub fn failed_expressions(text: String, bytes: Range<usize>, is_argument: bool) -> Option<Vec<Expr>> {
    let mut finder = Finder { bytes, is_argument, found: Vec::new() };
    finder.visit_body(&Editable::parse(text)?.body);
    let parsed = finder.found.iter().map(|code| parse_expression(&format!("({code}\n)")).ok());
    parsed.collect::<Option<Vec<_>>>().filter(|found| !found.is_empty())
}

struct Finder {
    bytes: Range<usize>,
    is_argument: bool,
    found: Vec<String>,
}

impl Visit for Finder {
    fn visit_expr(&mut self, expression: &Expression) {
        if !self.found.is_empty() {
            return;
        }
        visit::visit_expr(self, expression);
        let holds_it = |span: Range<usize>| span.start <= self.bytes.start && self.bytes.end <= span.end;
        let parts = match expression {
            _ if self.found.is_empty() => {
                expression.span().is_some_and(holds_it).then_some(expression).into_iter().collect()
            }
            Expression::FuncCall(_) if self.is_argument => {
                self.is_argument = false;
                vec![expression]
            }
            Expression::Conditional(choice) => vec![&choice.cond_expr],
            Expression::ForExpr(each) => {
                [&each.intro.collection_expr].into_iter().chain(each.cond.iter().map(|filter| &filter.expr)).collect()
            }
            Expression::BinaryOp(operation)
                if matches!(operation.operator.value(), BinaryOperator::And | BinaryOperator::Or) =>
            {
                vec![expression]
            }
            Expression::StringTemplate(template) if template.iter().any(Element::is_directive) => vec![expression],
            Expression::HeredocTemplate(heredoc) if heredoc.template.iter().any(Element::is_directive) => {
                vec![expression]
            }
            _ => Vec::new(),
        };
        self.found.extend(parts.into_iter().map(ToString::to_string));
    }
}
