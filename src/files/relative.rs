//! Paths as text, counted from the root and written with `/`. The root itself is `.`.

use std::path::Path;

use camino::Utf8Path;

/// A path from a settings file, which may have been typed with backslashes.
pub fn as_typed(text: &str) -> String {
    text.replace('\\', "/")
}

/// Resolves `path` from the folder `from` without looking at the disk. An absolute path stays absolute.
pub fn join(from: &str, path: &str) -> String {
    let from = if path.starts_with('/') { "" } else { from };
    let absolute = path.starts_with('/') || from.starts_with('/');
    let mut joined = String::with_capacity(from.len() + path.len() + 2);
    joined.extend(absolute.then_some('/'));
    // How many of the names so far a `..` can take away.
    let mut depth = 0;
    for part in parts(from).chain(parts(path)) {
        match part {
            ".." if depth > 0 => {
                depth -= 1;
                let last_slash = joined.bytes().rposition(|byte| byte == b'/').unwrap_or(0);
                joined.truncate(last_slash.max(usize::from(absolute)));
            }
            ".." if absolute => {}
            _ => {
                depth += usize::from(part != "..");
                push(&mut joined, part);
            }
        }
    }
    if joined.is_empty() { ".".into() } else { joined }
}

/// The way from the folder `from` to `to`. Both are absolute, or both are counted from the root.
pub fn between(from: &str, to: &str) -> String {
    let mut way = String::with_capacity(to.len());
    let (mut from, mut to) = (parts(from).peekable(), parts(to).peekable());
    while from.next_if(|part| to.peek() == Some(part)).is_some() {
        to.next();
    }
    from.map(|_| "..").chain(to).for_each(|part| push(&mut way, part));
    if way.is_empty() { ".".into() } else { way }
}

fn parts(path: &str) -> impl Iterator<Item = &str> {
    // On texts this short, a set of characters is found sooner than a single one, whose search has a setup to pay for.
    path.split(['/']).filter(|part| !matches!(*part, "" | "."))
}

fn push(path: &mut String, name: &str) {
    if !path.is_empty() && !path.ends_with('/') {
        path.push('/');
    }
    path.push_str(name);
}

/// Names an absolute path from the root. One that comes from a listing need not be UTF-8.
pub fn of(root: &Utf8Path, path: impl AsRef<Path>) -> String {
    between(root.as_str(), &path.as_ref().to_string_lossy())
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
        assert_eq!(join("/a", "../.."), "/");
        assert_eq!(join("/a/é", "../../b/"), "/b");
        assert_eq!(join("../a", "../../b/c/.."), "../../b");
        assert_eq!(between("a/b", "a/c/d"), "../c/d");
        assert_eq!([between("/a/b", "/a"), between(".", "a/b"), between("a/", "./a")], ["..", "a/b", "."]);
        assert!(is_within("a/b", "a") && !is_within("ab", "a") && !is_within("../a", "."));
    }
}
