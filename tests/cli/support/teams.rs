//! An repository on s3 with a shared journal, and a clone of it for each runner.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::path::PathBuf;

use serde_json::json;

use super::{Minio, Sandbox};

pub struct Teams {
    /// It has the administrator's key.
    pub origin: Sandbox,
    pub minio: Minio,
    engine: &'static str,
}

impl Teams {
    pub fn new(engine: &'static str) -> Self {
        let mut origin = Sandbox::new(engine);
        let minio = Minio::start(&mut origin);
        origin.write("tforch.yaml", "version: 1\njournal: s3://ops/tforch\n");
        origin.replace(".gitignore", "/change.yaml\n", "");

        origin.environment.insert("TFORCH_JOURNAL_AWS_ENDPOINT_URL", format!("http://127.0.0.1:{}", minio.port));
        Self { origin, minio, engine }
    }

    /// Has the origin reach the journal through a relay, which drops every request while `../outage` exists.
    pub fn make_unreliable(&mut self) {
        let port = relay(self.minio.port, self.origin.home.join("outage"));
        self.origin.environment.insert("TFORCH_JOURNAL_AWS_ENDPOINT_URL", format!("http://127.0.0.1:{port}"));
    }

    /// Gives each stack a key that may write only its own state and the journal, and read only its producers'.
    pub fn make_keys(&self, stacks: &[(&str, &[&str])]) {
        for (stack, producers) in stacks.iter().chain([&("nobody", &[][..])]) {
            let allow = |action: &str, resource: String| json!({"Effect": "Allow", "Action": [action], "Resource": [format!("arn:aws:s3:::{resource}")]});
            let mut rules = vec![
                allow("s3:ListBucket", "*".into()),
                allow("s3:*", "ops/*".into()),
                allow("s3:*", format!("states/{stack}.tfstate*")),
            ];
            rules.extend(producers.iter().map(|producer| allow("s3:GetObject", format!("states/{producer}.tfstate"))));
            self.origin.write("../policy.json", json!({"Version": "2012-10-17", "Statement": rules}).to_string());
            self.minio.client(&self.origin, &format!("admin accesskey create local --access-key dummy-{stack} --secret-key dummy-secret-of-{stack} --policy ../policy.json"));
        }
    }

    /// Commits the change and its runbook, whose base is what was committed before.
    pub fn publish(&self, steps: &[&str], rest: &str) {
        self.origin.runbook(steps, rest);
        self.origin.replace("change.yaml", "base: main", &format!("base: '{}'", self.origin.git("rev-parse HEAD")));
        self.origin.commit("Change");
    }

    /// A fresh clone, with the key of one stack or else the administrator's.
    pub fn runner(&self, key: Option<&str>) -> Sandbox {
        let mut runner = Sandbox::new(self.engine);
        runner.shell(&format!("rm .gitignore && git pull --quiet {:?} main", self.origin.root));
        Minio::admit(&mut runner);
        runner.environment.insert("TFORCH_JOURNAL_AWS_ENDPOINT_URL", format!("http://127.0.0.1:{}", self.minio.port));
        if let Some(key) = key {
            runner.environment.extend([
                ("AWS_ACCESS_KEY_ID", format!("dummy-{key}")),
                ("AWS_SECRET_ACCESS_KEY", format!("dummy-secret-of-{key}")),
            ]);
        }
        runner
    }

    /// Everything that the journal's store holds.
    pub fn stored(&self) -> String {
        self.minio.client(
            &self.origin,
            "cp --quiet --recursive local/ops ../stored >/dev/null; find ../stored -type f -exec cat {} +",
        )
    }
}

fn relay(target: u16, outage: PathBuf) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let pass = move |mut from: TcpStream, mut to: TcpStream, outage: PathBuf| {
        std::thread::spawn(move || {
            let mut buffer = [0; 1 << 14];
            while let Ok(length @ 1..) = from.read(&mut buffer)
                && !outage.exists()
                && to.write_all(&buffer[..length]).is_ok()
            {}
            [from, to].iter().for_each(|stream| drop(stream.shutdown(Shutdown::Both)));
        })
    };
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let Ok(server) = TcpStream::connect(("127.0.0.1", target)) else { return };
            [&client, &server].iter().for_each(|stream| stream.set_nodelay(true).unwrap());
            pass(client.try_clone().unwrap(), server.try_clone().unwrap(), outage.clone());
            pass(server, client, outage.clone());
        }
    });
    port
}
