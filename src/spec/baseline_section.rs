//! Writing the `baseline` section, and replacing it in a runbook while every other byte stays.

use std::collections::BTreeMap;

use camino::Utf8Path;

use super::runbook::{Runbook, VERSION, parse_runbook, runbook_source};
use super::window::{Recorded, WindowSpec};
use crate::files;
use crate::finding::Result;
use crate::ids::StackId;
use crate::yaml::quote;

pub fn baseline_section(baseline: &BTreeMap<StackId, Recorded>) -> String {
    let entry = |(stack, recorded): (&StackId, &Recorded)| {
        let lineage = recorded.lineage.as_ref().map(|lineage| format!(", lineage: {}", quote(lineage)));
        format!("  {}: {{serial: {}{}}}\n", quote(stack), recorded.serial, lineage.unwrap_or_default())
    };
    match baseline.len() {
        0 => "baseline: {}\n".into(),
        _ => format!("baseline:\n{}", baseline.iter().map(entry).collect::<String>()),
    }
}

pub fn replace_baseline(path: &Utf8Path, spec: &WindowSpec, baseline: &BTreeMap<StackId, Recorded>) -> Result<()> {
    let (section, source) = (baseline_section(baseline), runbook_source(spec.file.clone()));
    let reads_back = |text: &String| {
        let text = files::decode(text.as_bytes()).unwrap_or_default();
        let has_baseline = source.parse::<Runbook>(&text, VERSION).is_ok_and(|read| {
            let written = read.baseline.iter().map(|(stack, recorded)| (stack.0.clone(), recorded.value.clone()));
            written.eq(baseline.clone())
        });
        let steps = parse_runbook(&source, &text).map(|read| files::digest_of(&read.steps));
        has_baseline && steps.is_ok_and(|steps| steps == files::digest_of(&spec.steps))
    };
    let old = String::from_utf8(fs_err::read(path)?).ok();
    let Some(new) = old.and_then(|old| splice(&old, &section)).filter(reads_back) else {
        let finding = source.fault(1, "the baseline cannot be rewritten without disturbing the rest of this file");
        let hint = "Save it as UTF-8 with each top-level key at the start of a line, or paste the section above.";
        return Err(finding.evidence(section.lines().map(String::from)).hint(hint).into());
    };
    Ok(files::write_whole(path, new.as_bytes(), 0o644)?)
}

fn splice(text: &str, section: &str) -> Option<String> {
    let body = text.trim_start_matches('\u{feff}');
    let lines: Vec<&str> = body.split_inclusive('\n').collect();
    let key_line = |key: &str| {
        lines.iter().position(|line| {
            line.split_once(':').is_some_and(|(name, _)| name.trim_end().trim_matches(['"', '\'']) == key)
        })
    };
    let is_remark = |line: &str| line.trim().is_empty() || line.trim_start().starts_with('#');
    let mut section = section.to_owned();
    let (start, end) = match key_line("baseline") {
        Some(start) => {
            let inside = lines[start + 1..].iter().take_while(|line| is_remark(line) || line.starts_with([' ', '}']));
            let inside: Vec<_> = inside.collect();
            let length = inside.iter().rposition(|line| !is_remark(line)).map_or(0, |last| last + 1);
            // Comments on the heading and between the entries are the author's, and stay.
            let heading =
                lines[start].find(" #").map_or("\n", |at| &lines[start][lines[start][..at].trim_end().len()..]);
            let remarks = inside[..length].iter().filter(|line| line.trim_start().starts_with('#'));
            let kept: String =
                [heading].iter().chain(remarks.copied()).map(|line| format!("{}\n", line.trim_end())).collect();
            section = section.replacen('\n', &kept, 1);
            (start, start + 1 + length)
        }
        None => {
            let steps = key_line("steps")?;
            let start = steps - lines[..steps].iter().rev().take_while(|line| line.starts_with('#')).count();
            (start, start)
        }
    };
    let section = if body.contains("\r\n") { section.replace('\n', "\r\n") } else { section };
    Some(format!("{}{}{section}{}", &text[..text.len() - body.len()], lines[..start].concat(), lines[end..].concat()))
}

#[cfg(test)]
mod tests {
    use super::splice;

    const NEW: &str = "baseline:\n  a: {serial: 2}\n";

    #[test]
    fn only_the_entries_change() {
        let old = "\u{feff}name: x\r\nbaseline:  # mine\r\n  # also mine\r\n  a:\r\n    serial: 1\r\n\r\n# next\r\nsteps: []\r\n";
        let new =
            "\u{feff}name: x\r\nbaseline:  # mine\r\n  # also mine\r\n  a: {serial: 2}\r\n\r\n# next\r\nsteps: []\r\n";
        assert_eq!(splice(old, NEW).unwrap(), new);
    }

    #[test]
    fn a_missing_section_goes_above_the_steps_and_their_comment() {
        assert_eq!(splice("name: x\n# why\nsteps: []", NEW).unwrap(), format!("name: x\n{NEW}# why\nsteps: []"));
    }
}
