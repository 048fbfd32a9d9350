//! The states that one folder stands for: those that the settings list, or those that files beside it show.

use std::path::Path;

use super::Scanner;
use super::backends::is_identifying;
use super::module::Module;
use super::scan::Home;
use crate::config::{Guards, Placeholders, Settings, Tolerance};
use crate::files::relative;
use crate::hcl;

/// One state of a folder.
pub struct Variant {
    pub id: String,
    pub env: Option<String>,
    /// Its place in the order of promotion.
    pub rank: usize,
    pub settings: Settings,
    pub tolerances: Vec<Tolerance>,
    pub guards: Guards,
    /// No setting lists the folder's states, so a reference may show that it has further workspaces.
    pub may_have_workspaces: bool,
}

pub struct Folder<'a> {
    pub scanner: &'a Scanner<'a>,
    pub home: &'a Home<'a>,
    pub module: &'a Module,
}

impl Folder<'_> {
    pub fn variants(&self) -> Vec<Variant> {
        let own_name = relative::between(&self.home.folder, &self.module.dir);
        let listed =
            self.scanner.config.variety(&self.home.id_of(&own_name)).or_else(|| self.home.config.variety(&own_name));
        let mut found = self.found_environments();
        if let Some(variety) = listed.filter(|variety| !variety.names.is_empty()) {
            let variant = |(rank, name): (usize, &String)| {
                let mut settings = found
                    .iter()
                    .find(|(env, _)| env == name)
                    .map(|(_, settings)| settings.clone())
                    .unwrap_or_else(|| self.with_var_files(name));
                settings.workspace = Some(name.clone()).filter(|name| variety.are_workspaces && name != "default");
                Variant { rank, ..self.variant(Some(name), settings) }
            };
            return variety.names.iter().enumerate().map(variant).collect();
        }
        let single = Variant { may_have_workspaces: listed.is_none(), ..self.variant(None, Settings::default()) };
        // Settings that complete the backend take the place of what could be found.
        if listed.is_some() || !single.settings.backend_files.is_empty() {
            found.clear();
        }
        if !found.is_empty() {
            return found.into_iter().map(|(env, settings)| self.variant(Some(&env), settings)).collect();
        }
        let workspaces = if listed.is_none() { self.local_workspaces() } else { Vec::new() };
        [single].into_iter().chain(workspaces.iter().map(|name| self.workspace(name))).collect()
    }

    pub fn workspace(&self, name: &str) -> Variant {
        self.variant(Some(name), Settings { workspace: Some(name.into()), ..self.with_var_files(name) })
    }

    fn variant(&self, env: Option<&str>, mut settings: Settings) -> Variant {
        let own_name = relative::between(&self.home.folder, &self.module.dir);
        let with_env = |name: &str| env.map_or(name.into(), |env| format!("{name}@{env}"));
        let (folder_id, mut tolerances) = (self.home.id_of(&own_name), Vec::new());
        let mut guards = Guards::default();
        let found_var_files = std::mem::take(&mut settings.var_files);
        let found_backend_files = std::mem::take(&mut settings.backend_files);
        let other_repositorys_rules = self.home.name.map(|_| (self.home.config, &own_name, self.home.folder.as_str()));
        for (config, name, home) in other_repositorys_rules.into_iter().chain([(self.scanner.config, &folder_id, ".")])
        {
            let names = [name.as_str(), &with_env(name)];
            config.apply(
                &mut settings,
                &names,
                Placeholders { dir: &relative::between(home, &self.module.dir), env },
                home,
            );
            tolerances.extend(config.tolerances(&names));
            config.add_guards(&mut guards, &names);
        }
        for (listed, found) in
            [(&mut settings.var_files, found_var_files), (&mut settings.backend_files, found_backend_files)]
        {
            if listed.is_empty() {
                *listed = found;
            }
        }
        Variant {
            id: with_env(&folder_id),
            env: env.map(String::from),
            rank: env.map_or(0, usual_rank),
            settings,
            tolerances,
            guards,
            may_have_workspaces: false,
        }
    }

    fn path(&self, name: &str) -> String {
        relative::join(&self.module.dir, name)
    }

    fn with_var_files(&self, env: &str) -> Settings {
        let folders = ["", "env/", "envs/", "environments/", "vars/", "tfvars/"];
        let names = folders
            .iter()
            .flat_map(|folder| ["tfvars", "tfvars.json"].map(|ending| self.path(&format!("{folder}{env}.{ending}"))));
        Settings {
            var_files: names.filter(|file| self.scanner.locate(file).is_some()).collect(),
            ..Settings::default()
        }
    }

    /// An environment for each backend file beside the code, or one or two folders below it.
    fn found_environments(&self) -> Vec<(String, Settings)> {
        if self.module.backend.is_none() {
            return Vec::new();
        }
        let mut files = self.module.other_entries.clone();
        files.extend(self.scanner.private_files_in(&self.module.dir));
        files.extend(self.module.subfolders.iter().flat_map(|folder| self.files_below(folder, 2)));
        files.sort();
        files.dedup();
        let named: Vec<_> = files.iter().filter_map(|file| Some((environment_of(file)?, file))).collect();
        let identifies = |file: &String| {
            let body = self.scanner.locate(&self.path(file)).map(|path| hcl::read_file(&path, &"".into()));
            body.is_some_and(|body| {
                body.map_or(true, |body| {
                    body.blocks.iter().any(|block| &*block.kind == "workspaces")
                        || body.attributes.iter().any(|setting| is_identifying(&setting.name))
                })
            })
        };
        let named: Vec<_> = named.into_iter().filter(|(_, file)| identifies(file)).collect();
        let environment = |(name, file): &(&str, &String)| {
            // `prod.s3.tfbackend` is `prod`, unless another file would be `prod` too.
            let short = |name: &str| name.split('.').next().unwrap_or_default().to_owned();
            let is_unique = named.iter().filter(|(other, _)| short(other) == short(name)).count() == 1;
            let env = if is_unique { short(name) } else { name.to_string() };
            let mut settings = self.with_var_files(&env);
            settings.backend_files.push(self.path(file));
            if relative::name(file).starts_with("backend.") && relative::name(relative::parent(file)) == *name {
                let beside = files.iter().filter(|other| {
                    relative::parent(other) == relative::parent(file) && other != file && other.ends_with(".tfvars")
                });
                settings.var_files.extend(beside.map(|other| self.path(other)));
            }
            (env, settings)
        };
        let mut found: Vec<_> = named.iter().map(environment).collect();
        found.sort_by(|a, b| a.0.cmp(&b.0));
        found.dedup_by(|a, b| a.0 == b.0);
        found
    }

    /// A folder with code of its own is a module or another stack, and its files are not this one's.
    fn files_below(&self, folder: &str, levels: usize) -> Vec<String> {
        let entries = list(&self.scanner.root.join(self.path(folder)));
        if levels == 0 || folder.starts_with('.') || entries.iter().any(|(name, _)| super::is_code_file(name)) {
            return Vec::new();
        }
        let below = |(name, is_folder): (String, bool)| match is_folder {
            true => self.files_below(&format!("{folder}/{name}"), levels - 1),
            false => vec![format!("{folder}/{name}")],
        };
        entries.into_iter().flat_map(below).collect()
    }

    /// The workspaces that have a local state.
    fn local_workspaces(&self) -> Vec<String> {
        let is_local = self.module.backend.as_ref().is_none_or(|block| block.label(0) == "local");
        // Those of a folder that has moved are only in the shadow tree.
        let [real, own] =
            [self.scanner.real_root, self.scanner.root].map(|it| it.join(self.path("terraform.tfstate.d")));
        let folder = if is_local && !real.exists() { own } else { real };
        let entries = if is_local { list(&folder) } else { Vec::new() };
        entries
            .into_iter()
            .map(|(name, _)| name)
            .filter(|name| folder.join(name).join("terraform.tfstate").exists())
            .collect()
    }
}

fn list(folder: &Path) -> Vec<(String, bool)> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    entries
        .map(|entry| (entry.file_name().to_string_lossy().into(), entry.file_type().is_ok_and(|kind| kind.is_dir())))
        .collect()
}

/// The environment that a backend file is named for: `prod.s3.tfbackend`, `prod.main.backend`, `env/prod/backend.tfvars`.
fn environment_of(file: &str) -> Option<&str> {
    let (folder, name) = (relative::parent(file), relative::name(file));
    let env = match name {
        "backend.tfvars" | "backend.tfbackend" | "backend.hcl" | "backend.conf" if folder != "." => {
            relative::name(folder)
        }
        _ => {
            name.strip_suffix(".tfbackend").or_else(|| name.strip_suffix(".backend")).or_else(|| loosely_named(file))?
        }
    };
    Some(env).filter(|env| !env.is_empty() && !env.starts_with('.'))
}

/// A file with a general ending says "backend" in its name or its folder's: `backend-prod.hcl`, `backends/prod.conf`.
fn loosely_named(file: &str) -> Option<&str> {
    const SEPARATORS: [char; 3] = ['-', '_', '.'];
    const NOT_ENVIRONMENTS: [&str; 8] =
        ["backend", "config", "common", "shared", "base", "example", "sample", "template"];
    let (stem, ending) = relative::name(file).rsplit_once('.')?;
    let folder = relative::name(relative::parent(file)).replace(SEPARATORS, "");
    let env = (stem.strip_prefix("backend").and_then(|rest| rest.strip_prefix(SEPARATORS)))
        .map(|rest| rest.strip_prefix("config").and_then(|rest| rest.strip_prefix(SEPARATORS)).unwrap_or(rest))
        .or_else(|| stem.strip_suffix("backend")?.strip_suffix(SEPARATORS))
        .or_else(|| ["backend", "backends", "backendconfig", "backendconfigs"].contains(&&*folder).then_some(stem))?;
    (["hcl", "conf", "config", "tfvars"].contains(&ending) && !NOT_ENVIRONMENTS.contains(&env)).then_some(env)
}

/// Where no setting gives the order of promotion, production comes last.
fn usual_rank(env: &str) -> usize {
    let words: Vec<_> = env.split(['-', '_', '.']).map(str::to_lowercase).collect();
    let has = |names: &[&str]| words.iter().any(|word| names.contains(&word.as_str()));
    match () {
        () if has(&["stage", "staging", "stg", "uat", "preprod", "pre"]) => 2,
        () if has(&["prod", "production", "prd", "live"]) && !has(&["non"]) => 3,
        () if has(&["dev", "development", "sandbox"]) => 0,
        () => 1,
    }
}
