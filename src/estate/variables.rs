//! The values of a stack's own variables, from the environment and from variable files.

use std::collections::BTreeMap;

use super::Scanner;
use super::module::{Module, parse_fault, position};
use crate::files::relative;
use crate::finding::Finding;
use crate::hcl::{self, Attribute, Expr, Name, Type, Value};

/// Assignments in the engine's order of precedence: a later one wins.
#[derive(Default)]
pub struct Assignments {
    pub values: BTreeMap<Name, Expr>,
    pub files: Vec<Name>,
    pub faults: Vec<Finding>,
}

impl Assignments {
    pub fn gather(scanner: &Scanner, module: &Module) -> Self {
        let mut assignments = Self::default();
        for (name, text) in
            scanner.environment.iter().filter_map(|(key, text)| Some((key.strip_prefix("TF_VAR_")?, text)))
        {
            if let Some(index) = position(&module.variables, &[name]) {
                let kind = module.variables[index].body.attribute("type").and_then(|kind| Type::parse(&kind.value));
                let is_code = !matches!(kind, None | Some(Type::String | Type::Number | Type::Bool));
                let parsed = is_code.then(|| hcl::parse_expression(text).ok()).flatten();
                assignments.values.insert(name.into(), parsed.unwrap_or(Expr::Literal(Value::text(text))));
            }
        }
        // A private variable file is not in git, so in another revision's tree it comes from the working tree.
        let mut names = module.other_entries.clone();
        names.extend(scanner.private_files_in(&module.dir));
        names.sort();
        names.dedup();
        let standard =
            names.iter().filter(|name| matches!(name.as_str(), "terraform.tfvars" | "terraform.tfvars.json"));
        let automatic =
            names.iter().filter(|name| name.ends_with(".auto.tfvars") || name.ends_with(".auto.tfvars.json"));
        for name in standard.chain(automatic) {
            assignments.read(scanner, relative::join(&module.dir, name).into());
        }
        assignments
    }

    fn read(&mut self, scanner: &Scanner, file: Name) {
        // A dangling link to a file that each user creates is common, and no fault.
        let Some(path) = scanner.locate(&file) else { return };
        match hcl::read_file(&path, &file) {
            Ok(body) => {
                self.values.extend(body.attributes.into_iter().map(|Attribute { name, value, .. }| (name, value)))
            }
            Err(error) => self.faults.push(parse_fault(&file, &error)),
        }
        self.files.push(file);
    }
}
