//! `tforch checklist`

use clap::ArgGroup;

use super::{Context, Exit};
use crate::checks::Evolution;
use crate::commands::{Item, Phase};
use crate::finding::{Result, error, join};
use crate::ids::StackId;
use crate::project::Project;
use crate::{commands, ui};

/// List the steps that rename or remove outputs, or move a state, with no window: expand, migrate, contract
#[derive(clap::Args)]
#[command(
    group(ArgGroup::new("change").required(true).multiple(true)),
    override_usage = "tforch checklist [OPTIONS] <--rename|--remove|--add|--move-key> <STACK>",
    after_help = "Example:\n  tforch checklist network --rename cidr=vpc_cidr\n  tforch checklist network --rename cidr=vpc_cidr --patch expand | git apply"
)]
pub struct Checklist {
    /// The producer
    stack: String,
    /// Rename an output; may be repeated
    #[arg(long, value_name = "OLD=NEW", group = "change", value_delimiter = ',', value_parser = pair)]
    rename: Vec<(String, String)>,
    /// Remove an output; may be repeated
    #[arg(long, value_name = "OUTPUT", group = "change", value_delimiter = ',')]
    remove: Vec<String>,
    /// Add an output; may be repeated
    #[arg(long, value_name = "OUTPUT", group = "change", value_delimiter = ',')]
    add: Vec<String>,
    /// Move the state to this key, written as in its backend block
    #[arg(long, value_name = "NEW", group = "change", conflicts_with_all = ["rename", "remove", "add"], value_parser = clap::builder::NonEmptyStringValueParser::new())]
    move_key: Option<String>,
    /// The key that the state had, if git's history does not show it
    #[arg(long, value_name = "OLD", requires = "move_key")]
    from: Option<String>,
    /// Look at the states too: an item is done only once it is applied
    #[arg(long)]
    live: bool,
    /// Print the edits of expand, migrate or contract as a diff for `git apply`
    #[arg(long, value_names = ["PHASE", "STACK"], num_args = 1..=2)]
    patch: Vec<String>,
    /// Exit with 2 unless the items of this phase are applied; only their states are opened
    #[arg(long, value_names = ["PHASE", "STACK"], num_args = 1..=2, conflicts_with = "patch")]
    verify: Vec<String>,
}

/// The items that `--patch` or `--verify` is about.
struct Selection {
    phase: Phase,
    stacks: Option<Vec<StackId>>,
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(old, new)| (old.into(), new.into())).ok_or("write it as OLD=NEW")
}

impl Selection {
    fn parse(words: &[String], project: &Project) -> Result<Option<Self>> {
        let Some(word) = words.first() else { return Ok(None) };
        let phases = [Phase::Expand, Phase::Migrate, Phase::Contract];
        let phase = phases
            .into_iter()
            .find(|phase| phase.to_string() == *word)
            .ok_or_else(|| error!(Usage, "{word} is not a phase").hint(format!("The phases are {}.", join(phases))))?;
        let stacks = &project.graph;
        let stacks =
            words.get(1).map(|name| stacks.find(name).map(|stack| vec![stack]).or_else(|_| stacks.find_folder(name)));
        let stacks = stacks.transpose()?.map(|stacks| stacks.iter().map(|stack| stack.id.clone()).collect());
        Ok(Some(Self { phase, stacks }))
    }

    fn holds(&self, item: &Item) -> bool {
        item.phase == self.phase && self.stacks.as_ref().is_none_or(|stacks| stacks.contains(&item.stack))
    }
}

impl Checklist {
    pub async fn execute(self, context: &Context) -> Result<Exit> {
        let project = context.project()?;
        let (patch, verify) = (Selection::parse(&self.patch, &project)?, Selection::parse(&self.verify, &project)?);
        let renames = self.rename.into_iter().map(|(old, new)| (Some(old), Some(new)));
        let removals = self.remove.into_iter().map(|old| (Some(old), None));
        let outputs = renames.chain(removals).chain(self.add.into_iter().map(|new| (None, Some(new)))).collect();
        let evolution = Evolution { outputs, new_key: self.move_key, old_key: self.from };
        let is_asked = |item: &Item| match (&patch, &verify) {
            (Some(patch), _) => item.phase < patch.phase,
            (_, verify) => verify.as_ref().is_none_or(|verify| verify.holds(item)),
        };
        let live = (self.live || verify.is_some()).then_some(&is_asked as &dyn Fn(&Item) -> bool);
        let mut list = commands::checklist(&project, &self.stack, &evolution, live, &context.live).await?;
        let mut findings = std::mem::take(&mut list.findings);
        if let Some(asked) = patch.as_ref().or(verify.as_ref())
            && let Some(stacks) = asked.stacks.as_ref().filter(|_| !list.items.iter().any(|item| asked.holds(item)))
        {
            let finding = error!(Usage, "{} has no item in the {} phase", join(stacks), asked.phase);
            return Err(finding.hint(format!("See the list:\n{}", list.command)).into());
        }
        if let Some(asked) = &patch {
            let mut patch = list.patch(&project, asked.phase, &|item| asked.holds(item))?;
            findings.append(&mut patch.findings);
            context.diagnose_above(&findings);
            context.answer(&findings, &patch, |page| page.document(&patch.patch));
        } else if let Some(asked) = &verify {
            list.items.retain(|item| asked.holds(item));
            findings.extend(commands::Checklist::unfinished(list.items.iter()));
            let body = serde_json::json!({"items": list.items, "complete": list.complete, "evidence": list.evidence});
            context.diagnose_above(&findings);
            context.answer(&findings, body, |page| ui::verified(page, &list));
        } else {
            context.diagnose_above(&findings);
            context.answer(&findings, &list, |page| {
                page.document(&ui::checklist(&list, &context.flags(), &context.git()))
            });
        }
        Ok(Exit::of_findings(&findings))
    }
}
