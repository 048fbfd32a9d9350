//! A drift sweep, for the terminal and as Markdown.

use std::collections::BTreeSet;

use super::Page;
use super::environments::{fold, for_any_environment, label};
use super::markdown::{block, code, sentence, text};
use super::page::Tone;
use crate::commands::{Class, Drifted, Sweep, SweepStatus, Swept};
use crate::finding::{Code, Finding, count, join, shell_word};

fn headline(sweep: &Sweep) -> String {
    let kinds = [
        (SweepStatus::Clean, "clean"),
        (SweepStatus::Drifted, "drifted"),
        (SweepStatus::Failed, "not planned"),
        (SweepStatus::Skipped, "run remotely and skipped"),
    ];
    let counts = kinds.map(|(status, word)| (sweep.stacks.iter().filter(|it| it.status == status).count(), word));
    let edits = if sweep.uncommitted { " with edits" } else { "" };
    let at = sweep.commit.as_ref().map(|commit| format!(" at {}{edits}", &commit[..7]));
    let counts = counts.iter().filter(|(number, _)| *number > 0).map(|(number, word)| format!(", {number} {word}"));
    format!("{}{}{}", count(sweep.stacks.len(), "stack"), at.unwrap_or_default(), counts.collect::<String>())
}

fn circumstances(stack: &Swept) -> String {
    let lock_file =
        stack.lock_file.as_ref().map_or("no lock file".into(), |digest| format!("lock file {}", &digest[..12]));
    let setup = stack.engine.clone().into_iter().chain([format!("workspace {}", stack.workspace), lock_file]);
    join(stack.owners.iter().cloned().chain(setup))
}

fn consequence(it: &Drifted) -> String {
    let next = match it.next_apply {
        Some(action) if it.undone => format!("The next apply would undo that ({action})."),
        Some(action) => format!("The next apply would {action} it."),
        None => "The next apply would leave it.".into(),
    };
    if it.readers.is_empty() { next } else { format!("{next} It reaches {}.", join(&it.readers)) }
}

fn classes(sweep: &Sweep) -> BTreeSet<Class> {
    sweep.stacks.iter().flat_map(|stack| &stack.differences).map(|it| it.class).collect()
}

fn failures(sweep: &Sweep) -> impl Iterator<Item = &Finding> {
    sweep.findings.iter().filter(|finding| finding.code != Code::Drift)
}

/// The plans of the stacks that have drifted. Only those that would undo a change from outside the code get `--reconcile`.
fn plans(sweep: &Sweep, flags: &str) -> Vec<(&'static str, String)> {
    let drifted = sweep.stacks.iter().filter(|stack| stack.status == SweepStatus::Drifted);
    let (undoing, others): (Vec<_>, Vec<_>) = drifted.partition(|stack| stack.differences.iter().any(|it| it.undone));
    let kinds = [
        ("To see what applying the code would do", others, ""),
        ("If the changes from outside the code are to go, to see the plan", undoing, " --reconcile"),
    ];
    let command = |(purpose, stacks, flag): (_, Vec<&Swept>, _)| {
        let names = String::from_iter(stacks.iter().map(|it| format!(" {}", shell_word(&it.stack))));
        (!stacks.is_empty()).then(|| (purpose, format!("tforch plan{names}{flag}{flags}")))
    };
    kinds.into_iter().filter_map(command).collect()
}

pub fn drift(page: &mut Page, sweep: &Sweep) {
    let is_verbose = page.style.is_verbose;
    let likeness = |stack: &&Swept| {
        let general = |text: &str| for_any_environment(text, &stack.stack);
        let differences = stack.differences.iter().map(|it| {
            (it.class, it.address.clone(), general(&it.summary), it.attributes.clone(), general(&consequence(it)))
        });
        (Vec::from_iter(differences), circumstances(stack), is_verbose.then(|| stack.stack.clone()))
    };
    for alike in fold(sweep.stacks.iter().filter(|it| !it.differences.is_empty()), |it| &it.stack, likeness) {
        let stack = alike[0];
        let shown = |text: &str| if alike.len() > 1 { for_any_environment(text, &stack.stack) } else { text.into() };
        let name = label(alike.iter().map(|it| &it.stack));
        page.gap().labelled(0, Tone::Strong, &name, &format!(" ({})", circumstances(stack)));
        for it in &stack.differences {
            let tone = if it.class == Class::ProviderNoise { Tone::Faint } else { Tone::Caution };
            page.labelled(2, tone, &format!("{}:", it.class), &format!(" {}: {}", it.address, shown(&it.summary)));
            page.say_each(6, &it.attributes).say(4, &shown(&consequence(it)));
        }
    }
    for class in classes(sweep) {
        class.choices().iter().fold(page.heading(&format!("Choices for {class}")), |page, choice| {
            page.labelled(2, Tone::Plain, "- ", choice)
        });
    }
    page.findings(failures(sweep)).gap().outcome(Tone::Strong, "Swept", &format!("{}.", headline(sweep)));
    page.next(plans(sweep, page.style.flags));
}

pub fn drift_markdown(sweep: &Sweep) -> String {
    let mut page = format!("# Drift\n\nSwept {}.\n", headline(sweep));
    for stack in sweep.stacks.iter().filter(|stack| !stack.differences.is_empty()) {
        page += &format!("\n## {}\n\n{}\n\n", text(&stack.stack), text(&circumstances(stack)));
        for it in &stack.differences {
            let (summary, consequence) = (text(&it.summary), text(&consequence(it)));
            page += &format!("- **{}** {}: {summary}. {consequence}\n", it.class, code(&it.address));
            page.extend((!it.attributes.is_empty()).then(|| block(2, "", &it.attributes)));
        }
    }
    for finding in failures(sweep) {
        page +=
            &format!("\n## {}\n\n{}\n", text(&finding.message), sentence(finding.hint.as_deref().unwrap_or_default()));
        let evidence = finding.evidence_in_brief();
        page.extend((!evidence.is_empty()).then(|| format!("\n{}", block(0, "", &evidence))));
    }
    for class in classes(sweep) {
        page += &format!("\n## Choices for {class}\n\n");
        page.extend(class.choices().iter().map(|choice| format!("- {}\n", sentence(choice))));
    }
    page
}
