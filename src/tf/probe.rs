//! Reading producers' outputs the way their consumer does, and so with no more access than it has.

use std::io::Write;

use serde_json::{Value as Json, json};

use super::{EngineError, PlanRequest, State, StateRead, Workdir, values_of};
use crate::files;

/// Settings that name a file from the consumer's folder, with their defaults.
const PATH_SETTINGS: [(&str, &str); 2] = [("path", "terraform.tfstate"), ("workspace_dir", "terraform.tfstate.d")];

impl Workdir {
    /// The live outputs behind each read, in order.
    pub async fn read_producers(&self, reads: &[&StateRead]) -> Result<Vec<Json>, EngineError> {
        let (dependencies, states): (Vec<_>, Vec<_>) = reads.iter().partition(|read| read.is_dependency());
        let (mut states, mut live) = (self.read_states(&states).await?.into_iter(), std::collections::BTreeMap::new());
        if let Some(unit) = self.unit.as_ref().filter(|_| !dependencies.is_empty()) {
            unit.read_dependencies(&mut |_| {}).await?;
            live = unit.live_outputs();
        }
        let next =
            |read: &&StateRead| if read.is_dependency() { live.get(&read.name).map(values_of) } else { states.next() };
        Ok(reads.iter().map(next).map(Option::unwrap_or_default).collect())
    }

    /// It plans a configuration that holds only those data sources.
    async fn read_states(&self, reads: &[&StateRead]) -> Result<Vec<Json>, EngineError> {
        if let Some(unchanged) = reads.iter().map(|read| self.unchanged_on_disk(read)).collect() {
            return Ok(unchanged);
        }
        let folder = camino_tempfile::Builder::new().prefix("probe-").tempdir_in(&self.private)?;
        let (mut blocks, mut values) = (serde_json::Map::new(), Vec::new());
        for (index, read) in reads.iter().enumerate() {
            let arguments = self.with_absolute_paths(read.arguments.clone().unwrap_or_default());
            let given = arguments.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
            // The settings travel in a variable, where `${` in them is only text.
            let block = given.map(|(name, _)| (name.clone(), format!("${{var.reads[{index}].{name}}}"))).collect();
            blocks.insert(format!("read_{index}"), block);
            values.push(arguments);
        }
        // While the outputs are those that were seen, this one is null. The plan is then empty, which saves a `show`.
        let live: Vec<_> =
            (0..reads.len()).map(|at| format!("data.terraform_remote_state.read_{at}.outputs")).collect();
        let moved = format!("${{jsonencode([{}]) == jsonencode(var.seen) ? null : true}}", live.join(", "));
        let code = json!({
            "variable": {"reads": {}, "seen": {}},
            "data": {"terraform_remote_state": blocks},
            "output": {"moved": {"value": moved, "sensitive": true}},
        });
        let seen: Vec<_> = reads.iter().map(|read| read.outputs.clone().unwrap_or_default()).collect();
        let variables = json!({"reads": values, "seen": seen});
        for (name, content) in [("main.tf.json", code), ("terraform.tfvars.json", variables)] {
            files::append_private(folder.path().join(name))?.write_all(content.to_string().as_bytes())?;
        }
        let request = PlanRequest { for_changes_only: true, ..PlanRequest::default() };
        let plan = self.beside(folder.path())?.plan(&request, &mut |_| {}).await?;
        if plan.outputs.is_empty() && plan.state_reads.is_empty() {
            return Ok(seen);
        }
        let outputs = |index| {
            let read = plan.state_reads.iter().find(|read| read.name == format!("read_{index}"));
            read.and_then(|read| read.outputs.clone()).unwrap_or_default()
        };
        Ok((0..reads.len()).map(outputs).collect())
    }

    /// The outputs that a read of a local state gave, if its file has exactly those.
    fn unchanged_on_disk(&self, read: &StateRead) -> Option<Json> {
        let arguments = self.with_absolute_paths(read.arguments.clone()?);
        let is_plain = arguments["backend"] == "local"
            && (arguments["workspace"].is_null() || arguments["workspace"] == "default");
        let state = State::parse(&std::fs::read(arguments["config"]["path"].as_str().filter(|_| is_plain)?).ok()?)?;
        read.outputs.clone().filter(|seen| state.lineage.is_some() && *seen == state.into_output_values())
    }

    fn with_absolute_paths(&self, mut arguments: Json) -> Json {
        let is_local = arguments["backend"] == "local";
        if is_local && arguments["config"].is_null() {
            arguments["config"] = json!({});
        }
        if let Some(config) = arguments.get_mut("config").and_then(Json::as_object_mut) {
            for (name, default) in PATH_SETTINGS.iter().filter(|_| is_local) {
                let path = self.dir.join(config.get(*name).and_then(Json::as_str).unwrap_or(default));
                config.insert((*name).into(), path.as_str().into());
            }
            let names_file = |name: &str| {
                ["file", "credentials", "_path", "bundle"].iter().any(|word| name.contains(word)) && name != "profile"
            };
            for (_, value) in config.iter_mut().filter(|(name, _)| names_file(name)) {
                let paths =
                    if let Json::Array(items) = value { items.as_mut_slice() } else { std::slice::from_mut(value) };
                for path in paths {
                    if let Some(file) = path.as_str().map(|path| self.dir.join(path)).filter(|file| file.is_file()) {
                        *path = file.as_str().into();
                    }
                }
            }
        }
        arguments
    }
}
