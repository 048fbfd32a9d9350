//! A generated repository of applied stacks, and the measuring of a command in it.

use std::fs;
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, WaitId, WaitIdOptions, waitid};

pub struct Repository {
    pub folder: tempfile::TempDir,
    engine: String,
    pub stacks: Vec<String>,
    version: usize,
    server: Option<Child>,
}

#[derive(Clone, Copy)]
pub struct Figures {
    pub seconds: f64,
    /// The part of all processor time that the first process took itself.
    pub own_share: f64,
    pub own_mebibytes: f64,
}

impl Repository {
    /// A binary tree, in which each stack stores its producer's output and passes it on.
    pub fn deploy(engine: &str, stacks: usize, is_on_s3: bool, further: &str) -> Self {
        let stacks = (0..stacks).map(|at| format!("s{at:03}")).collect();
        let mut repository =
            Self { folder: tempfile::tempdir().unwrap(), engine: engine.into(), stacks, version: 0, server: None };
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        if is_on_s3 {
            let start = format!("mkdir -p .data/states; exec minio server --quiet --address 127.0.0.1:{port} .data");
            repository.server = Some(repository.command(&start).spawn().unwrap());
            while TcpStream::connect(("127.0.0.1", port)).is_err() {
                std::thread::sleep(Duration::from_millis(100));
            }
        }
        let skips = ["credentials_validation", "requesting_account_id", "metadata_api_check"]
            .map(|it| format!("skip_{it} = true\n"));
        let (kind, skips) = (if is_on_s3 { "s3" } else { "local" }, skips.concat());
        let state = |id: &str| match is_on_s3 {
            true => format!(
                "bucket = \"states\"\nkey = \"{id}\"\nregion = \"eu-west-1\"\nuse_path_style = true\nuse_lockfile = true\n{skips}endpoints = {{ s3 = \"http://127.0.0.1:{port}\" }}"
            ),
            false => format!("path = \"../.data/{id}.tfstate\""),
        };
        for (at, id) in repository.stacks.iter().enumerate() {
            let source = match at.checked_sub(1).map(|before| state(&repository.stacks[before / 2])) {
                Some(producer) => format!(
                    "data \"terraform_remote_state\" \"up\" {{\nbackend = \"{kind}\"\nconfig = {{\n{producer}\n}}\n}}\nlocals {{ value = data.terraform_remote_state.up.outputs.value }}\n"
                ),
                None => String::new(),
            };
            let own = "resource \"terraform_data\" \"it\" { input = local.value }\noutput \"value\" { value = local.value }\n";
            repository.write(
                &format!("{id}/main.tf"),
                &format!("terraform {{\nbackend \"{kind}\" {{\n{}\n}}\n}}\n{source}{own}{further}", state(id)),
            );
        }
        repository.write(".gitignore", ".data/\n.terraform/\n*.plan\n/change.yaml\n");
        repository.write("s000/value.tf", "locals { value = \"v0\" }\n");
        repository
            .measure("git init -q; for s in $STACKS; do $E -chdir=$s init; $E -chdir=$s apply -auto-approve; done");
        repository
    }

    pub fn write(&self, name: &str, text: &str) {
        let path = self.folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, text)).unwrap();
    }

    fn command(&self, script: &str) -> Command {
        let mut shell = Command::new("sh");
        shell.args(["-ec", script]).current_dir(&self.folder).stdin(Stdio::null()).stdout(Stdio::null());
        shell.envs([("E", &self.engine), ("TFORCH_ENGINE", &self.engine), ("STACKS", &self.stacks.join(" "))]);
        shell.envs(
            ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "MINIO_ROOT_USER", "MINIO_ROOT_PASSWORD"]
                .map(|it| (it, "dummy-key")),
        );
        shell.envs([
            ("CHECKPOINT_DISABLE", "1"),
            ("AWS_EC2_METADATA_DISABLED", "true"),
            ("MINIO_BROWSER", "off"),
            ("MINIO_UPDATE", "off"),
        ]);
        shell.envs([("TF_CLI_CONFIG_FILE", "/dev/null"), ("TFORCH", env!("CARGO_BIN_EXE_tforch"))]);
        shell
    }

    pub fn measure(&self, script: &str) -> Figures {
        let (complaints, started) = (tempfile::NamedTempFile::new().unwrap(), Instant::now());
        let mut child = self.command(script).stderr(complaints.reopen().unwrap()).spawn().unwrap();
        let read = |name: &str| fs::read_to_string(format!("/proc/{}/{name}", child.id())).unwrap_or_default();
        let mut peak = 0.0;
        // The process is left unreaped, so that its own times can still be told from its children's.
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT | WaitIdOptions::NOHANG;
        while waitid(WaitId::Pid(Pid::from_child(&child)), options).unwrap().is_none() {
            let line = read("status")
                .lines()
                .find_map(|line| line.strip_prefix("VmHWM:")?.trim_end_matches("kB").trim().parse().ok());
            peak = line.unwrap_or(peak);
            std::thread::sleep(Duration::from_millis(20));
        }
        let seconds = started.elapsed().as_secs_f64();
        let ticks: Vec<f64> = read("stat").split(' ').skip(13).take(4).map(|it| it.parse().unwrap()).collect();
        assert!(child.wait().unwrap().success(), "{script}\n{}", fs::read_to_string(complaints).unwrap());
        Figures { seconds, own_share: (ticks[0] + ticks[1]) / ticks.iter().sum::<f64>(), own_mebibytes: peak / 1024.0 }
    }

    /// Changes the value at the root, which reaches every stack, and has `script` carry that through.
    pub fn change(&mut self, script: &str) -> Figures {
        self.measure(
            "git add . && git -c user.name=bench -c user.email=bench@example.com commit -q --allow-empty -m Base",
        );
        self.version += 1;
        self.write("s000/value.tf", &format!("locals {{ value = \"v{}\" }}\n", self.version));
        let steps: String =
            self.stacks.iter().map(|id| format!("  - {{stack: {id}, expect: {{add: 0, destroy: 0}}}}\n")).collect();
        self.write("change.yaml", &format!("version: 1\nname: v{}\nbase: HEAD\nsteps:\n{steps}", self.version));
        let figures = self.measure(script);
        self.measure(&format!(
            "$E -chdir={} output -raw value | grep -qx v{}",
            self.stacks[self.stacks.len() - 1],
            self.version
        ));
        figures
    }
}

impl Drop for Repository {
    fn drop(&mut self) {
        if let Some(server) = &mut self.server {
            let _ = server.kill().and_then(|()| server.wait());
        }
    }
}
