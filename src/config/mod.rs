//! `tforch.yaml`: the settings that hold for a whole repository.

mod patterns;
mod stack_rules;

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

pub use patterns::{AddressPattern, OptionalRule, PathPattern, Tolerance};
use serde::Deserialize;
use stack_rules::StackRule;
pub use stack_rules::{Guards, Placeholders, Settings};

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
    pub repositories: BTreeMap<String, Lined<String>>,
    #[serde(default)]
    stacks: Vec<Lined<StackRule>>,
    #[serde(default)]
    pub edges: Vec<Lined<EdgeRule>>,
    #[serde(default)]
    pub external: Vec<AddressPattern>,
    #[serde(default)]
    ignore: Vec<OptionalRule>,
    #[serde(default)]
    pub backups: BackupRules,
    #[serde(default)]
    pub policies: Vec<String>,
    #[serde(default)]
    pub approvals: Approvals,
    #[serde(default)]
    pub risks: RiskRules,
}

/// How many different people must approve a plan. With none, one does, or `--auto-approve`.
#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Approvals {
    pub default: usize,
    pub destructive: usize,
}

/// Further resource types for each kind of risk.
#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct RiskRules {
    pub data: Vec<AddressPattern>,
    pub access: Vec<AddressPattern>,
    pub network: Vec<AddressPattern>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct BackupRules {
    /// For each stack.
    pub keep: NonZeroUsize,
    /// Whether the backups of an encrypted state may be cleartext.
    pub in_clear: bool,
}

impl Default for BackupRules {
    fn default() -> Self {
        Self { keep: const { NonZeroUsize::new(50).unwrap() }, in_clear: false }
    }
}

/// Says which stack a reference reads, where the code does not.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EdgeRule {
    pub consumer: PathPattern,
    /// The data source's name.
    pub reference: String,
    pub producer: String,
}

/// The nearest folder at or above `start` with a `tforch.yaml`, else the top of the checkout, else `start`.
pub fn find_root(start: &Path) -> PathBuf {
    let holding = |name: &str| start.ancestors().find(|folder| folder.join(name).exists());
    holding(FILE_NAME).or_else(|| holding(".git")).unwrap_or(start).into()
}

/// How to report a fault in the settings of the repository at `folder`, which is counted from the root.
pub fn source(folder: &str) -> Source {
    Source {
        name: crate::files::relative::join(folder, FILE_NAME).into(),
        code: Code::InvalidConfig,
        reference: "docs/configuration.md",
    }
}

impl Config {
    /// Reads the settings of the repository at `folder`, which is `.` or the way from the root to another one.
    pub fn load(root: &Path, folder: &str) -> Result<Self> {
        let source = source(folder);
        let path = root.join(&*source.name);
        if !path.exists() {
            if path.with_extension("yml").exists() {
                let finding = Finding::error(Code::InvalidConfig, "the settings are in tforch.yml, which is not read");
                return Err(finding
                    .file(&source.name.replace(".yaml", ".yml"))
                    .hint("Rename it to tforch.yaml.")
                    .into());
            }
            return Ok(Self::default());
        }
        let config: Self = source.parse(&source.read(&path)?, VERSION)?;
        let mut faults: Vec<_> = config.stacks.iter().flat_map(|rule| StackRule::faults(rule, &source)).collect();
        faults.extend(config.edges.iter().filter_map(|edge| Placeholders::fault(&edge.producer, edge.line, &source)));
        for (name, path) in
            config.repositories.iter().filter(|(name, _)| name.is_empty() || name.contains([':', '/', '@']))
        {
            faults.push(
                source
                    .fault(path.line, format!("`{name}` cannot name a repository"))
                    .hint("Use a plain word: it begins the ids of its stacks."),
            );
        }
        Failure::if_errors(faults)?;
        Ok(config)
    }
}
