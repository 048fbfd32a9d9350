//! Whatever the evaluator claims to know of an expression, `tofu console` must agree with.

use std::path::{Path, PathBuf};
use std::process::Command;

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use serde_json::Value as Json;

use super::generate::{VARIABLES, expression};
use super::{Variables, evaluate, shape};
use crate::config::AddressPattern;
use crate::hcl::parse::parse_body;
use crate::hcl::{Evaluator, Guard, Value};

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
#[ignore = "needs an engine"]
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

#[test]
#[ignore = "needs an engine"]
fn yamldecode_gives_the_engines_value_or_an_unknown_one() {
    let sure = "a|y|No|oN|~|null|7|-3|1.5|10.0.0.0/16|1.2.3|eu-west-1|3rd|'007'|\"1_0\"|123456789012|a: 1\na: 2|{y: 1, 2: b}|\
        a: &x {k: 1, j: 2}\nb: {k: 0, <<: *x, j: 3}|a:|- >\n  b\n  c\n|---|.hidden|-x|inf|nan";
    let doubtful = "2027_01|012345678901|0x1F|0o17|0b11|1e3|1.0|+1|.5|1.|1:30|2001-01-01|2001-12-14 21:59:43.10|12e03|\
        !!str 1|!!binary aGk=|{010: a}|12345678901234567890|-0";
    let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &[7; 32]);
    let mut letter =
        || ["0", "1", "8", "_", ".", "-", "+", "e", "x", "o", "b", ":", "T", "n"][random.next_u32() as usize % 14];
    let generated: Vec<String> = (0..1_500).map(|at| (0..=at % 5).map(|_| letter()).collect()).collect();
    let texts: Vec<_> = sure.split('|').chain(doubtful.split('|')).chain(generated.iter().map(|it| &**it)).collect();
    let calls: Vec<_> = texts.iter().map(|text| format!("yamldecode({})", Json::from(*text))).collect();
    for (at, (call, real)) in calls.iter().zip(ask_the_engine(&calls)).enumerate() {
        let claimed = evaluate(call, &Variables::default());
        assert!(real.as_ref().is_none_or(|real| admits(&claimed, real)), "{call} is {real:?}, not {claimed:?}");
        assert!(at >= sure.split('|').count() || (claimed.is_known() && real.is_some()), "{call} is not known");
    }
}

#[test]
#[ignore = "needs an engine"]
fn a_line_break_is_read_wherever_the_engine_allows_one() {
    // Each space is a place for one.
    let samples = [
        r#"{ for k , v in { a=1 } : k == "a" ? "b" : k => v + 1 ... if v > 0 && ! false }"#,
        r#"[ for v in true ? [ 1 , - 2 ] : [ ] : max ( v , 0 ) * 2 if v != 3 || false ]"#,
        r#""${ true ? "a" : "b" }%{ if 1 < 2 && true }c%{ else }d%{ endif }%{ for v in [ 1 ] [ * ] }${ v }%{ endfor }""#,
        "<<-T\n\t#${ 1 + 2 }\"$${%{ if true && true ~}e%{ endif }\n\tT\n",
        "{ for v in [ \"a\" ] : v => true ? <<T\nT-bone\nT\n : \"\" }",
        r#"( { a={b=[ 1 ]} } . a . b [ 0 ] )"#,
    ];
    let mut texts = Vec::new();
    for sample in samples {
        for gap in ["\n", "\n\n", " # it's \"é {\n", " // <<E\n", "/* (\n */"] {
            let broken = |(at, _)| format!("{}{gap}{}", &sample[..at], &sample[at + 1..]);
            texts.extend(sample.match_indices(' ').map(broken).chain([sample.replace(' ', gap)]));
        }
    }
    for (text, real) in texts.iter().zip(ask_the_engine(&texts)) {
        let code = format!("a = {text}\nb = 1\n");
        let body = parse_body(&"test".into(), code.clone()).unwrap_or_else(|error| panic!("{error:?} in\n{code}"));
        let variables = Variables::default();
        let value =
            Evaluator::new(&variables, body.attributes[0].place.clone(), Guard::Plain).attribute(&body.attributes[0]);
        assert!(real.is_some() && value.to_json() == real, "{code} is {real:?}, not {value:?}");
        assert_eq!(body.attributes[1].place.line as usize, code.lines().count());
    }
}
