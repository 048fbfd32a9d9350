//! `terragrunt.stack.hcl`: which of its units are on disk, and which folders are only their templates.

use super::config::{Config, OWN, object_of};
use super::files::Entry;
use super::reading::{Reading, setting};
use crate::files::relative;
use crate::finding::{Finding, join, warning};
use crate::scan::listing::{GENERATED_UNITS, STACK_FILE};

#[derive(Default)]
pub struct StackFile {
    /// The folders that its units and nested stacks are copied from.
    pub templates: Vec<String>,
    pub unseen: Option<Finding>,
}

impl StackFile {
    pub fn read(reading: &Reading, file: &str) -> Self {
        let Some(loaded) = reading.files.load(file) else { return Self::default() };
        let config = Config::alone(reading, loaded.clone());
        let (mut templates, mut absent) = (Vec::new(), Vec::new());
        for block in loaded.blocks("unit").chain(loaded.blocks("stack")) {
            let settings = object_of(&mut config.scope(OWN).evaluator(&block.place), &block.body);
            let text = |name: &str| setting(&settings, name).and_then(|value| value.as_text());
            let source = text("source").map(|source| reading.resolve(&config.dir, &source));
            templates.extend(source.filter(|folder| reading.files.entry(folder) == Entry::Folder));
            let is_beside = text("no_dot_terragrunt_stack").as_deref() == Some("true");
            let base = relative::join(&config.dir, if is_beside { "." } else { GENERATED_UNITS });
            let is_on_disk = |folder: String| match &*block.kind {
                "unit" => reading.files.config_at(&folder).is_some(),
                _ => reading.files.entry(&relative::join(&folder, STACK_FILE)) == Entry::File,
            };
            if !text("path").is_some_and(|path| is_on_disk(relative::join(&base, &path))) {
                absent.push(block);
            }
        }
        let unseen = absent.first().map(|first| {
            let labels = join(absent.iter().map(|block| block.label(0)));
            warning!(TerragruntFolder, "{file} generates units that are not on disk, so they are not seen: {labels}")
                .at(&first.place)
                .hint(format!("Run `terragrunt stack generate` in {} first.", config.dir))
        });
        Self { templates, unseen }
    }
}
