//! The edits that copy, rename and delete an output, made only where they are sure to mean just that.

use std::collections::BTreeSet;

use super::code_base::{CodeBase, Refusal};
use super::item::Splice;
use crate::finding::{Place, Result};
use crate::graph::{REFERENCE_TYPES, Read, Reference, Stack};
use crate::hcl::Editable;
use crate::hcl::{Selection, selections};
use crate::ids::StackId;
use crate::project::Project;

/// What both kinds of checklist are made from.
pub struct Subject<'a> {
    pub project: &'a Project,
    pub code: CodeBase<'a>,
    pub producers: Vec<&'a Stack>,
    /// Whether consumers that have left are wanted even where the code needs no history to tell them.
    pub is_thorough: bool,
}

impl Subject<'_> {
    pub fn is_producer(&self, id: &StackId) -> bool {
        self.producers.iter().any(|producer| producer.id == id)
    }

    /// The copy goes in front, so that a comment above the old block ends up above the one that stays.
    pub fn copy_output(&self, old: &str, place: &Place, new: &str) -> Result<Vec<Splice>, Refusal> {
        self.is_only_block(old, place)?;
        self.code.with_block("output", place, |file, block| {
            let (range, name) = (block.range(), block.name().ok_or("its name is not written plainly")?.1);
            let dropped = block.attribute("deprecated").map(|attribute| whole_lines(&file.text, attribute));
            let rest = match dropped {
                Some(dropped) => [&file.text[name.end..dropped.start], &file.text[dropped.end..range.end]].concat(),
                None => file.text[name.end..range.end].into(),
            };
            let copy = format!("{}{new}{rest}{}", &file.text[range.start..name.start], file.line_ending().repeat(2));
            Ok(vec![self.code.splice(&place.file, range.start..range.start, &copy)])
        })
    }

    pub fn delete_output(&self, name: &str, place: &Place) -> Result<Vec<Splice>, Refusal> {
        self.is_only_block(name, place)?;
        self.code.with_block("output", place, |file, block| {
            let (mut range, gap) = (whole_lines(&file.text, block.range()), file.line_ending());
            // One of the empty lines around it goes too.
            if file.text[..range.start].ends_with(&gap.repeat(2)) {
                range.start -= gap.len();
            } else if range.start == 0 && file.text[range.end..].starts_with(gap) {
                range.end += gap.len();
            }
            Ok(vec![self.code.splice(&place.file, range, "")])
        })
    }

    fn is_only_block(&self, name: &str, place: &Place) -> Result<(), Refusal> {
        self.code.belongs_to(&place.file, |stack| self.is_producer(&stack.id))?;
        let is_override = |file: &&str| file.contains("override") && **file != *place.file;
        let declares_it =
            |text: &Editable| text.blocks("output").any(|block| block.name().is_some_and(|it| it.0 == name));
        let has_it = |file: &&str| self.code.open(file).map_or(true, |text| declares_it(&text));
        let mut overrides = self.code.siblings(&place.file).into_iter().filter(is_override);
        overrides.find(has_it).map_or(Ok(()), |file| Err(format!("{file} may override it")))
    }

    /// Renames the reads of `old` at a place, if each is this producer's for every stack that loads the file.
    pub fn rename_read(&self, old: &str, place: &Place, new: &str) -> Result<Vec<Splice>, Refusal> {
        self.code.open(&place.file)?;
        let mut agreed: Option<BTreeSet<(usize, usize)>> = None;
        for (name, stacks) in self.code.loaders(&place.file) {
            let mut ranges = BTreeSet::new();
            for selection in
                self.selections_in(name).iter().filter(|it| it.output == old && it.lines.contains(&place.line))
            {
                let reads_here = |reference: &&Reference| {
                    selection.sources.contains(&*reference.name)
                        && reference.reads.iter().any(|read| {
                            *read.output == *old
                                && *read.place.file == *name
                                && selection.lines.contains(&read.place.line)
                        })
                };
                let references: Vec<_> = stacks.iter().flat_map(|stack| &stack.references).filter(reads_here).collect();
                match references.iter().filter(|reference| self.reads_only_producers(reference)).count() {
                    0 => continue,
                    ours if ours < references.len() => {
                        return Err("the same code also reads another stack's state".into());
                    }
                    _ => ranges.insert((selection.range.start, selection.range.end)),
                };
                references.iter().try_for_each(|reference| self.has_plain_defaults(reference))?;
            }
            if agreed.get_or_insert_with(|| ranges.clone()) != &ranges {
                return Err("the file is linked into another stack, where it means something else".into());
            }
        }
        let ranges = agreed
            .filter(|ranges| !ranges.is_empty())
            .ok_or("the name is computed, or the value comes by way of a variable, a module or merge()")?;
        Ok(ranges.into_iter().map(|(start, end)| self.code.splice(&place.file, start..end, new)).collect())
    }

    fn selections_in(&self, file: &str) -> Vec<Selection> {
        let opened: Vec<_> =
            self.code.siblings(file).into_iter().filter_map(|name| Some((name, self.code.open(name).ok()?))).collect();
        let mut found = selections(&opened.iter().map(|(_, text)| &**text).collect::<Vec<_>>(), &REFERENCE_TYPES);
        found.retain(|selection| opened[selection.file].0 == file);
        found
    }

    fn reads_only_producers(&self, reference: &Reference) -> bool {
        reference.is_phantom
            || (!reference.producers().is_empty() && reference.producers().iter().all(|id| self.is_producer(id)))
    }

    fn has_plain_defaults(&self, reference: &Reference) -> Result<(), Refusal> {
        let is_computed = self.code.with_block("data", &reference.place, |_, block| Ok(block.is_computed("defaults")));
        let refusal = "its reference has computed `defaults`, which may need the new name too";
        if is_computed == Ok(true) { Err(refusal.into()) } else { Ok(()) }
    }

    /// Gives the new name the entry in a reference's `defaults` or `mock_outputs`, if that has the old name and not the new.
    pub fn rename_default(&self, old: &str, reference: &Reference, new: &str) -> Option<Result<Vec<Splice>, Refusal>> {
        let place = &reference.place;
        let (kind, attribute) =
            if reference.dependency.is_some() { ("dependency", "mock_outputs") } else { ("data", "defaults") };
        let find = |key| self.code.with_block(kind, place, |_, block| Ok(block.entry(attribute, key))).ok().flatten();
        let mocks = reference.dependency.as_ref().and_then(|dependency| dependency.mocks.as_map());
        if mocks.is_some_and(|mocks| mocks.contains_key(old) && !mocks.contains_key(new)) && find(old).is_none() {
            return Some(Err("the mocks are computed, or come from an included file".into()));
        }
        let (key, value) = find(old).filter(|_| find(new).is_none())?;
        let is_rewritten = |read: &Read| {
            self.rename_read(old, &read.place, new).is_ok_and(|splices| !self.names_again(old, &read.place, &splices))
        };
        let lets_go = |it: &Reference| {
            it.escape.is_none() && it.reads.iter().filter(|read| *read.output == *old).all(is_rewritten)
        };
        if self.instances_of(place).all(|(_, it)| self.reads_only_producers(it) && lets_go(it)) {
            return Some(Ok(vec![self.code.splice(&place.file, key, new)]));
        }
        // A read that stays behind still needs its default, so the new name gets a copy.
        Some(self.code.open(&place.file).map(|file| {
            let start = key.start - usize::from(file.text[..key.start].ends_with('"'));
            vec![self.code.splice(&place.file, start..start, &format!("{new} = {}, ", &file.text[value]))]
        }))
    }

    /// Whether a line picks an attribute of the old name in more places than are rewritten.
    pub fn names_again(&self, old: &str, place: &Place, splices: &[Splice]) -> bool {
        let Ok(file) = self.code.open(&place.file) else { return false };
        let is_picked = |(start, _): &(usize, &str)| {
            let (before, after) = (&file.text[..*start], &file.text[start + old.len()..]);
            before.ends_with(['.', '"'])
                && !before.ends_with("var.")
                && !after.starts_with(|c: char| c.is_alphanumeric() || c == '_' || c == '-')
        };
        let mut picks = file.text.match_indices(old).filter(is_picked).map(|(start, _)| start);
        picks
            .any(|start| file.line_of(start) == place.line && !splices.iter().any(|splice| splice.range.start == start))
    }

    /// Every instance of the reference block at a place, in every stack that loads its file.
    pub fn instances_of(&self, place: &Place) -> impl Iterator<Item = (&Stack, &Reference)> {
        self.code.loaders(&place.file).flat_map(move |(name, stacks)| {
            let all = stacks.iter().flat_map(|stack| stack.references.iter().map(move |reference| (*stack, reference)));
            all.filter(move |(_, it)| it.place.line == place.line && *it.place.file == *name)
        })
    }
}

/// The range with the blanks before it and the line break after it, if it has its lines to itself.
fn whole_lines(text: &str, range: std::ops::Range<usize>) -> std::ops::Range<usize> {
    let (before, after) =
        (text[..range.start].trim_end_matches([' ', '\t']), text[range.end..].trim_start_matches([' ', '\t', '\r']));
    let stands_alone =
        (before.is_empty() || before.ends_with(['\n', '\u{feff}'])) && (after.is_empty() || after.starts_with('\n'));
    if stands_alone { before.len()..text.len() - after.len().saturating_sub(1) } else { range }
}
