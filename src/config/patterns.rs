//! The ways in which settings pick out folders, resources, outputs and rules.

use globset::{GlobBuilder, GlobMatcher};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::finding::{Code, Finding, nearest};
use crate::yaml::{Source, Spanned};

/// A glob over paths from the root. `apps/**` also matches `apps` itself.
#[derive(Clone, Debug, Deserialize, JsonSchema, derive_more::Display)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
#[display("{}", _0[0].glob())]
pub struct PathPattern(Vec<GlobMatcher>);

impl TryFrom<String> for PathPattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        // A backslash is a Windows separator, unless it escapes a bracket or a question mark.
        let separate =
            |part: &str| format!("{}{part}", if part.starts_with(['[', ']', '{', '}', '?']) { '\\' } else { '/' });
        let with_slashes: String = text.split('\\').map(separate).collect();
        let tidy = with_slashes[1..].trim_start_matches("./").trim_matches('/');
        let compile =
            |glob: &str| GlobBuilder::new(glob).literal_separator(true).build().map(|glob| glob.compile_matcher());
        let globs = [tidy].into_iter().chain(tidy.strip_suffix("/**")).map(compile);
        let globs: Result<_, _> = globs.collect();
        globs.map(Self).map_err(|error| format!("`{text}` is not a pattern: {}", error.kind()))
    }
}

impl PathPattern {
    pub fn matches(&self, path: &str) -> bool {
        self.0.iter().any(|glob| glob.is_match(path))
    }
}

/// A resource address in which `*` stands for any text, and `\*` for a star. Brackets and dots are themselves.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct AddressPattern(String);

impl AddressPattern {
    pub fn new(pattern: &str) -> Self {
        Self(pattern.into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// As it is written in a YAML file.
    pub fn quoted(&self) -> String {
        crate::yaml::quote(&self.0)
    }

    /// Whether it names this address, with no wildcard.
    pub fn names(&self, address: &str) -> bool {
        self.0 == Self::exactly(address)
    }

    /// The pattern that matches this address and no other.
    pub fn exactly(address: &str) -> String {
        address.replace('*', "\\*")
    }

    /// The pattern for an address in which `mask` stands for text that is not shown.
    pub fn masked(address: &str, mask: &str) -> Self {
        Self(Self::exactly(address).replace(mask, "*"))
    }

    pub fn matches(&self, address: &str) -> bool {
        let mut parts: Vec<String> = Vec::new();
        for piece in self.0.split('*') {
            match parts.last_mut().filter(|part| part.ends_with('\\')) {
                Some(part) => part.replace_range(part.len() - 1.., &format!("*{piece}")),
                None => parts.push(piece.into()),
            }
        }
        let [first, middle @ .., last] = &parts[..] else { return parts[0] == address };
        let between = address.strip_prefix(first.as_str()).and_then(|rest| rest.strip_suffix(last.as_str()));
        let after = |rest: &str, part: &String| rest.find(part.as_str()).map(|at| at + part.len());
        between.and_then(|rest| middle.iter().try_fold(rest, |rest, part| Some(&rest[after(rest, part)?..]))).is_some()
    }
}

#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Allow {
    pub replace: Vec<AddressPattern>,
    pub destroy: Vec<AddressPattern>,
    pub forget: Vec<AddressPattern>,
    /// The `action` blocks that may run.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub invoke: Vec<AddressPattern>,
}

impl Allow {
    pub fn all(&self) -> impl Iterator<Item = &AddressPattern> {
        self.replace.iter().chain(&self.destroy).chain(&self.forget)
    }

    pub fn extend(&mut self, other: &Self) {
        self.replace.extend_from_slice(&other.replace);
        self.destroy.extend_from_slice(&other.destroy);
        self.forget.extend_from_slice(&other.forget);
        self.invoke.extend_from_slice(&other.invoke);
    }
}

/// The code of a warning or note that `check` can be told to leave out.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct OptionalRule(pub Code);

impl TryFrom<String> for OptionalRule {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let names = Code::OPTIONAL.map(|(code, _)| code.to_string());
        Code::named(&name).filter(|_| names.contains(&name)).map(Self).ok_or_else(|| {
            let meant = nearest(&name, names.iter().map(String::as_str));
            let advice = meant.map(|meant| format!("; did you mean {meant}?")).unwrap_or_default();
            format!("`{name}` is not a rule that can be switched off{advice}")
        })
    }
}

/// A change that every plan shows and that means nothing.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Tolerance {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub address: Option<AddressPattern>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<AddressPattern>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attributes: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

impl Tolerance {
    pub fn fault(tolerance: &Spanned<Self>, source: &Source) -> Option<Finding> {
        (tolerance.address.is_some() == tolerance.output.is_some()).then(|| {
            source
                .fault(tolerance.line, "a `tolerate` entry needs either `address` or `output`")
                .hint("For example: {address: aws_lambda_function.cron, reason: Rebuilt on every plan.}")
        })
    }
}

#[cfg(test)]
mod tests {
    use super::AddressPattern;

    #[test]
    fn only_the_star_is_a_wildcard() {
        let cases = [
            ("aws_subnet.old[*]", "aws_subnet.old[\"a\"]", true),
            ("aws_subnet.old[*]", "aws_subnet.older[0]", false),
            ("aws_subnet.old", "aws_subnet.old[0]", false),
            ("*aws_db_instance.*", "module.db.aws_db_instance.main", true),
            ("a.b[0]", "a.b0", false),
            ("a.b[\"\\*.x\"]", "a.b[\"*.x\"]", true),
            ("a.b[\"\\*.x\"]", "a.b[\"www.x\"]", false),
            ("ab*ba", "aba", false),
        ];
        for (pattern, address, expected) in cases {
            assert_eq!(AddressPattern(pattern.into()).matches(address), expected, "{pattern} {address}");
        }
    }
}
