//! A repository of Terragrunt units on local state: `vpc`, `db` that depends on it, and `app` that depends on that.

use super::{INCLUDE_ROOT, Sandbox, dependency, holder, output, resource, tool, variable};

pub const ALLOW: &str = "allow: {replace: ['*']}";

/// Makes a test for each engine, and one for the oldest Terragrunt, out of a function that takes a sandbox.
macro_rules! on_each_terragrunt {
    ($($name:ident),+ $(,)?) => {$(
        mod $name {
            use crate::support::Sandbox;

            #[test]
            fn tofu() {
                super::$name(Sandbox::for_units("tofu", "terragrunt"));
            }

            #[test]
            fn terraform_and_terragrunt_0() {
                super::$name(Sandbox::for_units("terraform", "terragrunt-0.85"));
            }
        }
    )+};
}

impl Sandbox {
    pub fn for_units(engine: &'static str, terragrunt: &str) -> Self {
        let mut s = Self::new(engine);
        s.environment.insert("TFORCH_TERRAGRUNT", tool(terragrunt).display().to_string());
        let path = "${get_parent_terragrunt_dir()}/.state/${path_relative_to_include()}.tfstate";
        let generate = "generate = { path = \"backend.tf\", if_exists = \"overwrite\" }";
        s.write(
            "root.hcl",
            format!("remote_state {{\nbackend = \"local\"\n{generate}\nconfig = {{ path = \"{path}\" }}\n}}\n"),
        );
        s
    }

    /// Its module is in `modules/`, under the same name, so the wrapper of the engine knows it by that.
    pub fn live_unit(&self, name: &str, blocks: &[String], settings: &str) {
        self.write(&format!("modules/{name}/main.tf"), blocks.concat());
        self.write(
            &format!("{name}/terragrunt.hcl"),
            format!("{INCLUDE_ROOT}terraform {{\nsource = \"../modules//{name}\"\n}}\n{settings}\n"),
        );
    }

    pub fn three_units(&self) {
        let outputs = output("id", "terraform_data.vpc.id") + &output("cidr", "\"10.0.0.0/16\"");
        self.live_unit("vpc", &[resource("vpc", "triggers_replace = \"one\""), outputs], "");
        let db = [
            variable("vpc", ""),
            variable("cidr", ""),
            resource("db", "triggers_replace = var.vpc"),
            holder("firewall", "var.cidr"),
        ];
        let inputs = "inputs = { vpc = upper(dependency.vpc.outputs.id), cidr = dependency.vpc.outputs.cidr }";
        self.live_unit("db", &[db.concat(), output("id", "terraform_data.db.id")], &(dependency("vpc", "") + inputs));
        let inputs = "inputs = { db = dependency.db.outputs.id }";
        self.live_unit("app", &[variable("db", ""), holder("app", "var.db")], &(dependency("db", "") + inputs));
    }

    /// Adds blocks to a unit's `terraform` block.
    pub fn add_to_terraform(&self, unit: &str, blocks: &str) {
        self.replace(&format!("{unit}/terragrunt.hcl"), "terraform {\n", &format!("terraform {{\n{blocks}\n"));
    }

    /// Runs the real Terragrunt in a unit, as somebody without tforch would, with its cache outside the checkout.
    #[track_caller]
    pub fn terragrunt(&self, unit: &str, arguments: &str) -> String {
        self.shell(&self.terragrunt_script(unit, arguments))
    }

    pub fn terragrunt_script(&self, unit: &str, arguments: &str) -> String {
        let flags = "--non-interactive --tf-forward-stdout --tf-path \"$REAL_ENGINE\" --download-dir \"$HOME/cache\"";
        format!("cd {:?}; \"$TFORCH_TERRAGRUNT\" run {flags} -- {arguments}", self.root.join(unit))
    }

    /// What is in the working tree and not in git, apart from the states and tforch's own folder.
    pub fn litter(&self) -> String {
        self.git("ls-files --others --directory --exclude=/.state --exclude=/.tforch --exclude=/change.yaml")
    }
}
