//! `tforch schema`

use serde_json::json;

use super::{Context, Exit};
use crate::finding::Result;
use crate::{config, spec, yaml};

/// Print the JSON Schema of a runbook or of tforch.yaml, for an editor
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tforch schema runbook > runbook.schema.json")]
pub struct Schema {
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Runbook,
    Config,
}

impl Schema {
    pub fn execute(self, context: &Context) -> Result<Exit> {
        let schema = match self.format {
            Format::Runbook => yaml::schema::<spec::Runbook>(),
            Format::Config => yaml::schema::<config::Config>(),
        };
        context.answer(&[], json!({"schema": schema}), |page| page.document(&format!("{schema:#}\n")));
        Ok(Exit::Done)
    }
}
