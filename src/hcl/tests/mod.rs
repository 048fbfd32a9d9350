//! The parser and the evaluator, against a real engine and against arbitrary input.

mod differential;
mod generate;
mod properties;
mod short_cut;

use std::collections::BTreeMap;

use super::{Budget, Evaluator, Guard, Host, Name, Value, parse_expression};
use crate::finding::Place;

/// Gives `var.NAME` its value, or leaves it unknown.
#[derive(Default)]
struct Variables(BTreeMap<&'static str, Value>, Budget);

impl Host for Variables {
    fn lookup(&self, path: &[&str], _: &Place, _: Guard) -> (Value, usize) {
        (path.get(1).and_then(|name| self.0.get(name)).cloned().unwrap_or_else(|| Value::unknown("not given", None)), 2)
    }

    fn read(&self, _: usize, _: &Name, _: &Place, _: Guard) -> Value {
        unreachable!("no variable holds a tracked object")
    }

    fn escape(&self, _: usize, _: &Place) {}

    fn mention_path(&self, _: &Value, _: bool) {}

    fn read_file(&self, _: &str) -> Option<String> {
        None
    }

    fn budget(&self) -> &Budget {
        &self.1
    }
}

fn evaluate(text: &str, variables: &Variables) -> Value {
    let expression = parse_expression(text).unwrap_or_else(|error| panic!("{text}: {error:?}"));
    Evaluator::new(variables, Place::new(&"test".into(), 1), Guard::Plain).evaluate(&expression)
}

/// Text with `*` for each gap.
fn shape(value: &Value) -> String {
    value.pieces().iter().map(|piece| if let super::Piece::Text(text) = piece { text } else { "*" }).collect()
}

#[test]
fn the_known_parts_of_a_string_survive() {
    let cases = [
        (r#""${var.env}/net.tfstate""#, "*/net.tfstate"),
        (r#""${coalesce("", var.env)}/net.tfstate""#, "*/net.tfstate"),
        (r#"coalesce("", "${var.env}/a", "b")"#, "*/a"),
        (r#"format("%s/%02d/%v.tfstate", var.env, 7, upper("a${var.x}"))"#, "*/07/A*.tfstate"),
        (r#"join("/", ["envs", var.env, "net"])"#, "envs/*/net"),
        (r#"var.flag ? "a/net.tfstate" : "b/net.tfstate""#, "*/net.tfstate"),
        (r#"var.flag ? "dns-temp" : "dns-${var.env}""#, "dns-*"),
        (r#""$${a} %%{b} %{if true}c%{~ else}d%{endif} %{for x in [1, 2]}${x}%{endfor}""#, "${a} %{b} c 12"),
    ];
    for (text, expected) in cases {
        assert_eq!(shape(&evaluate(text, &Variables::default())), expected, "{text}");
    }
}

#[test]
fn valid_code_that_the_parser_refuses_is_read_with_its_lines() {
    let text = "a = { k = 1, \"j\" = 0, k = 2,\n \"j\" = 0, k = 3 }\nb = <<-EOT\n  EOT is the marker\n  EOT\nc = provider::aws::arn_parse(\"x\")\n";
    let body = super::parse::parse_body(&"test".into(), text.into()).unwrap();
    let variables = Variables::default();
    let value = |name| {
        Evaluator::new(&variables, Place::new(&"test".into(), 1), Guard::Plain)
            .attribute(body.attribute(name).unwrap())
            .to_json()
    };
    assert_eq!(value("a"), Some(serde_json::json!({"j": 0, "k": 3})));
    assert_eq!(value("b"), Some("EOT is the marker\n".into()));
    assert_eq!(body.attribute("c").unwrap().place.line, 6);
}

#[test]
fn a_line_break_that_an_engine_refuses_is_an_error_on_its_line() {
    let joined = "a = [for v in true ?\n[1] :\n[] : v]\n";
    for (fault, line) in [("b = 1 +\n2\n", 4), ("b = {\nk = true ?\n1 : 2\n}\n", 5), ("b = (\n1\n2)\n", 6)] {
        assert_eq!(super::parse::parse_body(&"test".into(), format!("{joined}{fault}")).unwrap_err().line, line);
    }
}

#[test]
fn a_wide_object_is_read_in_parts_and_keeps_its_keys_and_lines() {
    let item = |at: usize| format!("k{} = {{ v = var.x }}{}", at % 999, [", ", "\n", ", # }\n"][at % 3]);
    let text = format!("a = {{\n{}}}\nb {{\nc = 1\n}}\n", (0..999).map(item).collect::<String>());
    let [in_parts, whole] =
        [super::parse::parse_in_full(&"test".into(), text.clone()).ok(), super::plain::parse(&"test".into(), &text)];
    assert!(super::layout::with_objects_split(text).contains(super::layout::OBJECT_PARTS));
    assert_eq!(format!("{:?}", in_parts.unwrap()), format!("{:?}", whole.unwrap()));
}
