//! Tables that fit the terminal without cutting a name in two, so that any id can be read and copied.

use comfy_table::{ColumnConstraint, ContentArrangement, Table, Width, presets};
use console::measure_text_width;

use super::Page;
use super::page::{Tone, inert};

const GUTTER: usize = 2;
/// Fills a first column of its own, which shows where each row begins among the wrapped lines.
const ROW_START: char = '*';

impl Page {
    /// A column for whose words there is no room goes below each row, the widest first.
    pub(super) fn table(&mut self, header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> &mut Self {
        let harmless = |cell: &String| cell.split('\n').map(inert).collect::<Vec<_>>().join("\n");
        let rows: Vec<Vec<_>> = rows.into_iter().map(|row| row.iter().map(harmless).collect()).collect();
        let width = self.style.width.map(|width| width.min(1000));
        let least = |column: usize| {
            let cells = rows.iter().map(|row| row[column].as_str()).chain([header[column]]);
            // The first column names the row, and a folder's name may have spaces.
            let unbroken = cells.flat_map(|cell| cell.split(|c| c == '\n' || (c == ' ' && column > 0)));
            GUTTER + unbroken.map(measure_text_width).max().unwrap_or(0)
        };
        let mut beside: Vec<_> = (0..header.len()).collect();
        while beside.len() > 1 && width.is_some_and(|width| beside.iter().map(|&at| least(at)).sum::<usize>() > width) {
            let widest = beside[1..].iter().copied().max_by_key(|&at| least(at));
            beside.retain(|&at| Some(at) != widest);
        }

        let mut table = Table::new();
        table.load_style(presets::NOTHING).set_header([""].into_iter().chain(beside.iter().map(|&at| header[at])));
        for row in &rows {
            table.add_row([ROW_START.to_string()].into_iter().chain(beside.iter().map(|&at| row[at].clone())));
        }
        for (index, column) in table.column_iter_mut().enumerate() {
            let inset = index.min(GUTTER);
            column.set_padding((inset as u16, 0));
            column.set_constraint(match index.checked_sub(1) {
                None => ColumnConstraint::ContentWidth,
                Some(at) => {
                    ColumnConstraint::LowerBoundary(Width::Fixed((least(beside[at]) - GUTTER + inset).min(1000) as u16))
                }
            });
        }
        if let Some(width) = width {
            table.set_content_arrangement(ContentArrangement::Dynamic).set_width(width as u16);
        }

        let lines: Vec<_> = table.lines().collect();
        let rows_from_header = [None].into_iter().chain(rows.iter().map(Some));
        for (lines, row) in lines.chunk_by(|_, next| !next.starts_with(ROW_START)).zip(rows_from_header) {
            for line in lines {
                self.verbatim(1, if row.is_none() { Tone::Faint } else { Tone::Plain }, line[1..].trim_end());
            }
            let below = (0..header.len()).filter(|at| !beside.contains(at));
            for (at, cell) in
                below.filter_map(|at| Some((at, &row?[at]))).filter(|(_, cell)| !matches!(cell.as_str(), "" | "-"))
            {
                self.labelled(2 * GUTTER, Tone::Faint, &format!("{}: ", header[at]), &cell.replace('\n', " "));
            }
        }
        self
    }
}

#[cfg(test)]
mod tests {
    use crate::ui::{OutputStyle, Page};

    fn drawn(width: usize) -> String {
        let mut page = Page::new(OutputStyle { width: Some(width), ..OutputStyle::PLAIN });
        let rows =
            [["live/storefront@production", "@acme/platform-networking", "plan is waiting"], ["*", "-", "applied"]];
        page.table(&["Stack", "Owners", "Status"], rows.map(|row| row.map(String::from).to_vec()));
        page.into_text()
    }

    #[test]
    fn no_word_is_cut_and_no_line_is_too_long() {
        for width in 40..90 {
            let text = drawn(width);
            assert!(text.lines().all(|line| line.len() <= width), "{width}\n{text}");
            assert!(
                ["live/storefront@production", "@acme/platform-networking", "waiting"]
                    .iter()
                    .all(|it| text.contains(it)),
                "{text}"
            );
        }
        assert_eq!(drawn(80).lines().count(), 3);
        assert_eq!(drawn(50).lines().nth(2), Some("    Owners: @acme/platform-networking"));
    }
}
