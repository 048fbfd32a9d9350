//! A page in Chromium.

use super::{Outcome, Sandbox, tool};

impl Sandbox {
    /// `visitor` has `page.html` in a frame, and writes what it sees into `#notes` as JSON, percent-encoded.
    pub fn visit(&self, page: &str, visitor: &str) -> serde_json::Value {
        self.write("../page.html", page);
        self.write("../visitor.html", visitor);
        let mut browser = self.command(tool("chromium"));
        browser.args([
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--no-first-run",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
        ]);
        browser
            .args(rustix::process::geteuid().is_root().then_some("--no-sandbox"))
            .args(["--allow-file-access-from-files", "--dump-dom"]);
        browser
            .arg(format!("--user-data-dir={}/browser", self.home.display()))
            .arg(format!("file://{}/visitor.html", self.home.display()));
        let dom = Outcome::from(browser.output().unwrap()).exits(0).stdout;
        let mut escapes = dom.split_once("notes\">").unwrap().1.split_once("</pre>").unwrap().0.split('%');
        let start = escapes.next().unwrap().as_bytes().to_vec();
        let bytes = escapes.fold(start, |bytes, part| {
            [&bytes[..], &[u8::from_str_radix(&part[..2], 16).unwrap()], &part.as_bytes()[2..]].concat()
        });
        serde_json::from_slice(&bytes).unwrap()
    }
}
