//! `tforch completions`

use super::{Context, Exit};
use crate::finding::Result;

/// Print the script that completes tforch's commands and flags in a shell
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tforch completions bash > ~/.local/share/bash-completion/completions/tforch")]
pub struct Completions {
    shell: clap_complete::Shell,
}

impl Completions {
    pub fn execute(self, context: &Context, mut tforch: clap::Command) -> Result<Exit> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut tforch, "tforch", &mut script);
        Ok(context.generated(&String::from_utf8_lossy(&script), &[]))
    }
}
