//! Where a state is stored, as far as the code tells, and whether two such places are the same.

use std::fmt;

use crate::finding::Place;
use crate::hcl::{Name, Piece, Unknown, Value};

/// A resolved place. Credentials, roles and regions are no part of it: they differ between writer and reader.
#[derive(Clone, Debug, PartialEq)]
pub struct Location {
    pub backend: Text,
    /// A server other than the usual one, and a datacenter or a context. Each part is empty where the code leaves it to the environment.
    pub service: [Text; 2],
    /// The bucket, or what stands for one.
    pub container: Text,
    /// The object's path, with the workspace worked in.
    pub key: Text,
    pub(super) secrets: Secrets,
}

/// Parts of a location that are never shown. They make no difference to which place it is.
#[derive(Clone, Debug, Default)]
pub struct Secrets(Box<[Name]>);

impl PartialEq for Secrets {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

/// Text that may have gaps.
#[derive(Clone, Debug, PartialEq)]
pub struct Text(Vec<Piece>);

impl Text {
    pub fn of(value: &Value) -> Self {
        Self(value.pieces())
    }

    pub fn known(&self) -> Option<&Name> {
        match &self.0[..] {
            [Piece::Text(text)] => Some(text),
            _ => None,
        }
    }

    fn is_empty(&self) -> bool {
        self.known().is_some_and(|text| text.is_empty())
    }

    pub fn gaps(&self) -> impl Iterator<Item = &Unknown> {
        self.0.iter().filter_map(|piece| if let Piece::Gap(unknown) = piece { Some(&**unknown) } else { None })
    }

    /// Whether the known part says more than what nearly every state's key says.
    pub fn is_telling(&self) -> bool {
        let says_something = |piece: &Piece| match piece {
            Piece::Text(text) => {
                let common = ["terraform", "tfstate", "default", "env", "state", "states", "remote", "d", ""];
                text.split(['/', '.', '-', '_', ':']).any(|word| !common.contains(&word))
            }
            Piece::Gap(_) => false,
        };
        self.known().is_some() || self.0.iter().any(says_something)
    }

    pub fn start(&self) -> &str {
        if let Some(Piece::Text(text)) = self.0.first() { text } else { "" }
    }

    pub fn end(&self) -> &str {
        if let Some(Piece::Text(text)) = self.0.last() { text } else { "" }
    }

    /// What the one gap must hold for this to be `text`, if that is a name with no slash.
    pub fn filling<'t>(&self, text: &'t str) -> Option<&'t str> {
        let filling = text.strip_prefix(self.start())?.strip_suffix(self.end())?;
        Some(filling).filter(|filling| self.gaps().count() == 1 && !filling.is_empty() && !filling.contains('/'))
    }

    /// Whether a gap has a hyphen beside it, so that a value with a hyphen in it could be another name altogether.
    pub fn has_gap_within_word(&self) -> bool {
        let shown = self.to_string();
        shown.contains("-*") || shown.contains("*-")
    }

    /// Whether the two can be the same text, if no gap holds any of `stops`.
    fn may_equal(&self, other: &Self, stops: &[char]) -> bool {
        match (self.known(), other.known()) {
            (Some(ours), Some(theirs)) => ours == theirs,
            (_, Some(text)) => self.fits(text, stops),
            (Some(text), _) => other.fits(text, stops),
            _ if !stops.is_empty() => self.to_string() == other.to_string(),
            _ => {
                (self.start().starts_with(other.start()) || other.start().starts_with(self.start()))
                    && (self.end().ends_with(other.end()) || other.end().ends_with(self.end()))
            }
        }
    }

    fn fits(&self, text: &str, stops: &[char]) -> bool {
        if !text.starts_with(self.start()) || !text.ends_with(self.end()) {
            return false;
        }
        // The offsets in `text` that the pieces so far can end at, in rising order.
        let mut ends = vec![0];
        for piece in &self.0 {
            let mut next: Vec<usize> = Vec::new();
            for &at in &ends {
                match piece {
                    Piece::Text(part) => next.extend(text[at..].starts_with(&**part).then(|| at + part.len())),
                    Piece::Gap(_) if next.last().is_some_and(|&last| last >= at) => {}
                    Piece::Gap(_) => {
                        let limit = text[at..].find(stops).map_or(text.len(), |stop| at + stop);
                        next.extend((at..=limit).filter(|&end| text.is_char_boundary(end)));
                    }
                }
            }
            ends = next;
        }
        ends.contains(&text.len())
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|piece| f.write_str(if let Piece::Text(text) = piece { text } else { "*" }))
    }
}

impl Location {
    pub fn is_known(&self) -> bool {
        self.gaps().next().is_none()
    }

    pub fn gaps(&self) -> impl Iterator<Item = &Unknown> {
        [&self.backend, &self.key, &self.container].into_iter().chain(&self.service).flat_map(Text::gaps)
    }

    pub fn hiding(self, texts: &[Name]) -> Self {
        const SHORTEST: usize = 4;
        let is_part = |text: &&Name| text.len() >= SHORTEST && self.to_string().contains(&***text);
        Self { secrets: Secrets(texts.iter().filter(is_part).cloned().collect()), ..self }
    }

    /// The location with a gap wherever its key has this word, if it does.
    pub fn with_gap_for(&self, word: &str, reason: &str, place: &Place) -> Option<Self> {
        let gap = Value::unknown(reason, Some(place.clone())).pieces();
        let parts: Vec<_> = self.key.known()?.split(word).map(|part| vec![Piece::Text(part.into())]).collect();
        (parts.len() > 1).then(|| Self { key: Text::of(&Value::concatenate(parts.join(&gap[..]))), ..self.clone() })
    }

    /// Whether both may be in one bucket, or its like.
    pub fn is_beside(&self, other: &Self) -> bool {
        Self { key: other.key.clone(), ..self.clone() }.may_be(other, &[])
    }

    pub fn names_service(&self) -> bool {
        !self.service.iter().all(Text::is_empty)
    }

    /// Whether both name a service in ways that cannot be compared, as by a host and by a context.
    pub fn names_service_otherwise(&self, other: &Self) -> bool {
        let is_comparable = |(ours, theirs): (&Text, &Text)| !ours.is_empty() && !theirs.is_empty();
        self.names_service() && other.names_service() && !self.service.iter().zip(&other.service).any(is_comparable)
    }

    /// The state file, from the root or absolute, if the backend is `local`.
    pub fn local_path(&self) -> Option<&str> {
        self.key.known().map(|path| &**path).filter(|_| self.backend.known().is_some_and(|kind| &**kind == "local"))
    }

    /// Whether both can be one state, if no gap in a key holds any of `stops`.
    pub fn may_be(&self, other: &Self, stops: &[char]) -> bool {
        let agree =
            |(ours, theirs): (&Text, &Text)| ours.is_empty() || theirs.is_empty() || ours.may_equal(theirs, &[]);
        // A gap at the start of a local path may lead to the root itself.
        let from_root = |file: &Self, pattern: &Self| {
            pattern.key.start().is_empty()
                && file.local_path().is_some_and(|path| pattern.key.fits(&format!("./{path}"), stops))
        };
        (self.key.may_equal(&other.key, stops) || from_root(self, other) || from_root(other, self))
            && self.backend.may_equal(&other.backend, &[])
            && self.container.may_equal(&other.container, &[])
            && self.service.iter().zip(&other.service).all(agree)
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let whole = match (self.backend.to_string().as_str(), self.container.to_string().as_str()) {
            ("local", _) => self.key.to_string(),
            (backend, "") => format!("{backend}://{}", self.key),
            (backend, container) => format!("{backend}://{container}/{}", self.key),
        };
        f.write_str(&self.secrets.0.iter().fold(whole, |shown, secret| shown.replace(&**secret, "(sensitive)")))
    }
}
