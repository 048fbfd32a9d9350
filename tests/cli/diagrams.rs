//! The graph as DOT, as Mermaid, and as a page in Chromium.

use serde_json::json;

use crate::support::*;

const ODD: &str = "odd \"<img src=x onerror=document.title=1> &amp; `a`\\";

/// Sixteen layers of ten stacks, each of which reads the stack before it in its row.
fn large_repository() -> Sandbox {
    let s = Sandbox::new("tofu");
    s.write("CODEOWNERS", "* @acme/all\n/s3-*/ @acme/three\n");
    for (row, layer) in (0..10).flat_map(|row| (0..16usize).map(move |layer| (row, layer))) {
        let producer = layer.checked_sub(1).map(|before| format!("s{row}-{before:02}"));
        let value = producer.as_ref().map_or("1".into(), |producer| read(producer, &format!("out{}", layer - 1)));
        s.stack(
            &format!("s{row}-{layer:02}"),
            producer.as_deref().as_slice(),
            &[output(&format!("out{layer}"), &value)],
        );
    }
    s.write(
        &format!("{ODD}/main.tf"),
        reference("it", "local", &state_of("s3-15")) + &output("x", &format!("try({}, 0)", read("it", "out15"))),
    );
    s
}

#[test]
fn names_stay_text_in_dot_and_mermaid() {
    let s = large_repository();
    let dot = s.screen("graph s3-15 --format dot").exits(0).stdout;
    assert!(
        dot.contains(r#""s3-15" -> "odd \"<img src=x onerror=document.title=1> &amp;amp; `a`\\" [label="out15"];"#),
        "{dot}"
    );
    let mermaid = s.screen("graph s3-15 --format mermaid").exits(0).stdout;
    let odd = "odd #34;#60;img src#61;x onerror#61;document.title#61;1#62; #38;amp#59; #96;a#96;#92;";
    assert_eq!(
        mermaid,
        format!(
            "flowchart LR\n  s0[\"{odd}\"]\n  s1[\"s3-14\"]\n  s2[\"s3-15\"]\n  s2 -->|\"out15\"| s0\n  s1 -->|\"out14\"| s2\n"
        )
    );
}

/// Uses the page from a frame, as a person would, and notes what it shows after each action.
const VISITOR: &str = r#"<pre id="notes"></pre><iframe src="page.html" width="1400" height="900"></iframe><script>
addEventListener("load", () => {
  const page = frames[0].document, notes = {};
  const boxes = () => [...page.querySelectorAll(".stack")];
  const note = (name) => notes[name] = {
    stacks: boxes().map((box) => box.textContent), lines: page.querySelectorAll("path").length, details: page.querySelector("aside").innerText,
    images: page.images.length,
  };
  note("start");
  const search = page.querySelector("input");
  search.value = "THREE -1";
  search.dispatchEvent(new Event("input"));
  note("search");
  boxes().find((box) => box.textContent === "s3-13").click();
  note("click");
  page.querySelector("header button").click();
  note("reset");
  document.querySelector("pre").textContent = encodeURIComponent(JSON.stringify(notes));
});
</script>"#;

#[test]
fn the_page_searches_and_shows_a_blast_radius() {
    let s = large_repository();
    let notes = s.visit(&s.screen("graph --format html").exits(0).stdout, VISITOR);
    assert_eq!((notes["start"]["stacks"].as_array().unwrap().len(), &notes["start"]["lines"]), (161, &json!(151)));
    assert_eq!(notes["search"]["stacks"], json!(["s3-10", "s3-11", "s3-12", "s3-13", "s3-14", "s3-15"]));
    assert_eq!(notes["click"]["stacks"], json!(["s3-12", "s3-13", "s3-14", "s3-15", ODD]));
    for text in [
        "Blast radius: 3 stacks, owned by @acme/all, @acme/three",
        "out13",
        "out15 (fallback) of s3-15",
        "s3-14/main.tf:6",
    ] {
        assert!(notes["click"]["details"].as_str().unwrap().contains(text), "{text}: {}", notes["click"]["details"]);
    }
    assert_eq!((&notes["reset"], &notes["click"]["images"]), (&notes["start"], &json!(0)));
}
