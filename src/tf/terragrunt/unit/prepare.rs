//! Preparing a unit's folder and environment, so that tforch can call the engine there by itself.

use std::collections::BTreeMap;
use std::io;

use camino::Utf8PathBuf;
use serde_json::Value as Json;

use super::{Report, Result, Unit};
use crate::tf::EngineError;
use crate::tf::terragrunt::arguments::{only, refuse_extra_arguments};
use crate::tf::terragrunt::call::{Instructions, LOCK_FILE};
use crate::tf::terragrunt::generated::{note_skipped, remove_skipped};
use crate::tf::terragrunt::outputs::Outputs;

impl Unit {
    /// Has Terragrunt download the source and generate its files, and gives the folder in which the engine is to run.
    pub async fn prepare(&self, report: Report<'_>) -> Result<Utf8PathBuf> {
        let mut rendered = Json::Null;
        if self.setup.needs_rendering {
            rendered = self.with_stand_ins(async |it| self.render_with(&it, report).await).await?;
        }
        // The shim would see those of `apply` only once that has been recorded as started.
        refuse_extra_arguments(&rendered)?;
        let (kept, found) = (["backend-config", "plugin-dir", "var", "var-file"], self.originals.look(&rendered));
        let dir = self
            .with_stand_ins(async |instructions| self.capture_call("init", instructions, &kept, report).await)
            .await?;
        let is_in_place = !dir.starts_with(&self.home);
        // A file of the user's own is theirs to keep, whatever its first line says.
        for (file, _) in found.iter().filter(|(_, content)| is_in_place && content.is_some()) {
            let blocks = rendered["generate"].as_object_mut().into_iter();
            blocks.for_each(|blocks| {
                blocks.retain(|_, it| it["path"].as_str().is_none_or(|path| self.setup.dir.join(path) != *file))
            });
        }
        if is_in_place {
            self.originals.keep(found);
        }
        note_skipped(&self.home, &dir, &rendered)?;
        Ok(dir)
    }

    /// Readies a plan that tforch makes by itself, as if dependencies had these outputs.
    pub async fn prepare_plan(&self, outputs: &BTreeMap<String, Outputs>, report: Report<'_>) -> Result<Utf8PathBuf> {
        self.capture_call("plan", self.instructions(outputs), &["var", "var-file", "parallelism"], report).await
    }

    /// Learns how Terragrunt would make a call, so that tforch can make it. A hook that comes after the call finds nothing
    /// done, so its failure does not count.
    async fn capture_call(
        &self,
        verb: &str,
        instructions: Instructions,
        kept: &[&str],
        report: Report<'_>,
    ) -> Result<Utf8PathBuf> {
        let instructions = Instructions { own: vec![verb.into()], ..instructions };
        remove_skipped(&self.home);
        let (ended, result) = self.run(&self.setup.dir, &instructions, report).await?;
        let Some(mut received) = ended.call.received().filter(|it| it.is_accepted) else {
            let skipped = "It did not run the engine. Look for `skip`, or for an `exclude` or `engine` block.";
            return Err(result.err().unwrap_or_else(|| EngineError::from_terragrunt(skipped)));
        };
        if let Some(text) = &received.lock_file {
            fs_err::write(received.dir.join(LOCK_FILE), text)?;
        }
        // In the environment, other users cannot read them.
        let name = format!("TF_CLI_ARGS_{verb}");
        let arguments = only(&received.all_arguments(verb), kept);
        let joined = shlex::try_join(arguments.iter().map(String::as_str)).map_err(io::Error::other)?;
        let is_ours = |name: &str| ["TF_CLI_ARGS", "TG_"].iter().any(|start| name.starts_with(start));
        received.environment.retain(|name, _| !is_ours(name) && !["TF_DATA_DIR", "PWD"].contains(&name.as_str()));
        let known = &mut self.known.borrow_mut().environment;
        known.retain(|name, _| name.starts_with("TF_CLI_ARGS"));
        known.extend(received.environment.into_iter().chain([(name, joined)]));
        Ok(received.dir)
    }
}
