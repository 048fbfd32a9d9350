//! The report as one page. It runs no script, so a ticket system can show it as it is.

use minijinja::value::Serde;
use minijinja::{Value, context};

use super::WindowReport;
use crate::ui::template;
use crate::window::{Account, StateStatus};

const STYLE: &str = include_str!("page.css");
const ROW: usize = 72;
const BOX_HEIGHT: usize = 48;
const GAP: usize = 56;

impl WindowReport<'_> {
    pub fn html(&self) -> String {
        let values = context! { report => Serde(self), style => STYLE, graph => graph(self.account) };
        // A slash is harmless, and with it the page can be searched for a stack's id.
        template::html(include_str!("page.html"), values).replace("&#x2f;", "/")
    }
}

/// The class in `page.css` that colours the state's box.
fn colour(state: &StateStatus) -> &'static str {
    match state.standing.as_str() {
        "applied" => "good",
        "rolled back" => "undone",
        "watched" | "unchanged" => "still",
        "not applied" | "plan waiting" | "in progress" => "pending",
        other if other.ends_with("steps done") || other == "way back: not applied" => "pending",
        _ => "bad",
    }
}

/// Each stack stands one column to the right of its producers. In a cycle, the one with the earlier step is on the left.
fn graph(account: &Account) -> Value {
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
    let width = states.iter().map(|it| it.stack.chars().count().max(it.standing.len())).max().unwrap_or(0) * 8 + 24;
    let place = |index: usize| {
        (
            columns[index] * (width + GAP) + 2,
            columns[..index].iter().filter(|it| **it == columns[index]).count() * ROW + 26,
        )
    };
    let curve = |&(from, to): &(usize, usize)| {
        let ((x1, y1), (x2, y2)) = (place(from), place(to));
        // An edge that passes a column goes above the boxes in its row.
        let lift = if columns[to] > columns[from] + 1 { 52 } else { 0 };
        let (x1, y1, y2) = (x1 + width, (y1 + BOX_HEIGHT / 2) as i64, (y2 + BOX_HEIGHT / 2) as i64);
        format!("M{x1} {y1} C{} {} {} {} {x2} {y2}", x1 + GAP / 2, y1 - lift, x2 as i64 - GAP as i64 / 2, y2 - lift)
    };
    let node = |(index, state): (usize, &StateStatus)| {
        let (x, y) = place(index);
        context! { x, y, colour => colour(state), state => Serde(state) }
    };
    let (right, bottom) = (0..states.len())
        .map(place)
        .fold((0, 0), |(right, bottom), (x, y)| (right.max(x + width + 2), bottom.max(y + BOX_HEIGHT + 2)));
    let curves: Vec<_> = edges.iter().map(curve).collect();
    let boxes: Vec<_> = states.iter().enumerate().map(node).collect();
    context! { right, bottom, width, height => BOX_HEIGHT, curves, boxes }
}
