//! Running earlier code with today's engine, which its `required_version` may rule out.

use std::collections::BTreeSet;

use camino::{Utf8Path, Utf8PathBuf};

use super::calls::init_in;
use super::session::Session;
use crate::files::{self, TFORCH_DIR};
use crate::finding::Result;
use crate::graph::{Stack, is_code_file};
use crate::tf::Workdir;

/// In an override file, `required_version` takes the place of all others in the module.
const OVERRIDE: &str = "zzzz_tforch_version_override.tf.json";
const ANY_VERSION: &[u8] = br#"{"terraform": {"required_version": ">= 0.0.0"}}"#;

/// The pins are lifted only once `init` has failed, since the further file would show in an archive of its folder.
/// Each attempt may find more modules.
pub async fn init_earlier_code(session: &Session<'_>, workdir: &Workdir, stack: &Stack) -> Result<()> {
    let own = files::canonicalize(session.project.home.join(TFORCH_DIR))?;
    let mut lifted = BTreeSet::<Utf8PathBuf>::new();
    loop {
        let Err(failure) = init_in(session, workdir, stack).await else { return Ok(()) };
        let folders = workdir.module_folders().into_iter().filter_map(|folder| folder.canonicalize_utf8().ok());
        let pinned: Vec<_> = folders.filter(|it| it.starts_with(&own) && !lifted.contains(it) && may_pin(it)).collect();
        if pinned.is_empty() {
            return Err(failure);
        }
        pinned.iter().try_for_each(|folder| files::write_whole(folder.join(OVERRIDE), ANY_VERSION, 0o600))?;
        lifted.extend(pinned);
    }
}

fn may_pin(folder: &Utf8Path) -> bool {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let mut code = entries.filter(|entry| is_code_file(&entry.file_name().to_string_lossy()));
    code.any(|entry| files::read_text(entry.path()).is_ok_and(|text| text.contains("required_version")))
}
