//! The graph as one page that needs no network. Its script builds the view from the same document as `--json`.

use base64::Engine;
use sha2::{Digest, Sha256};

use super::GraphDocument;
use crate::finding::Finding;

const PAGE: &str = include_str!("page.html");
const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");

pub fn html(graph: &GraphDocument, findings: &[Finding]) -> String {
    // With no `<` in it, the data cannot end its element.
    let data = crate::ui::document(findings, graph).replace('<', "\\u003c");
    let hash = base64::prelude::BASE64_STANDARD.encode(Sha256::digest(SCRIPT));
    // The data goes in last, so that nothing in it is taken for a marker.
    PAGE.replace("{{script-hash}}", &hash)
        .replace("{{style}}", STYLE)
        .replace("{{script}}", SCRIPT)
        .replace("{{data}}", &data)
}
