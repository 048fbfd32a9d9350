//! Matching a dependency to the unit that it names, which takes no state's address.

use std::collections::HashMap;

use super::resolution::Resolution;
use crate::files::relative;
use crate::finding::{Finding, note, warning};
use crate::graph::{Confidence, Dependency, Reference, Stack};
use crate::scan::candidate::Candidate;
use crate::yaml::quote;

pub struct Units<'a> {
    candidates: &'a [Candidate],
    by_file: HashMap<&'a str, Vec<usize>>,
}

impl<'a> Units<'a> {
    pub fn of(candidates: &'a [Candidate]) -> Self {
        let mut by_file = HashMap::<_, Vec<_>>::new();
        for (at, unit) in candidates.iter().enumerate().filter_map(|(at, it)| Some((at, it.stack.unit.as_ref()?))) {
            by_file.entry(&*unit.file).or_default().push(at);
        }
        Self { candidates, by_file }
    }

    pub fn resolve(&self, consumer: &Stack, dependency: &Dependency) -> Resolution {
        let Some(file) = &dependency.config_file else { return Resolution::Unresolved(Vec::new()) };
        let Some(states) = self.by_file.get(file.as_str()) else { return Resolution::DeclaredExternal };
        // Terragrunt evaluates a dependency in the consumer's environment.
        let same_env = states.iter().copied().find(|&at| self.candidates[at].stack.env == consumer.env);
        match same_env.or((states.len() == 1).then(|| states[0])) {
            Some(only) => Resolution::Producers(vec![only], Confidence::Exact),
            None => Resolution::Producers(states.clone(), Confidence::Inferred),
        }
    }
}

/// For a dependency that leads to no stack here. A path that leads nowhere has been reported by then.
pub fn unlinked(stack: &Stack, reference: &Reference, is_external: bool) -> Finding {
    let file = reference.dependency.as_ref().and_then(|dependency| dependency.config_file.as_deref());
    let finding = if is_external {
        let unit = file.map_or("a unit", relative::parent);
        note!(ExternalState, "{stack} depends on {unit}, which is not among the stacks here")
    } else {
        let reason = reference.location.gaps().next();
        let reason =
            reason.map(|it| it.place.as_ref().map_or(it.reason.to_string(), |at| format!("{at}: {}", it.reason)));
        let (consumer, name) = (quote(&globset::escape(&stack.id)), quote(&reference.name));
        warning!(UnresolvedReference, "cannot tell which unit {stack} names in \"{}\"", reference.name).evidence(reason).hint(format!(
            "If the path comes from get_env(), give the variable under `env` in a stack rule. Or add to tforch.yaml, with its \
             unit for STACK:\nedges:\n  - {{consumer: {consumer}, reference: {name}, producer: STACK}}"
        ))
    };
    finding.stack(&stack.id).at(&reference.place)
}
