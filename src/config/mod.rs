//! `tforch.yaml`: the settings that hold for a whole repository.

mod patterns;

use std::path::{Path, PathBuf};

pub use patterns::{AddressPattern, PathPattern, Tolerance};
use serde::Deserialize;

use crate::finding::{Code, Failure, Finding, Result};
use crate::yaml::{Lined, Source};

pub const FILE_NAME: &str = "tforch.yaml";
const VERSION: u32 = 1;

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    #[serde(rename = "version")]
    _version: u32,
    pub engine: Option<String>,
    #[serde(default)]
    pub exclude: Vec<PathPattern>,
    #[serde(default)]
    stacks: Vec<StackRule>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct StackRule {
    #[serde(rename = "match")]
    pattern: PathPattern,
    #[serde(default)]
    tolerate: Vec<Lined<Tolerance>>,
}

/// The nearest folder at or above `start` with a `tforch.yaml`, else the top of the checkout, else `start`.
pub fn find_root(start: &Path) -> PathBuf {
    let holding = |name: &str| start.ancestors().find(|folder| folder.join(name).exists());
    holding(FILE_NAME).or_else(|| holding(".git")).unwrap_or(start).into()
}

impl Config {
    pub fn load(root: &Path) -> Result<Self> {
        let source = Source { name: FILE_NAME.into(), code: Code::InvalidConfig, reference: "docs/configuration.md" };
        let path = root.join(FILE_NAME);
        if !path.exists() {
            if root.join("tforch.yml").exists() {
                let finding = Finding::error(Code::InvalidConfig, "the settings are in tforch.yml, which is not read");
                return Err(finding.file("tforch.yml").hint("Rename it to tforch.yaml.").into());
            }
            return Ok(Self::default());
        }
        let config: Self = source.parse(&source.read(&path)?, VERSION)?;
        let tolerances = config.stacks.iter().flat_map(|rule| &rule.tolerate);
        Failure::if_errors(tolerances.filter_map(|tolerance| Tolerance::fault(tolerance, &source)).collect())?;
        Ok(config)
    }

    /// The known noise of the stack in `dir`.
    pub fn tolerances(&self, dir: &str) -> impl Iterator<Item = &Tolerance> {
        let rules = self.stacks.iter().filter(move |rule| rule.pattern.matches(dir));
        rules.flat_map(|rule| &rule.tolerate).map(|tolerance| &tolerance.value)
    }
}
