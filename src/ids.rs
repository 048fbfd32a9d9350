//! The ids of stacks, steps, windows and commits. Each is a type of its own, so that one cannot stand in for another.

use std::fmt;

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
        #[serde(transparent)]
        pub struct $name(String);

        impl $name { pub fn as_str(&self) -> &str { &self.0 } }
        impl std::ops::Deref for $name { type Target = str; fn deref(&self) -> &str { &self.0 } }
        impl std::borrow::Borrow<str> for $name { fn borrow(&self) -> &str { &self.0 } }
        impl fmt::Display for $name { fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result { self.0.fmt(f) } }
        impl fmt::Debug for $name { fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result { self.0.fmt(f) } }
        impl From<&str> for $name { fn from(text: &str) -> Self { Self(text.into()) } }
        impl From<String> for $name { fn from(text: String) -> Self { Self(text) } }
        impl PartialEq<str> for $name { fn eq(&self, text: &str) -> bool { self.0 == text } }
        impl PartialEq<$name> for &$name { fn eq(&self, other: &$name) -> bool { self.0 == other.0 } }
        impl PartialEq<&$name> for $name { fn eq(&self, other: &&Self) -> bool { self.0 == other.0 } }
    )*};
}

ids! {
    /// A stack's folder from the root, with `@` and the environment where the folder has several states.
    StackId,
    StepId,
    WindowName,
    /// A commit's full hash, as opposed to a revision that somebody wrote.
    CommitId,
}

/// The folder in a stack's id, for a stack that the graph may no longer have.
pub fn folder_of(id: &str) -> &str {
    id.rsplit_once('@').filter(|(_, env)| !env.contains('/')).map_or(id, |(folder, _)| folder)
}
