//! The files that edits are made in: their text, their real names, and who else loads them.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;
use std::rc::Rc;

use super::item::{Edit, Splice};
use crate::commands::lines::{Lines, quotable};
use crate::files::relative;
use crate::finding::{Place, Result};
use crate::graph::{Stack, is_code_file};
use crate::hcl::{BlockText, Editable};
use crate::project::{Project, Secrets};

/// The reason why an edit has to be made by hand.
pub type Refusal = String;

pub struct CodeBase<'a> {
    project: &'a Project,
    lines: Lines<'a>,
    secrets: Secrets,
    /// For each real file, the names under which it is loaded, and the stacks that load it.
    loaders: HashMap<String, BTreeMap<&'a str, Vec<&'a Stack>>>,
    parsed: RefCell<HashMap<String, Result<Rc<Editable>, Refusal>>>,
}

impl<'a> CodeBase<'a> {
    pub fn of(project: &'a Project) -> Self {
        let mut by_name = BTreeMap::<&str, Vec<&Stack>>::new();
        for stack in project.graph.stacks.values() {
            stack.code_files.iter().for_each(|file| by_name.entry(file).or_default().push(stack));
        }
        let (lines, secrets) = (Lines::under(&project.root), Secrets::known_to(project));
        let mut code = Self { project, lines, secrets, loaders: HashMap::new(), parsed: RefCell::default() };
        for (name, stacks) in by_name {
            code.loaders.entry(code.real_name(name)).or_default().insert(name, stacks);
        }
        code
    }

    pub fn real_name(&self, file: &str) -> String {
        self.project
            .root
            .join(file)
            .canonicalize_utf8()
            .map_or(file.into(), |real| relative::of(&self.project.root, &real))
    }

    /// Each name under which this file is loaded, with the stacks that load it so.
    pub fn loaders(&self, file: &str) -> impl Iterator<Item = (&'a str, &[&'a Stack])> {
        self.loaders.get(&self.real_name(file)).into_iter().flatten().map(|(name, stacks)| (*name, &stacks[..]))
    }

    /// The files of the module that this one is part of. Each of Terragrunt's files stands alone.
    pub fn siblings(&self, file: &str) -> BTreeSet<&'a str> {
        let is_code = |file: &str| is_code_file(relative::name(file));
        let stacks = self.loaders(file).filter(|(name, _)| *name == file).flat_map(|(_, stacks)| stacks.first());
        let files = stacks.flat_map(|stack| stack.code_files.iter().map(|other| &**other));
        files
            .filter(|other| relative::parent(other) == relative::parent(file))
            .filter(|other| *other == file || (is_code(other) && is_code(file)))
            .collect()
    }

    pub fn open(&self, file: &str) -> Result<Rc<Editable>, Refusal> {
        let parse = || {
            let real = self.real_name(file);
            let from_top = self.project.repo.as_ref().map_or(real.clone(), |repo| repo.name_from_top(&real));
            if !relative::is_within(&from_top, ".")
                || self.loaders(file).flat_map(|(_, stacks)| stacks).any(|stack| stack.is_in_another_repository)
            {
                return Err("the file is in another repository".into());
            }
            if file.ends_with(".json") {
                return Err("the file is JSON, which is usually generated".into());
            }
            let text = std::fs::read_to_string(self.project.root.join(file)).ok();
            text.and_then(Editable::parse)
                .map(Rc::new)
                .ok_or_else(|| "the file cannot be rewritten without changing more".into())
        };
        self.parsed.borrow_mut().entry(file.into()).or_insert_with(parse).clone()
    }

    /// Does `work` on the block that starts at a place.
    pub fn with_block<T>(
        &self,
        kind: &str,
        place: &Place,
        work: impl FnOnce(&Editable, BlockText) -> Result<T, Refusal>,
    ) -> Result<T, Refusal> {
        let file = self.open(&place.file)?;
        let block =
            file.blocks(kind).find(|block| block.line() == place.line).ok_or("its block is not found in the text")?;
        work(&file, block)
    }

    pub fn splice(&self, file: &str, range: Range<usize>, text: &str) -> Splice {
        Splice { file: self.real_name(file), range, text: text.into() }
    }

    /// Refuses a file that other stacks than these load too, through a link or as a module.
    pub fn belongs_to(&self, file: &str, is_ours: impl Fn(&Stack) -> bool) -> Result<(), Refusal> {
        let other = self.loaders(file).flat_map(|(_, stacks)| stacks).find(|stack| !is_ours(stack));
        other.map_or(Ok(()), |other| Err(format!("{} loads the same file", other.id)))
    }

    /// An edit within one line, with that line before and after. `names` are strings that are no secrets.
    pub fn line_edit(
        &self,
        place: &Place,
        action: String,
        splices: Result<Vec<Splice>, Refusal>,
        names: &[&str],
    ) -> Edit {
        let mut edit = Edit::new(place, action, splices);
        let mut before = self.lines.line(&place.file, place.line);
        if let Some((first, file)) = edit.splices.first().zip(self.open(&place.file).ok()) {
            let start = file.text[..first.range.start].rfind('\n').map_or(0, |end| end + 1);
            let line = file.text[start..].lines().next().unwrap_or_default();
            let mut after = line.to_owned();
            let is_in_line = |it: &&Splice| it.range.start >= start && it.range.end <= start + line.len();
            for splice in edit.splices.iter().rev().filter(is_in_line) {
                after.replace_range(splice.range.start - start..splice.range.end - start, &splice.text);
            }
            (edit.line, before) = (file.line_of(start), Some(line.into()));
            edit.after = quotable(&after, names, &self.secrets);
        }
        edit.before = before.and_then(|line| quotable(&line, names, &self.secrets));
        edit
    }
}
