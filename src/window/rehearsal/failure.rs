//! A rehearsed plan that failed: would it fail at its turn too, or can a step that is not yet applied explain it?

use super::trial::Trial;
use crate::engine::Diagnostic;
use crate::estate::{Target, is_data_source};
use crate::files::relative;
use crate::finding::{Code, Failure, Finding, Place, join};
use crate::hcl::stand_in;
use crate::workbench::PrivateCopy;

/// The starts of summaries that blame the code or its variables, whatever the world holds.
const OWN_FAULTS: [&str; 9] = [
    "No value for required",
    "Reference to undeclared",
    "Unsupported argument",
    "Missing required argument",
    "Cycle",
    "Module source has changed",
    "Module not installed",
    "Module version requirements",
    "Backend initialization required",
];
/// The starts of those that blame the value of an expression.
const VALUE_FAULTS: [&str; 16] = [
    "Unsupported attribute",
    "Invalid index",
    "Invalid function argument",
    "Error in function call",
    "Invalid operand",
    "Invalid template",
    "Incorrect attribute value",
    "Inconsistent conditional",
    "Iteration over",
    "Attempt to",
    "Invalid value for",
    "Resource precondition",
    "Module output value precondition",
    "Invalid for_each",
    "Invalid count",
    "Output refers to sensitive",
];

impl Trial<'_> {
    /// The doubt, if the failure can be explained, and the faults.
    pub async fn weigh_failure(&self, copy: &PrivateCopy, failure: Failure) -> (Option<Finding>, Vec<Finding>) {
        let errors = copy.workdir.take_plan_errors();
        let restore = |line: &String| {
            line.replace(&format!("local.{}", stand_in("")), "data.terraform_remote_state.")
                .replace(&copy.path_prefix, "")
        };
        let place = errors.iter().find_map(|error| self.place_of(error));
        let tidy = |finding: &Finding| {
            let finding = Finding { evidence: finding.evidence.iter().map(restore).collect(), ..finding.clone() };
            place.iter().fold(finding.step(&self.rehearser.parts[self.index].id), Finding::at)
        };
        let faults: Vec<_> = failure.0.iter().map(tidy).collect();
        let mut follows_change = false;
        for earlier in 0..self.index {
            let outcome = self.rehearser.outcome(earlier).await;
            follows_change |= !outcome.is_passed_over
                && outcome.plan.as_ref().is_none_or(|plan| !plan.changes.is_empty() || !outcome.forecast.is_empty());
        }
        let causes: Option<Vec<_>> = errors.iter().map(|error| self.explanation(error)).collect();
        let Some(cause) = causes
            .and_then(|causes| causes.into_iter().next())
            .filter(|_| follows_change && failure.has(Code::PlanFailed))
        else {
            return (None, faults);
        };
        let mut doubt = self.unsure_input().unwrap_or_else(|| self.doubt(&cause, place.as_ref()));
        doubt.evidence = faults.into_iter().flat_map(|fault| fault.evidence).collect();
        let mut faults = self.faults_in_code(copy).await;
        if errors.iter().any(is_protection) {
            let message = format!(
                "{} would replace something that has prevent_destroy, unless {} comes out as it is today",
                self.stack.id,
                self.unknown_names()
            );
            let hint = "The engine would refuse that plan at its turn. If the value will stay the same, list it under the earlier step's `outputs.unchanged`.";
            faults.push(tidy(&Finding::warning(Code::PossibleReplace, message).stack(&self.stack.id).hint(hint)));
        }
        (Some(doubt), faults)
    }

    fn unknown_names(&self) -> String {
        join(self.unknown_inputs().map(|(name, ..)| name))
    }

    fn explanation(&self, error: &Diagnostic) -> Option<String> {
        let is_among = |starts: &[&str]| starts.iter().any(|start| error.summary.starts_with(start));
        let needs_known = is_protection(error)
            || ["until apply", "unknown", "not known", "must be known"].iter().any(|it| error.detail.contains(it));
        match () {
            () if is_among(&OWN_FAULTS) => None,
            () if self.unsure_input().is_some() => Some(String::new()),
            () if needs_known && self.unknown_inputs().next().is_some() => Some(format!(
                "it cannot be planned while {} is unknown, as it is until that step is applied",
                self.unknown_names()
            )),
            () if is_protection(error) || (is_among(&VALUE_FAULTS) && !self.may_look_outside(error)) => None,
            () => Some("its plan fails today, perhaps for want of something that an earlier step makes".into()),
        }
    }

    /// Whether the failed expression may rest on a data source, a file, or a reference that was not overlaid.
    fn may_look_outside(&self, error: &Diagnostic) -> bool {
        let stack = self.stack;
        let is_exact = |name: &str| name.starts_with(&format!("local.{}", stand_in("")));
        let is_open = |it: &crate::estate::Reference| it.target == Target::Unknown || it.producers().len() > 1;
        let reads_files = stack.inputs.iter().any(|input| input.opened) || error.code().contains("file");
        let has_lookups = reads_files
            || stack.has_unscanned_modules
            || stack.flows.addresses().any(is_data_source)
            || stack.references.iter().any(is_open);
        has_lookups
            && !(error.mentions().next().is_some() && error.mentions().all(is_exact) && !error.code().contains("file"))
    }

    fn place_of(&self, error: &Diagnostic) -> Option<Place> {
        let (file, line) = error.place()?;
        Some(Place::new(self.stack.code_files.get(&*relative::join(&self.stack.dir, file))?, line))
    }
}

fn is_protection(error: &Diagnostic) -> bool {
    error.detail.contains("prevent_destroy")
}
