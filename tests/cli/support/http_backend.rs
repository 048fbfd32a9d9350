//! A server for the engines' `http` backend on loopback, which fails on request.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

pub struct HttpBackend {
    port: u16,
    store: Arc<Mutex<Store>>,
}

#[derive(Default)]
struct Store {
    state: Vec<u8>,
    lock: Option<Vec<u8>>,
    is_down: bool,
}

impl HttpBackend {
    /// It holds one state, and lives until the tests end.
    pub fn start() -> Self {
        let (listener, store) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<Mutex<Store>>::default());
        let (port, shared) = (listener.local_addr().unwrap().port(), store.clone());
        std::thread::spawn(move || listener.incoming().flatten().for_each(|client| drop(answer(client, &shared))));
        Self { port, store }
    }

    pub fn settings(&self, locks: bool) -> String {
        let names = &["address", "lock_address", "unlock_address"][..if locks { 3 } else { 1 }];
        names.iter().map(|name| format!("{name} = \"http://127.0.0.1:{}/state\"\n", self.port)).collect::<String>()
            + "retry_max = 0"
    }

    pub fn set_down(&self, is_down: bool) {
        self.store.lock().unwrap().is_down = is_down;
    }

    pub fn hold_lock(&self, record: &str) {
        self.store.lock().unwrap().lock = Some(record.into());
    }
}

fn answer(mut client: TcpStream, store: &Mutex<Store>) -> std::io::Result<()> {
    let mut reader = BufReader::new(&client);
    let head: Vec<String> = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut body)?;
    let mut store = store.lock().unwrap();
    let (status, reply) = match (head.first().and_then(|line| line.split(' ').next()), store.lock.clone()) {
        _ if store.is_down => (503, Vec::new()),
        (Some("GET"), _) => (if store.state.is_empty() { 404 } else { 200 }, store.state.clone()),
        (Some("LOCK"), Some(holder)) => (423, holder),
        (Some(method), _) => {
            match method {
                "LOCK" => store.lock = Some(body),
                "UNLOCK" => store.lock = None,
                _ => store.state = body,
            }
            (200, Vec::new())
        }
        (None, _) => return Ok(()),
    };
    write!(client, "HTTP/1.1 {status} Status\r\nContent-Length: {}\r\nConnection: close\r\n\r\n", reply.len())?;
    client.write_all(&reply)
}
