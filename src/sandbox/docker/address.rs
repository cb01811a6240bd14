//! Where the engine is: by DOCKER_HOST, by the current context, or at one of the usual sockets.

use std::path::{Path, PathBuf};

use bollard::{API_DEFAULT_VERSION, Docker};
use serde_json::Value;

use crate::error::{Error, Result};
use crate::project::HostEnv;
use crate::util::stored::read_json;
use crate::util::text::sha256;

const SYSTEM_SOCKET: &str =
    if cfg!(windows) { "npipe:////./pipe/docker_engine" } else { "unix:///var/run/docker.sock" };
const REQUEST_SECONDS: u64 = 120;

#[derive(Clone, Debug)]
pub(super) struct Address {
    /// As in DOCKER_HOST.
    pub host: String,
    /// The folder with ca.pem, cert.pem and key.pem, for an engine that wants TLS.
    pub certificates: Option<PathBuf>,
}

impl Address {
    /// The likeliest address, and the others to try. One that the user chose is the only one.
    pub fn candidates(env: &HostEnv) -> Result<(Self, Vec<Self>)> {
        let settings = env.get("DOCKER_CONFIG").map(PathBuf::from);
        let settings = settings.or_else(|| Some(env.home()?.join(".docker"))).unwrap_or_default();
        if let Some(host) = env.get("DOCKER_HOST") {
            let folder = env.get("DOCKER_CERT_PATH").map_or(settings, PathBuf::from);
            let certificates = env.get("DOCKER_TLS_VERIFY").map(|_| folder);
            return Ok((Self { host: host.to_owned(), certificates }, Vec::new()));
        }
        let current = read_json::<Value>(&settings.join("config.json")).unwrap_or_default();
        let context = env.get("DOCKER_CONTEXT").or(current["currentContext"].as_str());
        if let Some(name) = context.filter(|name| !["", "default"].contains(name)) {
            return Ok((Self::of_context(name, &settings)?, Vec::new()));
        }
        let below = |variable, path| env.get(variable).map(|folder| format!("{folder}/{path}"));
        let sockets = [
            below("XDG_RUNTIME_DIR", "docker.sock"),
            below("HOME", ".docker/run/docker.sock"),
            below("HOME", ".docker/desktop/docker.sock"),
            below("HOME", ".colima/default/docker.sock"),
            below("XDG_RUNTIME_DIR", "podman/podman.sock"),
            Some("/run/podman/podman.sock".to_owned()),
        ];
        let plain = |host: String| Self { host, certificates: None };
        let there = sockets.into_iter().flatten().filter(|socket| Path::new(socket).exists());
        Ok((
            plain(SYSTEM_SOCKET.into()),
            there.map(|socket| plain(format!("unix://{socket}"))).collect(),
        ))
    }

    fn of_context(name: &str, settings: &Path) -> Result<Self> {
        let contexts = settings.join("contexts");
        let id = sha256(name);
        let meta = read_json::<Value>(&contexts.join("meta").join(&id).join("meta.json"))
            .unwrap_or_default();
        let host = meta["Endpoints"]["docker"]["Host"].as_str().ok_or_else(|| {
            Error::unmeasured(format!(
                "there is no Docker context `{name}` in {}",
                contexts.display()
            ))
            .remedy("choose one that `docker context ls` lists")
        })?;
        let certificates =
            Some(contexts.join("tls").join(id).join("docker")).filter(|it| it.exists());
        Ok(Self { host: host.to_owned(), certificates })
    }

    pub fn client(&self) -> Result<Docker, bollard::errors::Error> {
        match &self.certificates {
            Some(folder) if self.host.starts_with("tcp:") => {
                let [key, cert, ca] =
                    ["key.pem", "cert.pem", "ca.pem"].map(|name| folder.join(name));
                Docker::connect_with_ssl(
                    &self.host,
                    &key,
                    &cert,
                    &ca,
                    REQUEST_SECONDS,
                    API_DEFAULT_VERSION,
                )
            }
            _ => Docker::connect_with_host(&self.host),
        }
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn the_users_own_sockets_are_tried_after_the_systems() {
        let folder = tempfile::tempdir().unwrap();
        for socket in ["docker.sock", "podman/podman.sock"] {
            crate::util::stored::write_atomically(&folder.path().join(socket), b"").unwrap();
        }
        let folder = folder.path().display();
        let env = HostEnv([("XDG_RUNTIME_DIR".to_owned(), folder.to_string())].into());
        let (first, others) = Address::candidates(&env).unwrap();
        let expected = [
            SYSTEM_SOCKET,
            &format!("unix://{folder}/docker.sock"),
            &format!("unix://{folder}/podman/podman.sock"),
        ];
        assert_eq!([&first.host, &others[0].host, &others[1].host], expected);
    }
}
