//! Backends whose key has a default that a script may replace, so that a reference to another key may still be theirs.

use super::resolution::Resolution;
use crate::files::relative;
use crate::finding::has_word;
use crate::graph::Location;
use crate::scan::candidate::Candidate;

pub struct OpenKeys<'a>(Vec<(usize, &'a Candidate)>);

impl<'a> OpenKeys<'a> {
    pub fn of(candidates: &'a [Candidate]) -> Self {
        Self(candidates.iter().enumerate().filter(|(_, it)| it.stack.backend.leaves_key_open()).collect())
    }

    /// For a state that no stack writes as far as the code shows. A key with such a folder's name in it is in doubt.
    pub fn resolve(&self, wanted: &Location) -> Resolution {
        let key = wanted.key.to_string();
        let is_named =
            |it: &Candidate| has_word(&key, relative::name(&it.stack.dir)) && it.stack.location.is_beside(wanted);
        let named: Vec<_> = self.0.iter().filter(|(_, it)| is_named(it)).map(|(at, _)| *at).collect();
        if named.is_empty() { Resolution::External } else { Resolution::Unresolved(named) }
    }
}
