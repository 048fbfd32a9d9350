//! `tforch man`

use std::io::Write;

use camino::{Utf8Path, Utf8PathBuf};
use clap_mangen::roff::{Roff, roman};
use serde_json::json;

use super::{Context, Exit};
use crate::finding::Result;

/// Write a manual page for each command
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tforch man ~/.local/share/man/man1")]
pub struct Man {
    /// Where to write them; it is created if need be
    folder: Utf8PathBuf,
}

impl Man {
    pub fn execute(self, context: &Context, tforch: clap::Command) -> Result<Exit> {
        fs_err::create_dir_all(&self.folder)?;
        let mut command = tforch.disable_help_subcommand(true);
        command.build();
        write_pages(&command, &self.folder)?;
        let folder = self.folder.as_str();
        context.answer(&[], json!({"folder": folder}), |page| {
            page.say(0, &format!("The pages are in {folder}."));
        });
        Ok(Exit::Done)
    }
}

/// The example gets a section of its own, where its lines are not run together.
fn write_pages(command: &clap::Command, folder: &Utf8Path) -> std::io::Result<()> {
    let page =
        clap_mangen::Man::new(command.clone().after_help(None)).source(concat!("tforch ", env!("CARGO_PKG_VERSION")));
    let mut file = fs_err::File::create(folder.join(page.get_filename()))?;
    page.render(&mut file)?;
    if let Some(example) = command.get_after_help() {
        let mut section = Roff::new();
        section.control("SH", ["EXAMPLE"]).control("nf", []);
        for line in example.to_string().lines().skip(1) {
            section.text([roman(line.trim_start())]);
        }
        file.write_all(section.control("fi", []).render().as_bytes())?;
    }
    command.get_subcommands().try_for_each(|command| write_pages(command, folder))
}
