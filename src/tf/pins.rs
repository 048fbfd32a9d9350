//! The text of a `.terraform.lock.hcl`. It is only ever added to, so the engine still judges what the user wrote.

use std::collections::{BTreeMap, BTreeSet};

/// By the provider's whole address.
pub type Pins = BTreeMap<String, Pin>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pin {
    pub version: String,
    pub hashes: BTreeSet<String>,
}

impl Pin {
    /// The checksums of the release's archives, which are the same whichever platform made the file.
    pub fn archives(&self) -> Vec<&String> {
        self.hashes.iter().filter(|hash| hash.starts_with("zh:")).collect()
    }
}

pub fn pins_in(text: &str) -> Pins {
    let lines = text.lines().map(|line| line.split('#').next().unwrap_or_default());
    let code: Vec<_> = lines.filter(|line| !line.trim_start().starts_with("//")).collect();
    let (code, mut pins, mut address) = (code.join("\n"), Pins::new(), String::new());
    let mut parts = code.split('"');
    while let (Some(before), Some(quoted)) = (parts.next(), parts.next()) {
        let keyword = before.trim_end().trim_end_matches('=').trim_end();
        if keyword.ends_with("provider") {
            address = quoted.into();
        } else if keyword.ends_with("version") {
            pins.entry(address.clone()).or_default().version = quoted.into();
        } else if !keyword.ends_with("constraints") {
            pins.entry(address.clone()).or_default().hashes.insert(quoted.into());
        }
    }
    pins
}

/// Adds the providers that the text does not have.
pub fn with_pins(text: &str, further: Pins) -> String {
    let own = pins_in(text);
    let block = |(address, pin): (String, Pin)| {
        let hashes = Some(&pin.hashes).filter(|hashes| !hashes.is_empty());
        let hashes = hashes.map(|hashes| format!("  hashes = {}\n", serde_json::json!(hashes))).unwrap_or_default();
        format!("\nprovider \"{address}\" {{\n  version = \"{}\"\n{hashes}}}\n", pin.version)
    };
    let added = further.into_iter().filter(|(address, _)| !own.contains_key(address));
    added.map(block).fold(text.into(), |all, it| all + &it)
}

/// Adds the checksum of an unpacked provider beside those of its archives.
pub fn with_hash(text: &str, pin: &Pin, hash: &str) -> String {
    match pin.archives().first().filter(|_| !pin.hashes.contains(hash)) {
        Some(first) => text.replace(&format!("\"{first}\""), &format!("\"{hash}\", \"{first}\"")),
        None => text.into(),
    }
}

/// The versions that the other engine has pinned, under the names that this one looks for. It would otherwise take
/// the newest. The two registries build their own packages, so the checksums do not carry over.
pub fn in_own_registry(pins: &Pins, is_tofu: bool) -> Pins {
    let hosts = ["registry.terraform.io/", "registry.opentofu.org/"];
    let (own, other) = (hosts[usize::from(is_tofu)], hosts[usize::from(!is_tofu)]);
    let twin = |(address, pin): (&String, &Pin)| {
        Some((format!("{own}{}", address.strip_prefix(other)?), Pin { version: pin.version.clone(), ..Pin::default() }))
    };
    pins.iter().filter_map(twin).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const TIME: &str = "registry.terraform.io/hashicorp/time";
    const LOCKED: &str = r#"# This file is maintained automatically by "terraform init".
provider "registry.terraform.io/hashicorp/time" {
  version     = "0.9.0"
  constraints = "~> 0.9"
  hashes = [
    "h1:a//b=",
    "zh:01",
  ]
}
"#;

    #[test]
    fn additions_never_replace_a_pin() {
        let pins = pins_in(LOCKED);
        assert_eq!(pins[TIME], Pin { version: "0.9.0".into(), hashes: ["h1:a//b=", "zh:01"].map(String::from).into() });
        let newer = pins_in(&LOCKED.replace("0.9.0", "1.0.0"));
        assert_eq!(with_pins(LOCKED, newer), LOCKED);
        assert_eq!(pins_in(&with_pins("", pins.clone())), pins);

        assert_eq!(with_hash(LOCKED, &pins[TIME], "h1:a//b="), LOCKED);
        assert_eq!(pins_in(&with_hash(LOCKED, &pins[TIME], "h1:c="))[TIME].hashes.len(), 3);

        assert!(in_own_registry(&pins, false).is_empty());
        let both = pins_in(&with_pins(LOCKED, in_own_registry(&pins, true)));
        assert_eq!((&*both["registry.opentofu.org/hashicorp/time"].version, &both[TIME]), ("0.9.0", &pins[TIME]));
    }
}
