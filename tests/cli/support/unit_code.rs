//! Pieces of Terragrunt's configuration, and units made of them.

use super::{Sandbox, output, variable};

pub const INCLUDE_ROOT: &str = "include \"root\" {\n  path = find_in_parent_folders(\"root.hcl\")\n}\n";

const ROOT: &str = r#"remote_state {
  backend  = "local"
  generate = { path = "backend.tf", if_exists = "overwrite" }
  config   = { path = "${get_parent_terragrunt_dir()}/.state/${basename(path_relative_to_include())}.tfstate" }
}
"#;

/// A block for the unit of that name in the next folder.
pub fn dependency(name: &str, rest: &str) -> String {
    format!("dependency \"{name}\" {{\n  config_path = \"../{name}\"\n{rest}\n}}\n")
}

impl Sandbox {
    /// The unit `live/NAME`, whose source is `modules/NAME`. `settings` begins on line 5.
    pub fn sourced_unit(&self, name: &str, code: &str, settings: &str) {
        self.write(&format!("modules/{name}/main.tf"), code);
        let source = format!("terraform {{ source = \"../../modules//{name}\" }}\n");
        self.write(&format!("live/{name}/terragrunt.hcl"), [INCLUDE_ROOT, &source, settings].concat());
    }

    /// `live/app` reads `id` of `live/net`, on line 9.
    pub fn two_sourced_units(&self) {
        self.write("root.hcl", ROOT);
        self.sourced_unit("net", &(output("id", "\"n\"") + &output("range", "\"r\"")), "");
        let settings = dependency("net", "") + "inputs = { up = dependency.net.outputs.id }\n";
        self.sourced_unit("app", &(variable("up", "") + &output("seen", "var.up")), &settings);
    }
}
