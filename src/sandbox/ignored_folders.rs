//! Which ignored folders the plans in a base checkout may use. A large one that they do not use need not be copied.

use std::cell::OnceCell;
use std::collections::BTreeSet;

use camino::{Utf8Path, Utf8PathBuf};
use walkdir::WalkDir;

use crate::files::{self, relative};
use crate::graph::{self, Input, Stack};
use crate::hcl::{self, Block};

/// A data source with one of these words in its type runs a program during the plan.
const PROGRAM_WORDS: [&str; 5] = ["external", "shell", "script", "exec", "command"];
const MOST_SCRIPTS: usize = 1_000;
const LARGEST_SCRIPT: u64 = 256 << 10;

/// Paths are counted from the root of the base checkout.
pub struct Usage<'a> {
    root: &'a Utf8Path,
    stacks: &'a [&'a Stack],
    /// What their code names.
    named: BTreeSet<&'a str>,
    /// Those that run programs, and the text that may name further folders. Most trees have no folder to ask about.
    reading: OnceCell<(Vec<&'a Stack>, String)>,
}

fn code_folders(stack: &Stack) -> impl Iterator<Item = &str> {
    stack.modules.iter().chain([&stack.dir]).map(String::as_str)
}

fn named_by(stack: &Stack) -> impl Iterator<Item = &str> {
    // A path that is wholly unknown has the stack's folder as its start, and not the beginning of a name.
    let is_partial = |input: &Input| input.end.is_some() && input.usage != graph::Usage::Unknown;
    stack.inputs.iter().map(move |input| if is_partial(input) { relative::parent(&input.start) } else { &input.start })
}

impl<'a> Usage<'a> {
    pub fn of(root: &'a Utf8Path, stacks: &'a [&'a Stack]) -> Self {
        Self {
            root,
            stacks,
            named: stacks.iter().flat_map(|stack| named_by(stack)).collect(),
            reading: OnceCell::new(),
        }
    }

    /// Whether it is in a folder of the stacks' code, or in one that they name.
    pub fn is_near(&self, path: &str) -> bool {
        let code = self.stacks.iter().flat_map(|stack| code_folders(stack));
        code.chain(self.named.iter().copied()).any(|folder| relative::is_within(path, folder))
    }

    pub fn may_use(&self, folder: &str) -> bool {
        let (with_programs, text) = self.reading.get_or_init(|| self.read());
        let overlaps = |path: &str| relative::is_within(path, folder) || relative::is_within(folder, path);
        let is_used_by = |stack: &&Stack| {
            code_folders(stack).any(|code| relative::is_within(code, folder))
                // A module that was not read knows no place to build in but the one where it runs.
                || (stack.has_unscanned_modules && relative::parent(folder) == stack.dir)
        };
        self.named.iter().any(|path| overlaps(path) || overlaps(&self.behind_links(path)))
            || self.stacks.iter().any(is_used_by)
            || with_programs.iter().flat_map(|stack| code_folders(stack)).any(overlaps)
            || text.contains(relative::name(folder))
    }

    /// Where the first link on the way leads. Its target may not be in the tree yet.
    fn behind_links(&self, path: &str) -> String {
        let target = |link: &Utf8Path| {
            let target = self.root.join(link).read_link().ok()?;
            Some(relative::join(relative::parent(link.as_str()), target.to_str()?))
        };
        Utf8Path::new(path).ancestors().find_map(target).unwrap_or_else(|| path.into())
    }

    fn read(&self) -> (Vec<&'a Stack>, String) {
        let runs_programs = |stack: &&Stack| {
            let mut bodies = stack.code_files.iter().flat_map(|file| hcl::read_file(&self.root.join(&**file), file));
            bodies.any(|body| body.blocks.iter().any(runs_program))
        };
        let with_programs: Vec<_> = self.stacks.iter().copied().filter(runs_programs).collect();
        let code = self.stacks.iter().flat_map(|stack| stack.code_files.iter().chain(&stack.var_files));
        let mut paths: BTreeSet<_> = code.map(|file| self.root.join(&**file)).collect();
        for place in with_programs.iter().flat_map(|stack| code_folders(stack).chain(named_by(stack))) {
            let entries = WalkDir::new(self.root.join(place)).into_iter();
            let entries = entries.filter_entry(|entry| !entry.file_name().as_encoded_bytes().starts_with(b".git"));
            let small =
                entries.flatten().filter(|it| it.metadata().is_ok_and(|it| it.is_file() && it.len() <= LARGEST_SCRIPT));
            paths.extend(small.take(MOST_SCRIPTS).filter_map(|it| Utf8PathBuf::try_from(it.into_path()).ok()));
        }
        (with_programs, paths.iter().flat_map(files::read_text).collect())
    }
}

fn runs_program(block: &Block) -> bool {
    match &*block.kind {
        "data" | "ephemeral" => block.label(0).split('_').any(|word| PROGRAM_WORDS.contains(&word)),
        "check" => block.body.blocks.iter().any(runs_program),
        _ => false,
    }
}
