//! The states that one folder stands for: those that the settings list, or those that files beside it show.

use std::mem::take;

use super::listing::Listing;
use super::module::Module;
use super::scanner::{Repository, Scanner};
use crate::config::{Guards, Placeholders, Settings, Tolerance};
use crate::files::relative;
use crate::graph::{is_code_file, is_identifying};
use crate::hcl;
use crate::ids::StackId;

/// One state of a folder.
pub struct Variant {
    pub id: StackId,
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
    pub repo: &'a Repository<'a>,
    pub module: &'a Module,
}

impl Folder<'_> {
    pub fn variants(&self) -> Vec<Variant> {
        let own_name = relative::between(&self.repo.folder, &self.module.dir);
        let by_root = self.scanner.config.environments(&self.repo.id_of(&own_name));
        let listed = by_root.or_else(|| self.repo.config.environments(&own_name));
        let mut found = self.found_environments();
        if let Some(environments) = listed.filter(|environments| !environments.names.is_empty()) {
            let variant = |(rank, name): (usize, &String)| {
                let of_files = found.iter().find(|(env, _)| env == name);
                let mut settings = of_files.map_or_else(|| self.with_var_files(name), |(_, settings)| settings.clone());
                settings.workspace = Some(name.clone()).filter(|name| environments.are_workspaces && name != "default");
                Variant { rank, ..self.variant(Some(name), settings) }
            };
            return environments.names.iter().enumerate().map(variant).collect();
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

    /// Those of a Terragrunt unit, whose backend no file beside it completes.
    pub fn listed_variants(&self) -> Vec<Variant> {
        let own_name = relative::between(&self.repo.folder, &self.module.dir);
        let listed = self.scanner.config.environments(&self.repo.id_of(&own_name));
        match listed.or_else(|| self.repo.config.environments(&own_name)) {
            Some(environments) if !environments.names.is_empty() => self.variants(),
            _ => vec![self.variant(None, Settings::default())],
        }
    }

    pub fn workspace(&self, name: &str) -> Variant {
        self.variant(Some(name), Settings { workspace: Some(name.into()), ..self.with_var_files(name) })
    }

    fn variant(&self, env: Option<&str>, mut settings: Settings) -> Variant {
        let own_name = relative::between(&self.repo.folder, &self.module.dir);
        let with_env = |name: &str| env.map_or(name.to_owned(), |env| format!("{name}@{env}"));
        let (folder_id, mut tolerances) = (self.repo.id_of(&own_name), Vec::new());
        let mut guards = Guards::default();
        let (var_files, backend_files) = (take(&mut settings.var_files), take(&mut settings.backend_files));
        let other_repositorys_rules = self.repo.name.map(|_| (self.repo.config, &own_name, self.repo.folder.as_str()));
        for (config, name, repo) in other_repositorys_rules.into_iter().chain([(self.scanner.config, &folder_id, ".")])
        {
            let names = [name.as_str(), &with_env(name)];
            let placeholders = Placeholders { dir: &relative::between(repo, &self.module.dir), env };
            config.apply(&mut settings, &names, placeholders, repo);
            tolerances.extend(config.tolerances(&names));
            config.add_guards(&mut guards, &names);
        }
        for (listed, found) in [(&mut settings.var_files, var_files), (&mut settings.backend_files, backend_files)] {
            if listed.is_empty() {
                *listed = found;
            }
        }
        Variant {
            id: with_env(&folder_id).into(),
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
        let folders = ["", "env/", "envs/", "environments/", "vars/", "tfvars/"].into_iter();
        let names =
            folders.flat_map(|folder| ["tfvars", "tfvars.json"].map(|it| self.path(&format!("{folder}{env}.{it}"))));
        let var_files = names.filter(|file| self.scanner.locate(file).is_some()).collect();
        Settings { var_files, ..Settings::default() }
    }

    /// An environment for each backend file beside the code, or one or two folders below it.
    fn found_environments(&self) -> Vec<(String, Settings)> {
        if self.module.backend.is_none() {
            return Vec::new();
        }
        let mut files = self.scanner.files_beside(self.module);
        files.extend(self.module.subfolders.iter().flat_map(|folder| self.files_below(folder, 2)));
        let named = files.iter().filter_map(|file| Some((environment_of(file)?, file)));
        let named: Vec<_> = named.filter(|(_, file)| self.may_identify_a_state(file)).collect();
        let environment = |(name, file): &(&str, &String)| {
            // `prod.s3.tfbackend` is `prod`, unless another file would be `prod` too.
            let short = |name: &str| name.split('.').next().unwrap_or_default().to_owned();
            let is_unique = named.iter().filter(|(other, _)| short(other) == short(name)).count() == 1;
            let env = if is_unique { short(name) } else { name.to_string() };
            let mut settings = self.with_var_files(&env);
            settings.backend_files.push(self.path(file));
            if relative::name(file).starts_with("backend.") && relative::name(relative::parent(file)) == *name {
                let beside = files.iter().filter(|other| relative::parent(other) == relative::parent(file));
                let beside = beside.filter(|other| other != file && other.ends_with(".tfvars"));
                settings.var_files.extend(beside.map(|other| self.path(other)));
            }
            (env, settings)
        };
        let mut found: Vec<_> = named.iter().map(environment).collect();
        found.sort_by(|a, b| a.0.cmp(&b.0));
        found.dedup_by(|a, b| a.0 == b.0);
        found
    }

    fn may_identify_a_state(&self, file: &str) -> bool {
        let Some(path) = self.scanner.locate(&self.path(file)) else { return false };
        let Ok(body) = hcl::read_file(&path, &"".into()) else { return true };
        body.blocks.iter().any(|block| &*block.kind == "workspaces")
            || body.attributes.iter().any(|setting| is_identifying(&setting.name))
    }

    /// A folder with code of its own is a module or another stack, and its files are not this one's.
    fn files_below(&self, folder: &str, levels: usize) -> Vec<String> {
        let Listing { files, folders, .. } = Listing::of(&self.scanner.root.join(self.path(folder)));
        if levels == 0 || folder.starts_with('.') || files.iter().chain(&folders).any(|name| is_code_file(name)) {
            return Vec::new();
        }
        let deeper = folders.iter().flat_map(|name| self.files_below(&format!("{folder}/{name}"), levels - 1));
        files.iter().map(|name| format!("{folder}/{name}")).chain(deeper).collect()
    }

    /// The workspaces that have a local state.
    fn local_workspaces(&self) -> Vec<String> {
        if self.module.backend.as_ref().is_some_and(|block| block.label(0) != "local") {
            return Vec::new();
        }
        // Those of a folder that has moved are only in the base checkout.
        let folders = [self.scanner.real_root, self.scanner.root].map(|it| it.join(self.path("terraform.tfstate.d")));
        let Some(folder) = folders.iter().find(|folder| folder.exists()) else { return Vec::new() };
        let Listing { folders, links, .. } = Listing::of(folder);
        folders.into_iter().chain(links).filter(|name| folder.join(name).join("terraform.tfstate").exists()).collect()
    }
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
pub fn usual_rank(env: &str) -> usize {
    let words: Vec<_> = env.split(['-', '_', '.']).map(str::to_lowercase).collect();
    let has = |names: &[&str]| words.iter().any(|word| names.contains(&word.as_str()));
    match () {
        () if has(&["stage", "staging", "stg", "uat", "preprod", "pre"]) => 2,
        () if has(&["prod", "production", "prd", "live"]) && !has(&["non"]) => 3,
        () if has(&["dev", "development", "sandbox"]) => 0,
        () => 1,
    }
}
