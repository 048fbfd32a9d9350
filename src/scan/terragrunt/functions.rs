//! Terragrunt's own functions. Those that would run a program or ask a cloud give unknown values.

use super::config::Scope;
use super::files::Entry;
use super::merging;
use super::reading::setting;
use crate::files::relative;
use crate::finding::Place;
use crate::hcl::{self, Evaluator, Guard, Host, Name, Value};

/// A template may render itself, with other variables.
const DEEPEST_TEMPLATE: usize = 32;

impl Scope<'_> {
    /// Nothing for a function that the evaluator has, or that nobody works out.
    pub fn call(&self, name: &str, arguments: &[Value], evaluator: &Evaluator) -> Option<Value> {
        let (reading, dir, place) = (self.config.reading, &self.config.dir, evaluator.place());
        let outside = |reason: &str| {
            reading.notes.borrow_mut().has_outside_values = true;
            evaluator.give_up(arguments, reason)
        };
        let unknown_file = |path: &Value| {
            reading.note_path(dir, path);
            evaluator.give_up(arguments, "the path is not known")
        };
        let list = |commands: &str| Value::list(commands.split(' ').map(Value::text));
        Some(match (name, arguments) {
            ("find_in_parent_folders", []) => self.find_above(None, None, place),
            ("find_in_parent_folders", [Value::Text(name), fallback @ ..]) => {
                self.find_above(Some(&**name).filter(|name| !name.is_empty()), fallback.first(), place)
            }
            ("read_terragrunt_config", [Value::Text(path), default @ ..]) => {
                self.read_config(path, default.first(), place)
            }
            ("read_tfvars_file", [Value::Text(path)]) => self.read_variables(path, place),
            ("read_terragrunt_config" | "read_tfvars_file", [path, ..]) => unknown_file(path),
            ("mark_as_read", [path]) => {
                reading.note_path(dir, path);
                path.clone()
            }
            ("mark_glob_as_read", [.., Value::Text(pattern)]) => {
                reading.note_pattern(dir, pattern);
                evaluator.give_up(arguments, "mark_glob_as_read() is not evaluated here")
            }
            ("fileset", [Value::Text(folder), Value::Text(pattern)]) => {
                reading.list_files(self.file().dir(), folder, pattern)?
            }
            ("regex" | "regexall" | "replace", _) => reading.match_pattern(name, arguments, place)?,
            ("fileexists", [Value::Text(path)]) => {
                let file = Some(reading.resolve(self.file().dir(), path)).filter(|it| reading.is_in_checkout(it))?;
                let entry = Some(reading.files.entry(&file)).filter(|entry| *entry != Entry::Folder)?;
                reading.note_file(&file);
                Value::Bool(entry == Entry::File)
            }
            ("templatefile", [Value::Text(path), Value::Map(_)]) => self.render(path, &arguments[1], evaluator)?,
            ("get_env", [Value::Text(variable), ..]) => match reading.variant.settings.env.get(&**variable) {
                Some(value) => Value::text(value),
                // Even with a default, since whoever applies the unit may have set it.
                None => {
                    reading.notes.borrow_mut().variables.insert(variable.clone());
                    outside(&format!("the environment variable {variable} is not in the stack's `env` in tforch.yaml"))
                }
            },
            ("run_cmd", _) => {
                reading.note_program(dir, arguments);
                reading.trace.add_unknown_input("");
                outside("run_cmd() is never run by a scan")
            }
            ("sops_decrypt_file", [path]) => {
                reading.note_path(dir, path);
                outside("sops_decrypt_file() is never run by a scan")
            }
            ("get_env" | "timestamp" | "uuid" | "bcrypt", _) => outside(&format!("{name}() is not evaluated here")),
            _ if name.starts_with("get_aws_") => outside(&format!("{name}() asks the cloud")),
            ("get_terraform_commands_that_need_vars", []) => list("apply console destroy import plan push refresh"),
            ("get_terraform_commands_that_need_locking", []) => list("apply destroy import plan refresh taint untaint"),
            ("get_terraform_commands_that_need_input", []) => list("apply import init plan refresh"),
            ("get_terraform_commands_that_need_parallelism", []) => list("apply plan destroy"),
            ("deep_merge", _) => {
                arguments.iter().fold(Value::map([]), |all, next| merging::deep(evaluator, &all, next))
            }
            ("try", _) => arguments.iter().find(|it| !it.fails()).filter(|it| self.was_read(it))?.clone(),
            _ => Value::text(&self.folder(name, arguments)?),
        })
    }

    /// The functions that give a folder, or the way to one.
    fn folder(&self, name: &str, arguments: &[Value]) -> Option<String> {
        let reading = self.config.reading;
        let (own, top) = (|| reading.absolute(&self.config.dir), reading.repo.top());
        let included = || Some(reading.absolute(self.included_dir(arguments)?));
        Some(match name {
            "get_terragrunt_dir" => own(),
            "get_original_terragrunt_dir" => reading.trace.absolute_dir.clone(),
            "get_parent_terragrunt_dir" => included()?,
            "path_relative_to_include" => relative::between(&included()?, &own()),
            "path_relative_from_include" => relative::between(&own(), &included()?),
            "get_repo_root" => top.into(),
            "get_path_from_repo_root" => relative::between(top, &own()),
            "get_path_to_repo_root" => relative::between(&own(), top),
            _ => return None,
        })
    }

    /// In an included file, its own folder. In the file that includes others, that of the only one or the one that is named.
    fn included_dir(&self, arguments: &[Value]) -> Option<&str> {
        if self.own().label.is_some() {
            return Some(self.file().dir());
        }
        let includes: Vec<_> = self.config.parts.iter().filter(|part| part.label.is_some()).collect();
        let is_whole = includes.len() == self.config.parts[0].file.blocks("include").count();
        match (&includes[..], arguments) {
            ([], _) if is_whole => Some(&self.config.dir),
            ([only], _) if is_whole => Some(only.file.dir()),
            (_, [label]) => Some(includes.iter().rfind(|part| part.label == label.as_text())?.file.dir()),
            _ => None,
        }
    }

    /// Looks in each folder above the configuration's own, as far as the top of the checkout.
    fn find_above(&self, name: Option<&str>, fallback: Option<&Value>, place: &Place) -> Value {
        let reading = self.config.reading;
        let mut folder = self.config.dir.clone();
        while !matches!(reading.absolute(&folder).as_str(), at if at == reading.repo.top() || at == "/") {
            folder = reading.resolve(&folder, "..");
            let found = match name.map(|name| reading.resolve(&folder, name.trim_start_matches('/'))) {
                Some(path) => (reading.files.entry(&path) != Entry::Absent).then_some(path),
                None => reading.files.config_at(&folder),
            };
            if let Some(path) = found {
                // A file that only marks a folder has to be there when another revision is read.
                if reading.files.entry(&path) == Entry::File {
                    reading.note_file(&path);
                }
                return Value::text(&reading.absolute(&path));
            }
        }
        let missing = || format!("no folder above {} has {}", self.config.dir, name.unwrap_or("terragrunt.hcl"));
        fallback.cloned().unwrap_or_else(|| Value::failure(missing(), Some(place.clone())))
    }

    /// `read_tfvars_file`, which gives JSON.
    fn read_variables(&self, path: &str, place: &Place) -> Value {
        let reading = self.config.reading;
        let file = reading.resolve(&self.config.dir, path);
        reading.note_file(&file);
        let unknown = || Value::unknown(format!("the values in {file} are not known"), Some(place.clone()));
        match reading.is_in_checkout(&file).then(|| reading.files.load(&file)) {
            Some(Some(loaded)) => {
                let json = self.config.attributes_of(loaded, place).to_json();
                json.map_or_else(unknown, |json| Value::text(&json.to_string()))
            }
            Some(None) => Value::failure(format!("{file} does not exist"), Some(place.clone())),
            None => unknown(),
        }
    }

    fn render(&self, path: &Name, variables: &Value, evaluator: &Evaluator) -> Option<Value> {
        let seen = &self.config.reading.trace.seen;
        // A read inside the template would have no line to be told at.
        (!variables.tracks() && seen.borrow().open_templates.len() < DEEPEST_TEMPLATE).then_some(())?;
        let template = hcl::parse_template(&self.read_file(path)?).ok()?;
        self.mention_path(&Value::Text(path.clone()), true);
        let names = variables.as_map()?.clone().into_iter().collect();
        seen.borrow_mut().open_templates.push(path.clone());
        let text = self.evaluator(evaluator.place()).within(names, Guard::Plain, |it| it.evaluate(&template));
        seen.borrow_mut().open_templates.pop();
        Some(text)
    }

    /// Whether it is a configuration that was read, or a section of one. `try` around that guards against a missing
    /// file, and an unknown value inside must not make all the others unknown.
    fn was_read(&self, value: &Value) -> bool {
        let notes = self.config.reading.notes.borrow();
        let is_section =
            |config: &Value| ["locals", "inputs"].iter().any(|it| setting(config, it).as_ref() == Some(value));
        value.as_map().is_some() && notes.read.values().flatten().any(|config| config == value || is_section(config))
    }
}
