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

fn carry<W: Write + Send + 'static>(mut from: impl Read + Send + 'static, mut to: W, close: fn(W)) {
    std::thread::spawn(move || {
        let mut buffer = [0; 1 << 16];
        while let Ok(length @ 1..) = from.read(&mut buffer)
            && to.write_all(&buffer[..length]).is_ok()
        {}
        close(to);
    });
}
