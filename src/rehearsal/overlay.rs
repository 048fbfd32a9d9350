//! Rewriting a private copy so that each state reference gives the real outputs, overlaid by the planned ones.

use std::collections::{BTreeMap, BTreeSet};

use camino::{Utf8Path, Utf8PathBuf};

use super::routes::{Route, Routes};
use super::unit_inputs::UnknownInputs;
use crate::executor::PrivateCopy;
use crate::files;
use crate::finding::{Result, join};
use crate::graph::{Outline, Repetition};
use crate::hcl::{Editable, Redirection, quoted, stand_in};
use crate::journal::PlannedOutputs;

const VALUES_FILE: &str = "zzzz_tforch_rehearsal.tf";
const REDIRECTS_FILE: &str = "zzzz_tforch_rehearsal_override.tf";
const EMPTY_STATE: &str = r#"{"version": 4, "terraform_version": "1.0.0", "serial": 1, "lineage": "rehearsal", "outputs": {}, "resources": []}"#;

pub struct Overlay<'a> {
    pub copy: &'a PrivateCopy,
    /// The text of each file that has been rewritten, as it first was.
    pub originals: &'a mut BTreeMap<Utf8PathBuf, String>,
    pub routes: &'a Routes,
    /// By the index of their step. None is empty.
    pub planned_outputs: &'a BTreeMap<usize, &'a PlannedOutputs>,
    /// Whether unknown values take the value that they have today.
    pub hopes: bool,
    pub unknown_inputs: &'a UnknownInputs,
}

/// The empty state that is read in place of a producer's that does not exist yet.
pub fn stub(copy: &PrivateCopy, producer: usize) -> Utf8PathBuf {
    copy.home().join(format!("stub-{producer}.tfstate"))
}

impl Overlay<'_> {
    /// Puts the code back as it was before an earlier `write`.
    pub fn undo(copy: &PrivateCopy, originals: &mut BTreeMap<Utf8PathBuf, String>) -> Result<()> {
        let home = files::canonicalize(copy.home())?;
        for folder in copy.module_folders().iter().filter(|folder| folder.starts_with(&home)) {
            for name in [VALUES_FILE, REDIRECTS_FILE] {
                // Each is there only if an earlier pass needed it.
                let _ = std::fs::remove_file(folder.join(name));
            }
        }
        std::mem::take(originals).iter().try_for_each(|(path, text)| replace(path, text))
    }

    /// Gives the reason, if some code cannot be rewritten.
    pub fn write(&mut self) -> Result<Option<String>> {
        let home = files::canonicalize(self.copy.home())?;
        for folder in self.copy.module_folders() {
            let is_private = folder.starts_with(&home);
            let outline = Outline::of(&folder, self.copy.workdir.engine().is_tofu);
            let is_heard =
                |name: &&String| self.routes.of(name).iter().any(|route| self.planned_outputs(route).is_some());
            let references: BTreeSet<_> = outline.state_references.keys().filter(is_heard).cloned().collect();
            let obstacle = match is_private {
                true => self.rewrite(&folder, &outline, &references)?,
                false => {
                    references.first().map(|name| format!("its reference {name} is in a module that a link leads to"))
                }
            };
            if obstacle.is_some() {
                return Ok(obstacle);
            }
        }
        Ok(None)
    }

    fn planned_outputs(&self, route: &Route) -> Option<(usize, &PlannedOutputs)> {
        route.producer.and_then(|index| Some((index, *self.planned_outputs.get(&index)?)))
    }

    fn rewrite(
        &mut self,
        folder: &Utf8Path,
        outline: &Outline,
        references: &BTreeSet<String>,
    ) -> Result<Option<String>> {
        let has_unknowns =
            self.planned_outputs.values().flat_map(|it| it.planned.values()).any(|planned| !planned.is_known);
        let mut rewritten = Vec::new();
        let mut texts = Vec::new();
        for name in &outline.files {
            texts.extend(std::fs::read_to_string(folder.join(&**name)).ok().map(|text| (name, text)));
        }
        // Any literal key may be an output's, and the index means the same for every other map.
        let keys =
            texts.iter().filter(|_| has_unknowns && !references.is_empty()).flat_map(|(_, text)| text.split('"'));
        let looked_up = &keys.filter(|key| crate::hcl::is_identifier(key)).map(String::from).collect();
        let is_root = files::canonicalize(self.copy.workdir.dir())? == folder;
        let inputs = if is_root { self.unknown_inputs } else { &UnknownInputs::default() };
        let redirection =
            Redirection { references, variables: &inputs.variables, looked_up, path_prefix: &self.copy.path_prefix };
        for (name, text) in texts.into_iter().filter(|(_, text)| redirection.concerns(text)) {
            let new = if name.ends_with(".json") { redirection.json(&text) } else { redirection.native(&text) };
            let Some(new) = new else { return Ok(Some(format!("its file {name} cannot be rewritten"))) };
            replace(&folder.join(&**name), &new)?;
            self.originals.entry(folder.join(&**name)).or_insert(text);
            rewritten.push(new);
        }
        if references.is_empty() && inputs.variables.is_empty() {
            return Ok(None);
        }
        if !outline.is_whole {
            return Ok(Some("one of its files cannot be read".into()));
        }
        let (mut values, mut redirects) = (inputs.locals.clone(), inputs.overrides.clone());
        for name in references {
            values += &format!("  {} = {}\n", stand_in(name), self.stand_in(name, outline.state_references[name]));
            match self.redirect(name, folder, outline)? {
                Some(block) => redirects += &block,
                None => {
                    return Ok(Some(format!(
                        "only some instances of its reference {name} read a new stack, and that block cannot be rewritten"
                    )));
                }
            }
        }
        for (index, planned_outputs) in self.planned_outputs.iter().filter(|_| !references.is_empty()) {
            let planned = planned_outputs.planned.iter().filter_map(|(name, planned)| {
                Some(format!("{} = {}", quoted(name), if self.hopes { planned.hoped.as_ref()? } else { &planned.code }))
            });
            values += &format!("  tforch_planned_{index} = {{{}}}\n", join(planned));
        }
        replace(&folder.join(VALUES_FILE), &format!("locals {{\n{values}}}\n"))?;
        replace(&folder.join(REDIRECTS_FILE), &redirects).map(|()| None)
    }

    /// The data source, in its own shape, with other outputs.
    fn stand_in(&self, name: &str, repetition: Repetition) -> String {
        let (routes, mut choices, mut index) = (self.routes.of(name), vec!["it.outputs".to_owned()], "0".to_owned());
        for route in routes.iter().rev() {
            let Some((producer, planned_outputs)) = self.planned_outputs(route) else {
                index = format!("{} ? 0 : {index}", route.condition("it.config", "it.workspace"));
                continue;
            };
            let gone = format!("contains([{}], name)", join(planned_outputs.gone.iter().map(|name| quoted(name))));
            let kept = match planned_outputs.gone.is_empty() {
                true => "it.outputs".into(),
                false => format!(
                    "{{for name, value in it.outputs : name => value if !{gone}}}, try({{for name, value in it.defaults : name => value if {gone}}}, {{}})"
                ),
            };
            let condition = match planned_outputs.is_stateless {
                true => {
                    format!("try(it.config.path, \"\") == {}", quoted(stub(self.copy, producer).as_str()))
                }
                false => route.condition("it.config", "it.workspace"),
            };
            index = format!("{condition} ? {} : {index}", choices.len());
            choices.push(format!("merge({kept}, local.tforch_planned_{producer})"));
        }
        let outputs = match routes {
            [only] if only.fits_all() => choices[1].clone(),
            // A choice that rests on a sensitive setting must not make every output sensitive.
            _ => format!("[{}][nonsensitive(sensitive({index}))]", join(&choices)),
        };
        let object = format!(
            "{{backend = it.backend, config = it.config, defaults = it.defaults, workspace = it.workspace, outputs = {outputs}}}"
        );
        match repetition {
            // Under `enabled = false` the reference is null, of which a splat makes an empty list. A comparison or
            // a function would spread a sensitive or unknown part over the whole.
            Repetition::Single => {
                let each = format!("for it in data.terraform_remote_state.{name}[*]");
                format!("[[null], [{each} : {object}]][length([{each} : 0])][0]")
            }
            Repetition::Count => format!("[for it in data.terraform_remote_state.{name} : {object}]"),
            Repetition::ForEach => format!("{{for key, it in data.terraform_remote_state.{name} : key => {object}}}"),
        }
    }

    /// An override that points the instances whose producer has no state at a stub. Nothing, if none can be written.
    fn redirect(&self, name: &str, folder: &Utf8Path, outline: &Outline) -> Result<Option<String>> {
        let routes = self.routes.of(name);
        let stateless = |route: &Route| self.planned_outputs(route).filter(|(_, it)| it.is_stateless).map(|it| it.0);
        let mut stubs = Vec::new();
        for producer in routes.iter().filter_map(stateless) {
            replace(&stub(self.copy, producer), EMPTY_STATE)?;
            let path = quoted(stub(self.copy, producer).as_str());
            stubs.push(format!("{{backend = \"local\", config = {{path = {path}}}, workspace = null}}"));
        }
        let chosen = match routes {
            _ if stubs.is_empty() => return Ok(Some(String::new())),
            [only] if only.fits_all() => stubs.remove(0),
            _ => {
                let Some([backend, config, workspace]) = written_arguments(name, folder, outline) else {
                    return Ok(None);
                };
                let mut numbers = 1..;
                let mut choice = |route: &Route| stateless(route).and_then(|_| numbers.next()).unwrap_or(0);
                let branch = |it: &Route| format!("{} ? {} : ", it.condition(&config, &workspace), choice(it));
                let index: String = routes.iter().map(branch).collect();
                format!(
                    "[{{backend = {backend}, config = {config}, workspace = {workspace}}}, {}][nonsensitive(sensitive({index}0))]",
                    join(stubs)
                )
            }
        };
        let arguments =
            ["backend", "config", "workspace"].map(|argument| format!("  {argument} = ({chosen}).{argument}\n"));
        Ok(Some(format!("data \"terraform_remote_state\" {} {{\n{}}}\n", quoted(name), arguments.concat())))
    }
}

/// The expressions of a reference's `backend`, `config` and `workspace`, if one block in the native syntax has them.
fn written_arguments(name: &str, folder: &Utf8Path, outline: &Outline) -> Option<[String; 3]> {
    let texts = outline.files.iter().filter_map(|file| std::fs::read_to_string(folder.join(&**file)).ok());
    let files: Vec<_> = texts.filter_map(Editable::parse).collect();
    let mut blocks = Vec::from_iter(files.iter().flat_map(|file| file.blocks("data").map(move |block| (file, block))));
    blocks.retain(|(_, it)| {
        it.name().is_some_and(|it| it.0 == name) && it.value("backend").or(it.value("config")).is_some()
    });
    let [(file, block)] = blocks[..] else { return None };
    let written = |argument| block.value(argument).map_or("null".into(), |range| format!("({}\n)", &file.text[range]));
    Some(["backend", "config", "workspace"].map(written))
}

/// A file of the copy may be a link to the user's own, so it is never written through.
fn replace(path: &Utf8Path, text: &str) -> Result<()> {
    if path.symlink_metadata().is_ok() {
        fs_err::remove_file(path)?;
    }
    Ok(std::io::Write::write_all(&mut files::append_private(path)?, text.as_bytes())?)
}
