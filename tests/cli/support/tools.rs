//! The real programs that the tests run. One that is missing fails the test.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn tools() -> PathBuf {
    std::env::var_os("TFORCH_TOOLS").map_or_else(|| repository().join(".tools"), PathBuf::from)
}

pub fn tool(name: &str) -> PathBuf {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let mut places = [tools().join("bin")].into_iter().chain(std::env::split_paths(&path)).map(|dir| dir.join(name));
    places.find(|program| program.is_file()).unwrap_or_else(|| panic!("{name} is missing; scripts/test installs it"))
}

/// Settings under which an engine takes providers from the local mirror and from nowhere else.
pub fn engine_settings() -> String {
    let mirror = tools().join("mirror");
    format!("provider_installation {{\n  filesystem_mirror {{\n    path = {mirror:?}\n  }}\n}}\n")
}

/// The limit only ends a test that would hang. No test passes or fails by its speed.
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < Duration::from_secs(240), "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(30));
    }
}
