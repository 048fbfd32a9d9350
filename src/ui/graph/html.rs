//! The graph as one page that needs no network. Its script builds the view from the same document as `--json`.

use base64::Engine;
use minijinja::context;
use sha2::{Digest, Sha256};

use super::GraphDocument;
use crate::finding::Finding;
use crate::ui::template;

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");

pub fn html(graph: &GraphDocument, findings: &[Finding]) -> String {
    // With no `<` in it, the data cannot end its element.
    let data = crate::ui::document(findings, graph).replace('<', "\\u003c");
    let hash = base64::prelude::BASE64_STANDARD.encode(Sha256::digest(SCRIPT));
    template::html(include_str!("page.html"), context! { hash, style => STYLE, script => SCRIPT, data })
}
