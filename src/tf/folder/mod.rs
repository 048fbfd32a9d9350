//! Sharing a folder of code between engines, and leaving it as it was found.
//!
//! An engine looks for its lock file, and by default for `.terraform`, in the folder itself. So tforch's own stand there
//! while an engine needs them. Whoever is at work in a folder is on record in `.tforch/folders`, and whatever nobody
//! holds any longer is put back: by the last to leave, or after a kill by the watcher or the next command.

mod data_dir;
mod holder;
mod lock_file;
mod moves;
mod records;
mod watcher;

pub use data_dir::{DataDir, MODULES_IN_PLACE};
pub use holder::{Holder, Purpose, is_running};
pub use lock_file::LockFile;
pub use records::{Folder, Hold, restore_folders, users_lock_file, watch};
pub use watcher::WATCHER_FLAG;
