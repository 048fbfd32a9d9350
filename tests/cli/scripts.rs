//! `scripts/demo` and `scripts/test` on a machine that has no engine and no conda.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::Command;

use crate::support::*;

const PROGRAMS: &str =
    "bash sh env git curl tar gzip awk grep tr uname mktemp mkdir rm mv cp cat dirname ln touch cargo";

/// Serves the files of a folder on loopback, for as long as the tests run.
fn serve(folder: PathBuf) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut connection in listener.incoming().flatten() {
            let request: Vec<_> =
                BufReader::new(&connection).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
            let body = std::fs::read(folder.join(request[0].split(' ').nth(1).unwrap().trim_start_matches('/')));
            let (status, body) = body.map_or(("404 Not Found", Vec::new()), |body| ("200 OK", body));
            write!(connection, "HTTP/1.0 {status}\r\nContent-Length: {}\r\n\r\n", body.len()).unwrap();
            connection.write_all(&body).unwrap();
        }
    });
    url
}

fn on_a_bare_machine(s: &Sandbox, script: &str) -> Command {
    let bin = s.home.join("bin");
    if std::fs::create_dir(&bin).is_ok() {
        let checksummer = if cfg!(target_os = "macos") { "shasum" } else { "sha256sum" };
        PROGRAMS
            .split(' ')
            .chain([checksummer])
            .for_each(|name| std::os::unix::fs::symlink(tool(name), bin.join(name)).unwrap());
    }
    let mut command = s.command(repository().join(script));
    command
        .env("PATH", bin)
        .env("TMPDIR", &s.home)
        .env("TFORCH_TOOLS", s.home.join("tools"))
        .env_remove("TFORCH_ENGINE");
    command.env("TFORCH_BINARY", env!("CARGO_BIN_EXE_tforch"));
    command
}

#[test]
fn the_demo_takes_a_release_only_with_its_published_checksum() {
    let s = Sandbox::new("tofu");
    let (system, machine) = (
        std::env::consts::OS.replace("macos", "darwin"),
        std::env::consts::ARCH.replace("x86_64", "amd64").replace("aarch64", "arm64"),
    );
    let (folder, archive) = ("../releases/v1.11.5", format!("tofu_1.11.5_{system}_{machine}.tar.gz"));
    // The archive's program hands over to the real engine, which would take long to compress.
    s.script(&format!("{folder}/tofu"), "#!/bin/sh\nexec \"$REAL_ENGINE\" \"$@\"\n");
    s.shell(&format!("cd {folder} && tar -czf {archive} tofu"));
    let url = serve(s.home.join("releases"));
    let demo =
        || Outcome::from(on_a_bare_machine(&s, "scripts/demo").env("TFORCH_OPENTOFU_RELEASES", &url).output().unwrap());

    demo().exits(1).says("cannot download tofu_1.11.5_SHA256SUMS");
    s.write(&format!("{folder}/tofu_1.11.5_SHA256SUMS"), format!("{}  {archive}\n", "0".repeat(64)));
    demo().exits(1).says("does not have its published checksum");
    assert!(!s.home.join("tools/bin/tofu").exists());

    s.shell(&format!("cd {folder} && (sha256sum {archive} || shasum -a 256 {archive}) >tofu_1.11.5_SHA256SUMS"));
    demo()
        .exits(0)
        .says("Complete: the window")
        .says("error[reader-out-of-scope]")
        .says("refused before touching any state");
}

#[test]
fn the_tests_name_what_to_install() {
    let s = Sandbox::new("tofu");
    let outcome = Outcome::from(on_a_bare_machine(&s, "scripts/test").output().unwrap()).exits(1);
    outcome
        .says("micromamba")
        .says("opentofu 1.11.5")
        .says("terraform 1.15.5")
        .says("minio-server")
        .says("terraform-provider-time");
}
