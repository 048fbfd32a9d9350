//! Whatever the evaluator claims to know of an expression, `tofu console` must agree with.

use std::path::{Path, PathBuf};
use std::process::Command;

use proptest::test_runner::{RngAlgorithm, TestRng};
use serde_json::Value as Json;

use super::generate::{VARIABLES, expression};
use super::{Variables, evaluate, shape};
use crate::config::AddressPattern;
use crate::hcl::Value;

/// Each expression's value, or nothing where the engine reports an error.
fn ask_the_engine(expressions: &[String]) -> Vec<Option<Json>> {
    let folder = tempfile::tempdir().unwrap();
    let variables = VARIABLES.map(|(name, value)| format!("variable \"{name}\" {{ default = {value} }}\n")).concat();
    let attempts: String = expressions.iter().map(|text| format!("try(jsonencode([{text}]), \"[]\"),\n")).collect();
    std::fs::write(folder.path().join("main.tf"), format!("{variables}locals {{\nall = [\n{attempts}]\n}}\n")).unwrap();
    std::fs::write(folder.path().join("question"), "base64encode(jsonencode(local.all))\n").unwrap();
    std::fs::write(folder.path().join("settings"), "").unwrap();
    let tools = std::env::var_os("TFORCH_TOOLS")
        .map_or_else(|| Path::new(env!("CARGO_MANIFEST_DIR")).join(".tools"), PathBuf::from);
    let mut console =
        Command::new(Some(tools.join("bin/tofu")).filter(|installed| installed.exists()).unwrap_or("tofu".into()));
    console
        .arg("console")
        .current_dir(&folder)
        .env("CHECKPOINT_DISABLE", "1")
        .env("TF_CLI_CONFIG_FILE", folder.path().join("settings"));
    let answer = console
        .stdin(std::fs::File::open(folder.path().join("question")).unwrap())
        .output()
        .expect("tofu is missing; scripts/test installs it");
    assert!(answer.status.success(), "{}", String::from_utf8_lossy(&answer.stderr));
    let encoded = String::from_utf8(answer.stdout).unwrap();
    let decoded = base64::Engine::decode(&base64::prelude::BASE64_STANDARD, encoded.trim().trim_matches('"')).unwrap();
    let answers: Vec<String> = serde_json::from_slice(&decoded).unwrap();
    answers.iter().map(|json| serde_json::from_str::<Vec<Json>>(json).unwrap().pop()).collect()
}

/// Whether `real` is one of the values that `claimed` leaves open.
fn admits(claimed: &Value, real: &Json) -> bool {
    match (claimed, real) {
        _ if claimed.fails() => false,
        (Value::Partial(_), Json::String(text)) => {
            serde_json::from_value::<AddressPattern>(shape(claimed).into()).unwrap().matches(text)
        }
        (Value::List(items), Json::Array(real)) => {
            items.len() == real.len() && items.iter().zip(real).all(|(item, real)| admits(item, real))
        }
        (Value::Map(entries), Json::Object(real)) => {
            entries.len() == real.len()
                && entries.iter().all(|(key, item)| real.get(&**key).is_some_and(|real| admits(item, real)))
        }
        (Value::OneOf(options), _) => options.iter().any(|option| admits(option, real)),
        _ => claimed.to_json().is_none_or(|known| known == *real),
    }
}

#[test]
fn agrees_with_the_engine_with_and_without_the_variables() {
    let number = |name: &str, default: u64| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let (seed, count) = (number("TFORCH_TEST_SEED", 1), number("TFORCH_TEST_EXPRESSIONS", 3_000) as usize);
    let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &seed.to_le_bytes().repeat(4));
    let expressions: Vec<_> = (0..count).map(|index| expression(&mut random, '*', 1 + index % 3)).collect();
    let (mut valid, mut known, mut wrong) = (0, 0, Vec::new());
    for (text, real) in expressions.iter().zip(ask_the_engine(&expressions)) {
        // Code that an engine rejects is never applied, so any answer will do for it.
        let Some(real) = real else { continue };
        let given = VARIABLES.map(|(name, value)| (name, evaluate(value, &Variables::default())));
        let [with, without] = [Variables(given.into(), Default::default()), Variables::default()]
            .map(|variables| evaluate(text, &variables));
        (valid, known) = (valid + 1, known + usize::from(with.is_known()));
        let mistaken = [with, without].into_iter().find(|claimed| !admits(claimed, &real));
        wrong.extend(mistaken.map(|claimed| {
            format!(
                "{text}\n  is {real}, not {}",
                claimed.to_json().map_or_else(|| format!("{claimed:?}"), |json| json.to_string())
            )
        }));
    }
    wrong.sort_by_key(String::len);
    assert!(wrong.is_empty(), "{} of {valid} differ:\n{}", wrong.len(), wrong[..wrong.len().min(25)].join("\n"));
    assert!(
        valid * 2 > count && known * 10 > valid * 8,
        "only {valid} of {count} were valid, and {known} of those known"
    );
}
