//! Where a unit's `terraform.source` leads.

use super::config::{Config, Scope};
use super::files::Entry;
use super::reading::{Reading, setting};
use crate::finding::Place;
use crate::graph::{UnitSource, secrets_in_urls};
use crate::hcl::{Expr, Piece, Step, Value};

/// A chain of locals that name each other may be a circle.
const MOST_HOPS: usize = 16;

pub struct Source {
    pub kind: UnitSource,
    /// The folder of the code that can be read. For a remote source, that is another version of what is downloaded,
    /// or one of the things that the source may be.
    pub folder: Option<String>,
    /// The `ref` or `version` in a remote address.
    pub version: Option<String>,
    pub place: Place,
}

impl Source {
    pub fn of(config: &Config) -> Self {
        let reading = config.reading;
        let written = config.merged_scopes().find_map(|scope| {
            Some((scope, scope.file().blocks("terraform").find_map(|block| block.body.attribute("source"))?))
        });
        let place = written.map_or_else(|| config.place_of("terraform"), |(_, source)| source.place.clone());
        let Some(address) = setting(&config.merged("terraform"), "source").filter(|it| *it != Value::text("")) else {
            return Self { kind: UnitSource::Own, folder: Some(config.dir.clone()), version: None, place };
        };
        if let Some(folder) = address.as_text().and_then(|text| local_folder(reading, &text)) {
            return Self { kind: UnitSource::Local(folder.clone()), folder: Some(folder), version: None, place };
        }
        for piece in address.pieces() {
            if let Piece::Text(url) = piece {
                secrets_in_urls(&url).into_iter().for_each(|at| reading.trace.keep_secret(&Value::text(&url[at])));
            }
        }
        let mut choices = vec![address.clone()];
        if let Some((scope, source)) = written.filter(|_| !address.is_known()) {
            branches(scope, &source.value, &place, MOST_HOPS, &mut choices);
        }
        let mut folders: Vec<_> = choices.iter().filter_map(|choice| folder_in_checkout(reading, choice)).collect();
        folders.sort();
        folders.dedup();
        match &folders[..] {
            [_] => {}
            [] if !is_surely_remote(&address) => reading.trace.add_unknown_input(".tf"),
            _ => folders.drain(..).for_each(|folder| reading.note_file(&folder)),
        }
        let version = address.as_text().and_then(|text| {
            let mut query = text.split_once('?')?.1.split('&');
            query.find_map(|pair| pair.strip_prefix("ref=").or(pair.strip_prefix("version="))).map(String::from)
        });
        Self { kind: UnitSource::Remote, folder: folders.pop(), version, place }
    }
}

fn is_url(address: &str) -> bool {
    let hosts = ["git@", "github.com/", "gitlab.com/", "bitbucket.org/"];
    address.contains("::") || address.contains("://") || hosts.iter().any(|host| address.starts_with(host))
}

fn is_surely_remote(address: &Value) -> bool {
    address.is_known() || matches!(address.pieces().first(), Some(Piece::Text(start)) if is_url(start))
}

/// `//` marks how much is copied, and makes no difference to which folder is the module.
fn local_folder(reading: &Reading, address: &str) -> Option<String> {
    let path = address.strip_prefix("file://").unwrap_or(address);
    let path = path.split('?').next().filter(|path| !is_url(path))?;
    let folder = reading.resolve(reading.trace.dir, path);
    let is_local = path.starts_with(['.', '/']) || reading.files.entry(&folder) == Entry::Folder;
    is_local.then(|| reading.trace.real_folder(folder))
}

/// The folder that an address names, also if it asks git for another revision of this checkout.
fn folder_in_checkout(reading: &Reading, address: &Value) -> Option<String> {
    let pieces = address.pieces();
    let Some(Piece::Text(start)) = pieces.first() else { return None };
    let folder = local_folder(reading, start.strip_prefix("git::").unwrap_or(start))?;
    let is_whole = address.is_known() || start.contains('?');
    (is_whole && reading.is_in_checkout(&folder) && reading.files.entry(&folder) == Entry::Folder).then_some(folder)
}

/// The values that conditionals choose from.
fn branches(scope: Scope, expression: &Expr, place: &Place, hops: usize, values: &mut Vec<Value>) {
    let local = |steps: &[Step]| if let [Step::Attribute(name)] = steps { scope.file().locals.get(name) } else { None };
    match expression {
        _ if hops == 0 || values.len() > MOST_HOPS => {}
        Expr::Conditional(parts) => parts[1..].iter().for_each(|it| branches(scope, it, place, hops - 1, values)),
        Expr::Template(parts) if parts.len() == 1 => branches(scope, &parts[0], place, hops, values),
        Expr::Name(root, steps, _) if let ("local", Some(local)) = (&**root, local(steps)) => {
            branches(scope, &local.value, place, hops - 1, values);
        }
        _ => values.push(scope.evaluator(place).evaluate(expression)),
    }
}
