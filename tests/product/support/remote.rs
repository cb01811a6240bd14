//! The Docker engine as if it were on another machine, which can go away.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex};

pub struct DockerOverTcp {
    /// For DOCKER_HOST.
    pub host: String,
    /// `None` once it has gone away.
    clients: Arc<Mutex<Option<Vec<TcpStream>>>>,
}

impl DockerOverTcp {
    pub fn new() -> Self {
        Self::refusing(|_| None)
    }

    /// It answers with an error where `refusal` gives one for the start of a request.
    pub fn refusing(refusal: fn(&str) -> Option<String>) -> Self {
        let socket = std::env::var("DOCKER_HOST").unwrap_or("/var/run/docker.sock".into());
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let host = format!("tcp://{}", listener.local_addr().unwrap());
        let remote = Self { host, clients: Arc::new(Mutex::new(Some(Vec::new()))) };
        let clients = remote.clients.clone();
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Some(clients) = &mut *clients.lock().unwrap() else { return };
                clients.push(client.try_clone().unwrap());
                let engine = UnixStream::connect(socket.trim_start_matches("unix://")).unwrap();
                let (from_client, from_engine) =
                    (client.try_clone().unwrap(), engine.try_clone().unwrap());
                let from_client = Guard { client: from_client, refusal };
                carry(from_client, engine, |engine| drop(engine.shutdown(Shutdown::Write)));
                carry(from_engine, client, |client| drop(client.shutdown(Shutdown::Write)));
            }
        });
        remote
    }

    pub fn go_away(&self) {
        for client in self.clients.lock().unwrap().take().into_iter().flatten() {
            let _ = client.shutdown(Shutdown::Both);
        }
    }
}

impl Drop for DockerOverTcp {
    fn drop(&mut self) {
        self.go_away();
    }
}

struct Guard {
    client: TcpStream,
    refusal: fn(&str) -> Option<String>,
}

impl Read for Guard {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let length = self.client.read(buffer)?;
        let Some(message) = (self.refusal)(&String::from_utf8_lossy(&buffer[..length])) else {
            return Ok(length);
        };
        let body = serde_json::json!({"message": message}).to_string();
        let head = format!(
            "HTTP/1.1 403 Forbidden\r\nconnection: close\r\ncontent-length: {}",
            body.len()
        );
        self.client.write_all(format!("{head}\r\n\r\n{body}").as_bytes())?;
        std::io::copy(&mut self.client, &mut std::io::sink()).map(|_| 0)
    }
}

fn carry<W: Write + Send + 'static>(mut from: impl Read + Send + 'static, mut to: W, close: fn(W)) {
    std::thread::spawn(move || {
        let mut buffer = [0; 1 << 16];
        while let Ok(length @ 1..) = from.read(&mut buffer)
            && to.write_all(&buffer[..length]).is_ok()
        {}
        close(to);
    });
}
