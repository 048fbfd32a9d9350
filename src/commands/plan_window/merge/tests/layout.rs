//! The ways in which a file can be written, and those in which nothing can be kept.

use super::*;

const CLEAN: &str = "version: 1
name: change
description: |
  # not a comment
  - stack: not a step  

    né
steps:
  # About a.
  - stack: a # first
    allow: {replace: [\"x.y[0]\"]}
    verify:
      - run: | # header
          # sh
          true
  - id: hook
    manual: \"Ask: # Ann\" # or Bob
  - stack: b
watch:
  - lone
";

fn new() -> Proposal {
    proposal(&["c", "a", "b"])
}

#[test]
fn encodings_and_indentation_make_no_difference() {
    let expected = clean(CLEAN, &new());
    assert!(expected.contains(&CLEAN[CLEAN.find("description").unwrap()..CLEAN.find("steps:").unwrap()]), "{expected}");
    assert!(
        expected.contains(&CLEAN[CLEAN.find("    allow").unwrap()..CLEAN.find("  - stack: b").unwrap()]),
        "{expected}"
    );
    let (head, rest) = CLEAN.split_once("steps:\n").unwrap();
    let shifted = |indent: &str| {
        format!("{head}steps:\n{}", format!("\n{rest}").replace("\n  ", &format!("\n{indent}")).split_off(1))
    };
    let utf16: Vec<u8> = format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let forms = [
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        format!("\u{feff}{CLEAN}"),
        CLEAN.trim_end().into(),
        shifted(""),
        shifted("    "),
        CLEAN.lines().map(|line| format!("  {line}\n")).collect(),
        edited(CLEAN, &[("- stack: b", "-\n      stack: b"), ("watch:\n  - lone", "watch: [lone]")]),
        edited(CLEAN, &[("- stack: b", "- {stack: b}")]) + "...\n",
    ];
    for form in forms.into_iter().map(String::into_bytes).chain([utf16]) {
        assert_same(&clean(form, &new()), &expected);
    }
    assert_same(&clean(format!("---\n{CLEAN}"), &new()), &format!("---\n{expected}"));
}

#[test]
fn flow_style_gives_what_block_style_gives() {
    let block = "version: 1\nname: change\nsteps:\n  - stack: a # first\n    allow: {replace: [x.y]}\n  - {id: t, wait: 5m} # ttl\n";
    let forms = [
        "version: 1\nname: change\nsteps:\n- {stack: a, allow: {replace: [x.y]}} # first\n- {id: t, wait: 5m} # ttl\n",
        "version: 1\nname: change\nsteps: [\n  {stack: a, # first\n   allow: {replace: [x.y]}},\n  {id: t, wait: 5m}, # ttl\n  ]\n",
        "{version: 1, name: change, steps: [{stack: a, allow: {replace: [x.y]}}, # first\n {id: t, wait: 5m} # ttl\n]}\n",
    ];
    for form in forms {
        assert_same(&clean(form, &new()), &clean(block, &new()));
    }
    let json = r#"{"version":1,"name":"change","steps":[{"stack":"a","reason":"mine"},{"id":"t","wait":"5m"}]}"#;
    assert_eq!(ids(&clean(json, &new())), ["c", "a", "t", "b"]);
}

#[test]
fn aliases_stay_unless_their_anchors_move() {
    let old = "version: 1\nname: change\nsteps:\n  - &first\n    stack: a\n    verify: &checks\n      - {run: 'test 1, 2', retries: 2}\n  - <<: *first\n    stack: b\n  - stack: c\n    verify: *checks\n";
    let kept = clean(old, &proposal(&["a", "b", "c"]));
    assert!(kept.contains("- <<: *first\n") && kept.contains("verify: *checks\n"), "{kept}");
    let moved = clean(old, &requiring(proposal(&["c", "a", "b"]), &[("c", Rule::ReadsAdded, "a")]));
    assert_eq!(ids(&moved), ["c", "a", "b"]);
    assert!(moved.contains("verify: [{run: \"test 1, 2\", retries: 2}]\n"), "{moved}");
}

#[test]
fn a_file_that_cannot_be_merged_is_replaced_and_says_so() {
    let twice = requiring(proposal(&["b", "a", "b-2"]), &[]);
    let cases: [(&[u8], u32, &str); 4] = [
        (b"version: 1\nname: x\nsteps:\n  - stack: a\n    alow: {}\n", 5, "`alow` is not a known key"),
        (b"steps:\n\xff", 2, "it is not text"),
        (b"version: 1\nname: x\nsteps: [{stack: b, destroy: true}]\n", 1, "cannot be destroyed in this way"),
        (b"version: 1\nname: x\nrisk: |+\n  a\n\n\n\nsteps: [{stack: b}]\n", 1, "`risk` would not read back"),
    ];
    for (old, line, why) in cases {
        let Merged { text, problems, .. } = merge(old, &twice);
        assert_same(&text, &fresh(&twice));
        assert!(matches!(&problems[..], [it] if it.line == line && it.message.contains(why)), "{problems:?}");
    }
}

#[test]
fn the_example_runbooks_keep_every_step_and_comment() {
    let files =
        std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/runbooks")).unwrap().map(|it| it.unwrap().path());
    let examples: Vec<_> = files.filter(|path| path.extension().is_some_and(|it| it == "yaml")).collect();
    assert!(!examples.is_empty());
    for old in examples.iter().map(|path| std::fs::read_to_string(path).unwrap()) {
        let spec = parse_runbook(&runbook_source("change.yaml".into()), &old).unwrap();
        let text = clean(&old, &proposal(&[spec.applies().next().unwrap().stack().as_str()]));
        assert_eq!(ids(&text), ids(&old));
        let is_renewed = |line: &&str| ["name:", "base:", "watch:"].iter().any(|key| line.starts_with(key));
        let lost: Vec<_> = old.lines().filter(|line| !is_renewed(line) && !text.contains(line)).collect();
        assert!(lost.is_empty(), "{lost:?}\n{text}");
    }
}
