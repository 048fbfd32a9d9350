//! Merging a proposal into the text of an earlier runbook, so that what people wrote there stays.

mod order;
mod report;
mod stack_lists;
mod steps;
#[cfg(test)]
mod tests;
mod top_level;
mod verify;

use std::collections::{BTreeMap, BTreeSet};

pub use report::Problem;
use report::Report;
pub use stack_lists::Producers;
use top_level::Stacks;
use verify::Parsed;

use super::proposal::Proposal;
use crate::config::{AddressPattern, Allow};
use crate::files;
use crate::finding::Failure;
use crate::ids::StepId;
use crate::spec::runbook_source;
use crate::yaml::{Source, read_outline, without_aliases};

pub struct Merge<'a> {
    pub proposal: &'a Proposal,
    pub producers: &'a Producers,
    /// Makes the fresh runbook, given the `allow` of each proposed step that already has one.
    pub compose: &'a dyn Fn(&BTreeMap<StepId, Allow>) -> String,
}

#[derive(Debug)]
pub struct Merged {
    pub text: String,
    pub problems: Vec<Problem>,
    pub choices: Vec<String>,
}

/// The line of the earlier file, and why nothing of it can be kept.
type Refusal = (u32, String);

impl Merge<'_> {
    /// Where no merge is sound, this is the fresh runbook with a problem that says so.
    pub fn with(&self, earlier: &[u8]) -> Merged {
        let merged = files::decode(earlier).map_err(|line| (line, "it is not text".into())).and_then(|text| {
            // The parser takes a lone carriage return for the end of a line too.
            let text = text.replace('\r', "\n") + if text.ends_with(['\n', '\r']) { "" } else { "\n" };
            let source = runbook_source("the runbook".into());
            let old = Parsed::of(&source, &text).map_err(|failure| refusal("it is not a valid runbook", failure))?;
            self.attempt(&source, &text, &old).or_else(|refusal| {
                // An anchor may have been dropped, or moved below its alias.
                let plain = without_aliases(&text).filter(|plain| *plain != text).ok_or(refusal)?;
                let mut merged = self.attempt(&source, &plain, &old)?;
                merged.choices.push("Aliases are written out, because their anchors have moved or are gone.".into());
                Ok(merged)
            })
        });
        merged.unwrap_or_else(|(line, why): Refusal| {
            let message = format!("nothing of the earlier runbook could be kept, because {why}");
            let problem = Problem { line, step: None, message, hint: report::COPY_BACK };
            Merged { text: (self.compose)(&BTreeMap::new()), problems: vec![problem], choices: Vec::new() }
        })
    }

    fn attempt(&self, source: &Source, text: &str, old: &Parsed) -> Result<Merged, Refusal> {
        let unclear = || (1, "its layout is not understood".to_owned());
        let invalid = |failure| (1, refusal("it would not be valid with this proposal", failure).1);
        let pairs = order::pair(&old.spec, self.proposal);
        let fresh_text = (self.compose)(&self.allows(old, &pairs));
        let fresh = Parsed::of(source, &fresh_text).map_err(invalid)?;
        let ((mut top, comments), (fresh_top, _)) =
            read_outline(text).zip(read_outline(&fresh_text)).ok_or_else(unclear)?;
        let mut report = Report::of(comments);

        let steps =
            top.entries.iter_mut().find(|it| it.key == "steps" && it.inner.entries.len() == old.spec.steps.len());
        let (steps, fresh_steps) = steps.zip(fresh_top.get("steps")).ok_or_else(unclear)?;
        let order = steps::merge_steps(steps, &fresh_steps.inner, &old.spec, self.proposal, &pairs, &mut report);
        let earlier = || order.iter().filter_map(|step| Some(&old.spec.steps[step.old?]));
        let proposed = order.iter().filter_map(|step| Some(&self.proposal.steps[step.fresh?].stack));
        let applied: BTreeSet<_> =
            earlier().filter_map(|step| Some(step.as_apply()?.stack())).chain(proposed).collect();
        let watch = top.get("watch");
        let watched =
            stack_lists::watched(watch, &self.proposal.watch, &applied, &old.spec, self.producers, &mut report);
        // The stack that a command runs in is watched without being listed.
        let all =
            applied.into_iter().chain(&watched).chain(earlier().filter_map(|step| step.stack())).cloned().collect();
        let keeps_name = old.spec.name.value == fresh.spec.name.value;
        top_level::merge_top_level(&mut top, &fresh_top, keeps_name, &Stacks { watched, all }, &mut report);

        let has_marker = text.lines().any(|line| line.trim_end() == "---");
        let text = format!("{}{}", if has_marker { "---\n" } else { "" }, top.write(0));
        if let Some(what) = Parsed::of(source, &text).map_err(invalid)?.difference(old, &fresh, &order) {
            return Err((1, format!("{what} would not read back as it should")));
        }
        report.name_missing_comments(&read_outline(&text).ok_or_else(unclear)?.1);
        Ok(Merged { text, problems: report.problems, choices: report.choices })
    }

    fn allows(&self, old: &Parsed, pairs: &[Option<usize>]) -> BTreeMap<StepId, Allow> {
        let allow = |at: usize| {
            let (step, all) = (old.spec.steps[at].as_apply()?, || vec![AddressPattern::new("*")]);
            match step.destroy {
                // Such a step is not the one that was rehearsed, and needs no `allow`.
                true => Some(Allow { replace: all(), destroy: all(), forget: all(), invoke: all() }),
                false => old.values["steps"][at].get("allow").map(|_| step.allow.clone()),
            }
        };
        let steps = self.proposal.steps.iter().zip(pairs);
        steps.filter_map(|(step, pair)| Some((step.id.clone(), allow((*pair)?)?))).collect()
    }
}

fn refusal(why: &str, failure: Failure) -> Refusal {
    failure.0.first().map_or((1, why.into()), |fault| (fault.line.unwrap_or(1), format!("{why}: {}", fault.message)))
}
