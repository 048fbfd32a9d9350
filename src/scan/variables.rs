//! Values that come from outside the code: those of a stack's variables, and those that complete its backend.

use std::collections::BTreeMap;

use serde_json::Value as Json;

use super::bodies::Arguments;
use super::given::Given;
use super::module::{Module, declared_type, parse_fault};
use super::scanner::Scanner;
use super::variants::Variant;
use crate::config;
use crate::files::relative;
use crate::finding::{Finding, warning};
use crate::hcl::{self, Body, Expr, Name, Type, Value};
use crate::ids::StackId;

/// Assignments in the engine's order of precedence: a later one wins.
#[derive(Default)]
pub struct Assignments {
    pub values: BTreeMap<Name, Expr>,
    pub files: Vec<Name>,
    pub faults: Vec<Finding>,
}

impl Assignments {
    pub fn of_variables(scanner: &Scanner, module: &Module, variant: &Variant, given: Option<&Given>) -> Self {
        let mut assignments = Self::default();
        assignments.add_values(given.map(|given| &given.inputs));
        let inherited =
            scanner.environment.range("TF_VAR_".to_owned()..).take_while(|(key, _)| key.starts_with("TF_VAR_"));
        for (name, text) in
            inherited.chain(&variant.settings.env).filter_map(|(key, text)| Some((key.strip_prefix("TF_VAR_")?, text)))
        {
            if let Some(variable) = module.variable(name) {
                let is_code = !matches!(declared_type(variable), None | Some(Type::String | Type::Number | Type::Bool));
                let parsed = is_code.then(|| hcl::parse_expression(text).ok()).flatten();
                assignments.values.insert(name.into(), parsed.unwrap_or(Expr::Literal(Value::text(text))));
            }
        }
        let mut names = scanner.files_beside(module);
        names.extend(given.iter().flat_map(|it| it.files_beside.iter().chain(it.generated_values.keys())).cloned());
        let standard =
            names.iter().filter(|name| matches!(name.as_str(), "terraform.tfvars" | "terraform.tfvars.json"));
        let automatic =
            names.iter().filter(|name| name.ends_with(".auto.tfvars") || name.ends_with(".auto.tfvars.json"));
        for name in standard.chain(automatic) {
            if let Some(body) = given.and_then(|given| given.generated_values.get(name)) {
                assignments.values.extend(entries(body.clone()));
                continue;
            }
            let dir = given.filter(|given| given.files_beside.contains(name)).map_or(&module.dir, |given| &given.dir);
            // A dangling link to a file that each user creates is common, and no fault.
            assignments.read(scanner, &relative::join(dir, name));
        }
        assignments.add_values(given.map(|given| &given.vars));
        for file in given.iter().flat_map(|given| &given.var_files) {
            assignments.read(scanner, file);
        }
        assignments.add_listed(scanner, &variant.id, &variant.settings.var_files, &variant.settings.vars);
        assignments
    }

    pub fn of_backend(scanner: &Scanner, variant: &Variant) -> Self {
        let mut assignments = Self::default();
        assignments.add_listed(scanner, &variant.id, &variant.settings.backend_files, &variant.settings.backend);
        assignments
    }

    fn add_values(&mut self, values: Option<&Arguments>) {
        self.values.extend(values.into_iter().flatten().map(|(name, it)| (name.clone(), Expr::Literal(it.clone()))));
    }

    fn add_listed(&mut self, scanner: &Scanner, stack: &StackId, files: &[String], values: &BTreeMap<String, Json>) {
        for file in files {
            if !self.read(scanner, file) {
                let finding = warning!(MissingFile, "the settings of {stack} name {file}, which does not exist");
                let finding = finding.stack(stack).file(config::FILE_NAME);
                self.faults.push(finding.hint("Create it, or narrow the rule's `match`."));
            }
        }
        self.values
            .extend(values.iter().map(|(name, value)| (name.as_str().into(), Expr::Literal(Value::from_json(value)))));
    }

    /// Whether the file exists.
    fn read(&mut self, scanner: &Scanner, file: &str) -> bool {
        let (Some(path), file) = (scanner.locate(file), Name::from(file)) else { return false };
        match hcl::read_file(&path, &file) {
            Ok(body) => self.values.extend(entries(body)),
            Err(error) => self.faults.push(parse_fault(&file, &error)),
        }
        self.files.push(file);
        true
    }
}

/// A backend file may hold a block, such as `workspaces`.
fn entries(body: Body) -> Vec<(Name, Expr)> {
    let object = |body| {
        Expr::Object(entries(body).into_iter().map(|(name, value)| (Expr::Literal(Value::Text(name)), value)).collect())
    };
    let blocks = body.blocks.into_iter().map(|block| (block.kind, object(block.body)));
    body.attributes.into_iter().map(|attribute| (attribute.name, attribute.value)).chain(blocks).collect()
}
