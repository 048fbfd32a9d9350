//! Paths as text, counted from the root and written with `/`. The root itself is `.`.

use std::path::Path;

/// A path from a settings file, which may have been typed with backslashes.
pub fn as_typed(text: &str) -> String {
    text.replace('\\', "/")
}

/// Resolves `path` from the folder `from` without looking at the disk. An absolute path stays absolute.
pub fn join(from: &str, path: &str) -> String {
    let from = if path.starts_with('/') { "" } else { from };
    let absolute = path.starts_with('/') || from.starts_with('/');
    let mut parts = Vec::with_capacity(16);
    for part in from.split('/').chain(path.split('/')) {
        match part {
            "" | "." => {}
            ".." if parts.last().is_some_and(|last| *last != "..") => drop(parts.pop()),
            ".." if absolute => {}
            _ => parts.push(part),
        }
    }
    match (absolute, parts.join("/")) {
        (true, joined) => format!("/{joined}"),
        (false, joined) if joined.is_empty() => ".".into(),
        (false, joined) => joined,
    }
}

/// The way from the folder `from` to `to`. Both are absolute, or both are counted from the root.
pub fn between(from: &str, to: &str) -> String {
    fn parts(path: &str) -> impl Iterator<Item = &str> {
        path.split('/').filter(|part| !matches!(*part, "" | "."))
    }
    let shared = parts(from).zip(parts(to)).take_while(|(a, b)| a == b).count();
    let way: Vec<_> = parts(from).skip(shared).map(|_| "..").chain(parts(to).skip(shared)).collect();
    if way.is_empty() { ".".into() } else { way.join("/") }
}

/// Names an absolute path from the root.
pub fn of(root: &Path, path: &Path) -> String {
    between(&root.to_string_lossy(), &path.to_string_lossy())
}

pub fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or(".", |(parent, _)| parent)
}

pub fn name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// Whether `path` is `folder` or lies below it.
pub fn is_within(path: &str, folder: &str) -> bool {
    match folder {
        "." => path != ".." && !path.starts_with("../"),
        _ => path.strip_prefix(folder).is_some_and(|rest| rest.is_empty() || rest.starts_with('/')),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_resolve_by_their_text() {
        assert_eq!(join("a/b", "../../c/./d"), "c/d");
        assert_eq!(join("a", "../../c"), "../c");
        assert_eq!(join("a", ".."), ".");
        assert_eq!(join("a", "/x/../y"), "/y");
        assert_eq!(between("a/b", "a/c/d"), "../c/d");
        assert!(is_within("a/b", "a") && !is_within("ab", "a") && !is_within("../a", "."));
    }
}
