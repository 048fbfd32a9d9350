//! No input makes the parser or the evaluator panic or overflow its stack.

use proptest::prelude::*;
use proptest::test_runner::{RngAlgorithm, TestRng};

use super::generate::expression;
use super::{Variables, evaluate};
use crate::hcl::parse::parse_body;
use crate::hcl::{Evaluator, Guard, json};

/// The text before and after an expression, for each way of nesting one.
const NESTINGS: [(&str, &str); 12] = [
    ("[", "]"),
    ("(", ")"),
    ("{a=", "}"),
    ("f(", ")"),
    ("\"${", "}\""),
    ("!", ""),
    ("-", ""),
    ("true?", ":0"),
    ("a[", "]"),
    ("[for x in ", ":x]"),
    ("\"%{if ", "}%{endif}\""),
    ("1+", ""),
];
const TOKENS: [&str; 30] = [
    "a",
    "=",
    "{",
    "}",
    "[",
    "]",
    "(",
    ")",
    "\"",
    "${",
    "%{",
    "\n",
    ",",
    ":",
    ".",
    "*",
    "<<E\n",
    "\nE\n",
    "E x",
    "for ",
    " in ",
    "?",
    "1",
    "é",
    "#",
    "/*",
    "...",
    "=>",
    "\\",
    "a = {a=1,a=",
];

/// Parses and evaluates on a stack that is a small part of the scanner's.
fn digest(text: String) -> Result<(), bool> {
    let work = move || {
        let variables = Variables::default();
        for attribute in parse_body(&"test".into(), text).map_err(|error| error.past_limit)?.attributes {
            Evaluator::new(&variables, attribute.place.clone(), Guard::Plain).attribute(&attribute);
        }
        Ok(())
    };
    std::thread::Builder::new().stack_size(16 << 20).spawn(work).unwrap().join().unwrap()
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    #[ignore = "slow without optimisation"]
    fn shallow_nesting_is_read_and_deep_nesting_is_refused(kinds in prop::collection::vec(0..NESTINGS.len(), 1..4), is_deep: bool) {
        let levels: Vec<_> = kinds.iter().cycle().take(if is_deep { 20_000 } else { 12 }).map(|&kind| NESTINGS[kind]).collect();
        let (before, after): (String, String) = (levels.iter().map(|level| level.0).collect(), levels.iter().rev().map(|level| level.1).collect());
        prop_assert_eq!(digest(format!("x = {before}1{after}\n")), if is_deep { Err(true) } else { Ok(()) });
    }

    #[test]
    fn any_soup_of_tokens_is_read_or_refused_on_one_of_its_lines(tokens in prop::collection::vec(prop::sample::select(&TOKENS[..]), 0..40)) {
        let text = format!("x = {}", tokens.concat());
        if let Err(error) = parse_body(&"test".into(), text.clone()) {
            prop_assert!((1..=text.split('\n').count() + 1).contains(&(error.line as usize)));
        }
        let as_json = serde_json::json!({"locals": {"x": text}}).to_string();
        prop_assert!(json::parse_code(&"test".into(), &as_json).map_or_else(|error| error.line == 1, |body| body.blocks.len() == 1));
    }

    #[test]
    fn an_unknown_value_always_has_a_reason(seed: [u8; 32]) {
        let text = expression(&mut TestRng::from_seed(RngAlgorithm::ChaCha, &seed), '*', 5);
        let mut is_explained = true;
        evaluate(&text, &Variables::default()).visit_unknowns(&mut |unknown| is_explained &= !unknown.reason.to_string().is_empty());
        prop_assert!(is_explained);
    }
}

#[test]
#[ignore = "slow without optimisation"]
fn long_chains_and_wide_objects_are_dealt_with_at_once() {
    assert_eq!(digest(format!("x = a{}\n", "[*].b".repeat(50_000))), Ok(()));
    assert_eq!(digest(format!("x = a{}\n", ".b".repeat(50_000))), Ok(()));
    assert_eq!(
        digest(format!("x = {{{}}}\n", (0..50_000).map(|key| format!("k{key} = 1\n")).collect::<String>())),
        Err(true)
    );
    assert_eq!(digest(format!("x = {{{}}}\n", "k = 1\n".repeat(9_000))), Err(true));
    assert!(json::parse_code(&"test".into(), &"{\"a\":".repeat(50_000)).is_err_and(|error| error.past_limit));
}
