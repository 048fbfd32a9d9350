//! A server on loopback that keeps what is posted to it.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use serde_json::Value;

pub struct Webhook {
    pub url: String,
    posted: Arc<Mutex<Vec<Value>>>,
}

impl Webhook {
    /// The part of its URL that is secret.
    pub const TOKEN: &str = "T0-dummy-5ecret-path";

    /// With no status, it keeps each connection open and never answers.
    pub fn start(status: Option<u16>) -> Self {
        let (listener, posted) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<Mutex<Vec<Value>>>::default());
        let (url, sink) = (format!("http://{}/{}", listener.local_addr().unwrap(), Self::TOKEN), posted.clone());
        std::thread::spawn(move || {
            let mut unanswered = Vec::new();
            for mut client in listener.incoming().flatten() {
                let mut reader = BufReader::new(&client);
                let head = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
                let length = |line: String| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok();
                let mut body = vec![0; head.filter_map(length).max().unwrap_or(0)];
                reader.read_exact(&mut body).unwrap();
                sink.lock().unwrap().push(serde_json::from_slice(&body).unwrap());
                match status {
                    Some(status) => write!(client, "HTTP/1.1 {status} X\r\ncontent-length: 0\r\n\r\n").unwrap(),
                    None => unanswered.push(client),
                }
            }
        });
        Self { url, posted }
    }

    pub fn posted(&self) -> Vec<Value> {
        self.posted.lock().unwrap().clone()
    }
}
