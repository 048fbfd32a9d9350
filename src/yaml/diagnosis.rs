//! What a YAML parser's complaint means, in the words of the mistake that usually lies behind it.

use super::Source;
use crate::finding::{Finding, nearest};

impl Source {
    /// `ticket: #1042` is valid YAML, and holds nothing.
    pub(super) fn lost_as_comment(&self, text: &str) -> Option<Finding> {
        text.lines().zip(1..).find_map(|(written, line)| {
            let (key, value) = written.split_once(": ").filter(|(key, _)| key.chars().all(char::is_alphabetic))?;
            let value = value.trim();
            value.strip_prefix('#').filter(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))?;
            let hint = format!("Put it in quotes: {key}: {}", super::quote(value));
            Some(self.fault(line, format!("{value} is a comment here, so `{key}` would be empty")).hint(hint))
        })
    }

    pub(super) fn explain(&self, text: &str, error: &serde_saphyr::Error) -> Finding {
        let line = error.location().map_or(1, |location| location.line() as u32);
        let said = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
        let said = said.rsplit_once(" at line ").map_or(&*said, |(message, _)| message);
        let see = self.schema_hint();
        let fault = |line, message: &str, hint: &str| self.fault(line, message).hint(hint);
        if text.contains('\0') {
            return fault(1, "this is UTF-16 with no byte order mark, or not text", "Save it as UTF-8.");
        }
        if said.contains("limits breached") {
            return fault(line, "the file is nested too deeply, or is too large", "Flatten it, or use fewer aliases.");
        }
        let mut content =
            text.lines().zip(1..).filter(|(text, _)| !text.trim().is_empty() && !text.starts_with(['#', '%']));
        if let Some((_, line)) = content.clone().skip(1).find(|(text, _)| text.trim_end() == "---") {
            return fault(line, "a second document begins here", "The file holds one. Remove the `---`.");
        }
        if let Some((_, line)) = content.clone().find(|(text, _)| text.starts_with("```")) {
            return fault(line, "a Markdown fence was pasted with the text", "Remove the lines with ```.");
        }
        let is_pasted = |text: &str| {
            text.trim_start_matches([' ', '-']).starts_with('\u{a0}')
                || text.split_once(':').is_some_and(|(_, rest)| rest.starts_with('\u{a0}'))
        };
        if let Some((_, line)) = content.find(|(text, at)| is_pasted(text) && line.abs_diff(*at) <= 1) {
            let hint = "That comes from pasting. Type plain spaces in its place.";
            return fault(line, "the line has a no-break space where YAML needs a plain one", hint);
        }
        if let Some((key, known)) = said.strip_prefix("unknown field `").and_then(|rest| rest.split_once('`')) {
            let known = known.trim_start_matches(", expected").trim_start_matches(" one of");
            let known: Vec<_> = known.split(',').map(|key| key.trim_matches([' ', '`'])).collect();
            let hint = match nearest(key, known.iter().copied()) {
                Some(meant) => format!("Did you mean `{meant}`?"),
                None => format!("The keys here are {}. {see}", known.join(", ")),
            };
            return self.fault(line, format!("`{key}` is not a known key")).hint(hint);
        }
        let written = text.lines().nth((line as usize).saturating_sub(1)).unwrap_or_default();
        // The parser blames the value that it was reading when it met the tab.
        let mut from_there = text.lines().zip(1..).skip((line as usize).saturating_sub(1)).take(2);
        if let Some((_, line)) = from_there.find(|(text, _)| text.trim_start_matches(' ').starts_with('\t')) {
            return fault(line, "the line is indented with a tab", "Indent with spaces: YAML allows no tabs there.");
        }
        let keys = text.lines().take(line as usize).filter_map(|text| Some(text.split_once(':')?.0));
        let key_above = keys.last().map(|key| key.trim_start_matches([' ', '-']));
        let mapping = match key_above {
            Some("steps" | "stack" | "out_of_scope") => "{stack: NAME}",
            Some("verify" | "preflight" | "run") => "{run: COMMAND}",
            _ => "{key: value}",
        };
        for (complaint, shape, example) in
            [("expected sequence start", "a list", "[a, b]"), ("expected mapping start", "a mapping", mapping)]
        {
            if said.contains(complaint) {
                let hint = format!("Write it like {example}, or remove the key if it has no entries.");
                return fault(line, &format!("{shape} is needed here"), &hint);
            }
        }
        let hint = match said {
            _ if said.contains("duplicate") => "Keep one of the two, so that neither is silently lost.".into(),
            _ if written.contains(": @") || written.contains("[*") || written.contains(": *") => {
                "Put a value that starts with @ or * in quotes.".into()
            }
            _ if written.contains(": [") && written.matches('[').count() > 1 => {
                "Inside [ ], put an address that has brackets in quotes.".into()
            }
            _ if said.contains("mapping values are not allowed") => {
                "Put text that has `: ` in quotes, or check the line's indentation.".into()
            }
            _ if said.contains("out of range") => "Put so large a number in quotes.".into(),
            _ => see,
        };
        self.fault(line, said.replace("missing field", "missing key")).hint(hint)
    }
}
