//! Reading the outputs of a unit's dependencies.

use std::collections::BTreeMap;

use serde_json::Value as Json;

use super::{Report, Result, Unit};
use crate::hcl::quoted;
use crate::tf::terragrunt::call::Instructions;
use crate::tf::terragrunt::outputs::{Outputs, values_of};
use crate::tf::{EngineError, StateRead};

impl Unit {
    pub fn given_outputs(&self) -> BTreeMap<String, Json> {
        self.known.borrow().given.clone()
    }

    pub fn live_outputs(&self) -> BTreeMap<String, Outputs> {
        self.known.borrow().live.iter().map(|(name, read)| (name.clone(), read.outputs.clone())).collect()
    }

    /// The dependencies as a plan's reads, with what their states held.
    pub fn reads(&self) -> Vec<StateRead> {
        let read = |(name, outputs): (String, Outputs)| StateRead {
            address: name.clone(),
            name,
            arguments: None,
            outputs: Some(values_of(&outputs)),
        };
        self.live_outputs().into_iter().map(read).collect()
    }

    /// Runs it with each of the stand-ins, until Terragrunt accepts some. The first failure is the one that is told.
    pub(super) async fn with_stand_ins<T>(&self, mut attempt: impl AsyncFnMut(Instructions) -> Result<T>) -> Result<T> {
        let (mut first, start, count) = (None, self.known.borrow().stand_ins, self.setup.stand_ins.len().max(1));
        for at in (start..start + count).map(|at| at % count) {
            self.known.borrow_mut().stand_ins = at;
            match attempt(Instructions { answers: BTreeMap::new(), ..self.instructions(&BTreeMap::new()) }).await {
                Err(error @ EngineError::UnitFailed(_)) => first = first.or(Some(error)),
                done => return done,
            }
        }
        self.known.borrow_mut().stand_ins = start;
        Err(first.unwrap_or(EngineError::Interrupted))
    }

    /// Reads each dependency as Terragrunt does, through a configuration that has nothing else.
    pub async fn read_dependencies(&self, report: Report<'_>) -> Result<()> {
        for (name, file) in &self.setup.dependencies {
            let probe = camino_tempfile::tempdir_in(&self.home)?;
            let text = format!("dependency \"it\" {{\n  config_path = {}\n}}\n", quoted(file.as_str()));
            fs_err::write(probe.path().join("terragrunt.hcl"), text)?;
            let read = async |instructions: Instructions| {
                let (ended, result) = self.run(probe.path(), &instructions, report).await?;
                // Any earlier ones were those of its own dependencies.
                result.map(|_| ended.call.reads().pop())
            };
            let read = self.with_stand_ins(read).await?;
            let unread = || EngineError::from_terragrunt(&format!("It did not read the state of {name}."));
            self.known.borrow_mut().live.insert(name.clone(), read.ok_or_else(unread)?);
        }
        Ok(())
    }
}
