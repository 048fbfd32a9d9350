//! The change record as one page. It runs no script, so a ticket system can show it as it is.

use super::{ChangeRecord, word};
use crate::commands::Account;
use crate::ui::page::inert;
use crate::window::{StackProgress, StateStatus};

const STYLE: &str = include_str!("page.css");
const ROW: usize = 72;
const BOX_HEIGHT: usize = 48;
const GAP: usize = 56;

fn escaped(text: &str) -> String {
    let escape =
        |line: &str| inert(line).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;");
    text.lines().map(escape).collect::<Vec<_>>().join("\n")
}

impl ChangeRecord<'_> {
    pub fn html(&self) -> String {
        let (name, status) = (escaped(self.name), word(self.status));
        let mut page = format!(
            "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
             <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n\
             <title>Change record: {name}</title>\n<style>{STYLE}</style>\n<h1>Change record: {name} <span class=\"{status}\">{status}</span></h1>\n{}",
            graph(self.account)
        );
        let row = |tag: &str, cells: Vec<String>| {
            format!("<tr>{}</tr>\n", cells.iter().map(|it| format!("<{tag}>{it}</{tag}>")).collect::<String>())
        };
        for section in &self.sections {
            page += &format!(
                "<h2>{}</h2>\n<table>\n{}",
                section.title,
                row("th", section.columns.iter().map(|it| escaped(it)).collect())
            );
            page.extend(section.rows.iter().map(|cells| row("td", cells.iter().map(|it| escaped(it)).collect())));
            page += "</table>\n";
        }
        page + "</html>\n"
    }
}

fn outcome(state: &StateStatus) -> &'static str {
    use StackProgress::{Applied, InProgress, NotApplied, PlanWaiting, StepsDone, Unchanged, Watched};
    match state.summary.progress.filter(|_| state.summary.trouble.is_none()) {
        _ if state.summary.is_rolled_back() => "undone",
        Some(Applied) => "good",
        Some(Watched | Unchanged) => "still",
        Some(NotApplied | PlanWaiting | InProgress | StepsDone(..)) => "pending",
        _ => "bad",
    }
}

/// Each stack stands one column to the right of its producers. In a cycle, the one with the earlier step is on the left.
fn graph(account: &Account) -> String {
    let states = &account.standing.states;
    let at = |id: &String| states.iter().position(|state| state.stack == *id);
    let bound = account.journals[0].0.binding.iter().flat_map(|binding| &binding.edges);
    let edges: Vec<(usize, usize)> = bound.filter_map(|(consumer, producer)| at(producer).zip(at(consumer))).collect();
    let mut columns = vec![0; states.len()];
    for _ in states {
        for &(from, to) in edges.iter().filter(|(from, to)| from < to || !edges.contains(&(*to, *from))) {
            columns[to] = columns[to].max(columns[from] + 1).min(states.len() - 1);
        }
    }
    let width =
        states.iter().map(|it| it.stack.chars().count().max(it.summary.to_string().len())).max().unwrap_or(0) * 8 + 24;
    let place = |index: usize| {
        (
            columns[index] * (width + GAP) + 2,
            columns[..index].iter().filter(|it| **it == columns[index]).count() * ROW + 26,
        )
    };
    let line = |&(from, to): &(usize, usize)| {
        let ((x1, y1), (x2, y2)) = (place(from), place(to));
        // An edge that passes a column goes above the boxes in its row.
        let lift = if columns[to] > columns[from] + 1 { 52 } else { 0 };
        let (x1, y1, y2) = (x1 + width, (y1 + BOX_HEIGHT / 2) as i64, (y2 + BOX_HEIGHT / 2) as i64);
        format!(
            "<path d=\"M{x1} {y1} C{} {} {} {} {x2} {y2}\" marker-end=\"url(#arrow)\"/>\n",
            x1 + GAP / 2,
            y1 - lift,
            x2 as i64 - GAP as i64 / 2,
            y2 - lift
        )
    };
    let node = |(index, state): (usize, &StateStatus)| {
        let ((x, y), [name, standing]) =
            (place(index), [&state.stack, &state.summary.to_string()].map(|it| escaped(&inert(it))));
        format!(
            "<g class=\"{}\" transform=\"translate({x} {y})\"><rect width=\"{width}\" height=\"{BOX_HEIGHT}\" rx=\"6\"/><text x=\"12\" y=\"20\" font-weight=\"bold\">{name}</text><text x=\"12\" y=\"38\">{standing}</text></g>\n",
            outcome(state)
        )
    };
    let (right, bottom) = (0..states.len())
        .map(place)
        .fold((0, 0), |(right, bottom), (x, y)| (right.max(x + width + 2), bottom.max(y + BOX_HEIGHT + 2)));
    format!(
        "<svg width=\"{right}\" viewBox=\"0 0 {right} {bottom}\" role=\"img\" aria-label=\"The stacks and their outcomes. Arrows run from producer to reader.\">\n\
         <marker id=\"arrow\" viewBox=\"0 0 8 8\" refX=\"8\" refY=\"4\" markerWidth=\"6\" markerHeight=\"6\" orient=\"auto\"><polygon points=\"0,0 8,4 0,8\"/></marker>\n{}{}</svg>\n",
        edges.iter().map(line).collect::<String>(),
        states.iter().enumerate().map(node).collect::<String>()
    )
}
