//! A real PostgreSQL server on loopback.

use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, geteuid, kill_process};
use tempfile::TempDir;

use super::{Outcome, tool, wait_until};

const NOBODY: u32 = 65534;

pub struct Postgres {
    server: Child,
    pub port: u16,
    _folder: TempDir,
}

impl Postgres {
    pub fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        std::fs::set_permissions(folder.path(), PermissionsExt::from_mode(0o777)).unwrap();
        // PostgreSQL refuses to run as root.
        let command = |program: std::path::PathBuf| {
            let mut command = Command::new(program);
            if geteuid().is_root() {
                command.uid(NOBODY).gid(NOBODY);
            }
            command.current_dir(folder.path()).env_clear().stdin(Stdio::null());
            command
        };
        let mut programs = tool("postgres").canonicalize().unwrap().parent().unwrap().to_owned();
        // That user may not be let into the folder where it is installed.
        if command(programs.join("postgres")).arg("--version").output().is_err() {
            assert!(
                Command::new("cp")
                    .arg("-R")
                    .arg(programs.parent().unwrap())
                    .arg(folder.path().join("copy"))
                    .status()
                    .unwrap()
                    .success()
            );
            programs = folder.path().join("copy/bin");
        }
        Outcome::from(
            command(programs.join("initdb"))
                .args(["-D", "data", "-U", "tester", "-A", "trust", "--no-sync"])
                .output()
                .unwrap(),
        )
        .exits(0);
        // Any user that a test creates has to give its password.
        let rules = "host all tester 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n";
        std::fs::write(folder.path().join("data/pg_hba.conf"), rules).unwrap();
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let address = ["-h", "127.0.0.1", "-p", &port.to_string()].map(String::from);
        let server = command(programs.join("postgres"))
            .args(["-D", "data", "-F", "-k", ""])
            .args(&address)
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        wait_until("PostgreSQL", || {
            command(programs.join("pg_isready"))
                .args(&address)
                .args(["-U", "tester"])
                .output()
                .unwrap()
                .status
                .success()
        });
        Self { server, port, _folder: folder }
    }

    /// The start of a shell command that connects as the superuser, and prints bare rows.
    pub fn psql(&self, database: &str) -> String {
        format!("{:?} -XAtq -v ON_ERROR_STOP=1 -h 127.0.0.1 -p {} -U tester -d {database}", tool("psql"), self.port)
    }

    pub fn state_of(&self, stack: &str) -> String {
        format!(
            "conn_str = \"postgres://tester@127.0.0.1:{}/postgres?sslmode=disable\"\nschema_name = \"{stack}\"",
            self.port
        )
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        let _ = kill_process(Pid::from_child(&self.server), Signal::QUIT);
        let _ = self.server.wait();
    }
}
