//! What a step's `allow` covers, and the entry that would cover one change more and no other.
//!
//! A secret key cannot be written into a hint, and a wildcard in its place would allow every other instance too. So
//! such an instance is named by a digest of its address. The digest is keyed, or the secret could be guessed from it.

use crate::config::AddressPattern;
use crate::config::Allow;
use crate::finding::{join, shell_option};
use crate::project::{MASK, Secrets};
use crate::tf::{Action, Change};

const DIGEST_START: &str = "(sensitive:";
const DIGEST_LENGTH: usize = 16;

/// What stands for the secret in this address.
fn digest_mark(address: &str, secrets: &Secrets) -> Option<String> {
    let digest = secrets.keyed_digest(address)?;
    Some(format!("{DIGEST_START}{})", &digest[digest.len() - DIGEST_LENGTH..]))
}

/// The pattern for an address that has a secret in it.
pub(super) fn secret_pattern(address: &str, secrets: &Secrets) -> Option<AddressPattern> {
    let masked = Some(secrets.mask_address(address)).filter(|masked| masked != address)?;
    Some(AddressPattern::new(&AddressPattern::exactly(&masked).replace(MASK, &digest_mark(address, secrets)?)))
}

/// The entry of an `allow` list for this instance alone, as YAML.
pub fn allow_entry(address: &str, secrets: &Secrets) -> String {
    exact_pattern(address, secrets).quoted()
}

fn exact_pattern(address: &str, secrets: &Secrets) -> AddressPattern {
    let exact = || AddressPattern::new(&AddressPattern::exactly(&secrets.mask_address(address)));
    secret_pattern(address, secrets).unwrap_or_else(exact)
}

/// Whether a list names this very instance, with no wildcard.
pub(super) fn names(list: &[AddressPattern], address: &str, secrets: &Secrets) -> bool {
    let has_its_digest = |pattern: &str| {
        pattern.contains(DIGEST_START) && digest_mark(address, secrets).is_some_and(|mark| pattern.contains(&mark))
    };
    list.iter().any(|pattern| pattern.names(address) || has_its_digest(pattern.as_str()))
}

pub(super) fn covers(list: &[AddressPattern], address: &str, secrets: &Secrets) -> bool {
    list.iter().any(|pattern| pattern.matches(address)) || names(list, address, secrets)
}

/// The lists that must each cover a change, with their names.
pub(super) fn lists_for<'a>(change: &Change, allow: &'a Allow) -> Vec<(Action, &'a [AddressPattern])> {
    let lists = [
        (Action::Replace, &allow.replace[..]),
        (Action::Destroy, &allow.destroy),
        (Action::Forget, &allow.forget),
        (Action::Invoke, &allow.invoke),
    ];
    let is_needed = |name: Action| name == change.action || (name == Action::Forget && change.forgets());
    lists.into_iter().filter(|(name, _)| is_needed(*name)).collect()
}

/// The end of a hint: what to add to the step, under `key`, so that these lists name the address.
pub(super) fn addition(key: &str, lists: &[Action], address: &str, secrets: &Secrets) -> String {
    let entry = allow_entry(address, secrets);
    let caveat = match secret_pattern(address, secrets) {
        Some(_) => " (the digest stands for the secret key, in this checkout only)",
        None => "",
    };
    format!("the step{caveat}: {key}: {{{}}}", join(lists.iter().map(|list| format!("{list}: [{entry}]"))))
}

/// As `addition`, for a command line.
pub(super) fn allowing_flag(lists: &[Action], address: &str, secrets: &Secrets) -> String {
    let flag = |list: &Action| match list {
        Action::Replace => Some(shell_option("--allow-replace", exact_pattern(address, secrets).as_str())),
        Action::Destroy | Action::Forget => {
            Some(shell_option("--allow-destroy", exact_pattern(address, secrets).as_str()))
        }
        _ => None,
    };
    match lists.iter().map(flag).collect::<Option<Vec<_>>>() {
        Some(flags) => format!("approve it yourself, without --auto-approve. Or add: {}", flags.join(" ")),
        None => format!(
            "approve it yourself, without --auto-approve. Or add to a stack rule in tforch.yaml: allow: {{invoke: [{}]}}",
            allow_entry(address, secrets)
        ),
    }
}
