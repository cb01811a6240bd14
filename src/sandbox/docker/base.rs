//! The image that everything is built on.

use std::process::Stdio;

use bollard::auth::DockerCredentials;
use bollard::query_parameters::CreateImageOptions;
use docker_credential::DockerCredential;
use futures_util::TryStreamExt;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;

use super::Engine;
use super::engine::{PREFIX, failed};
use crate::error::{AtPath, Error, Result};
use crate::sandbox::{Progress, readable_cause};
use crate::util::text::{last_lines, short_hash};

const DEFAULT: &str = "debian:bookworm-slim";
/// The key under which Docker files the login for images without a host.
const DOCKER_HUB_LOGIN: &str = "https://index.docker.io/v1/";
const BOOTSTRAP: &str = include_str!("../../../docker/bootstrap-base.sh");
const SUPPLY_ONE: &str =
    "load an image that has glibc (`docker load`), and set `base` to its name in skilljig.toml";

/// What a base is called in an archive or a registry. All layers on it depend on its content, so another
/// machine needs this very one, and not what has its name today.
pub(super) fn tag_for(chosen: Option<&str>) -> String {
    format!("{PREFIX}base:{}", short_hash(chosen.unwrap_or(DEFAULT)))
}

impl Engine {
    /// The id of `chosen`, or of the default base, or failing that of one made from the host's mirror.
    pub(super) async fn base(&self, chosen: Option<&str>, progress: &Progress) -> Result<String> {
        let name = chosen.unwrap_or(DEFAULT);
        let bootstrapped = format!("{PREFIX}base:{}", short_hash(BOOTSTRAP.replace('\r', "")));
        let stored = tag_for(chosen);
        let mut names = vec![name, &stored];
        if chosen.is_none() {
            names.push(&bootstrapped);
        }
        let find = async || {
            for name in &names {
                if let Some(id) = self.image_id(name).await? {
                    return Ok(Some(id));
                }
            }
            Ok(None)
        };
        let fetch = async {
            if self.fetch(&stored, progress).await? {
                return Ok(());
            }
            progress(&format!("pulling {name}"));
            let Err(refusal) = self.pull(name).await else { return Ok(()) };
            let unavailable = format!(
                "the base image {name} is not on this machine and cannot be pulled \
                 ({refusal})"
            );
            if chosen.is_some() {
                return Err(Error::unmeasured(unavailable)
                    .remedy(format!("check its name, or {SUPPLY_ONE}")));
            }
            if has_registry_answered(&refusal) {
                return Err(Error::unmeasured(unavailable)
                    .remedy(format!("run `docker login`, try again later, or {SUPPLY_ONE}")));
            }
            progress(&format!(
                "no registry can be reached for {name}, so skilljig is building a base image \
                 from this host's package mirror. That runs debootstrap on this host, as root. \
                 To avoid this, press Ctrl-C, {SUPPLY_ONE}"
            ));
            self.bootstrap(&bootstrapped, progress).await.map_err(|error| {
                Error::new(error.kind(), format!("{unavailable}, and {}", error.cause()))
                    .remedy(SUPPLY_ONE)
            })
        };
        self.once(name, progress, async || find().await, fetch).await
    }

    /// The id of the image `name`, which is pulled if it is not here.
    pub(super) async fn pulled(&self, name: &str, progress: &Progress) -> Result<String> {
        let fetch = async {
            progress(&format!("pulling {name}"));
            self.pull(name).await.map_err(|refusal| {
                Error::unmeasured(format!(
                    "the image {name} is not on this machine and cannot be pulled ({refusal})"
                ))
                .remedy("check its name, or load it with `docker load`")
            })
        };
        self.once(name, progress, async || self.image_id(name).await, fetch).await
    }

    pub(super) async fn pull(&self, name: &str) -> Result<(), String> {
        // Without a tag, Docker would pull every tag.
        let tag = (!crate::util::text::base_name(name).contains(':')).then(|| "latest".to_owned());
        let options =
            CreateImageOptions { from_image: Some(name.to_owned()), tag, ..Default::default() };
        let pulled = self
            .docker
            .create_image(Some(options), None, login_for(name))
            .try_collect::<Vec<_>>()
            .await;
        pulled.map(drop).map_err(|cause| readable_cause(&cause))
    }

    async fn bootstrap(&self, tag: &str, progress: &Progress) -> Result<()> {
        let folder = tempfile::tempdir().writing(&std::env::temp_dir())?;
        let archive = folder.path().join("base.tar");
        let mut shell = Command::new("sh");
        shell
            .arg("-c")
            .arg(format!("exec 2>&1\n{}", BOOTSTRAP.replace('\r', "")))
            .arg("bootstrap")
            .arg(&archive);
        let unstarted =
            |_| Error::unmeasured("bootstrapping a base image needs a Debian or Ubuntu host");
        let mut shell = shell
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .map_err(unstarted)?;
        let mut log = String::new();
        if let Some(stdout) = shell.stdout.take() {
            let mut lines = BufReader::new(stdout).lines();
            while let Ok(Some(line)) = lines.next_line().await {
                // debootstrap has a line for every package; those for whole stages end in dots.
                if line.ends_with("packages...") || line.ends_with("system...") {
                    progress(line.trim_start_matches("I: "));
                }
                log += &(line + "\n");
            }
        }
        if !shell.wait().await.is_ok_and(|status| status.success()) {
            return Err(Error::unmeasured(last_lines(&log, 6)));
        }
        let body = bollard::body_full(std::fs::read(&archive).reading(&archive)?.into());
        let options = CreateImageOptions {
            from_src: Some("-".to_owned()),
            repo: Some(tag.to_owned()),
            ..Default::default()
        };
        let imported =
            self.docker.create_image(Some(options), Some(body), None).try_collect::<Vec<_>>().await;
        imported.map(drop).map_err(|cause| failed("import the base image", &cause))
    }
}

/// Whether the engine passed on one of the registry API's own error codes, as for a rate limit. The
/// user can then still get the image, so nothing needs to run as root on the host.
fn has_registry_answered(refusal: &str) -> bool {
    let refusal = refusal.to_lowercase();
    let codes = ["toomanyrequests", "too many requests", "unauthorized", "denied:"];
    codes.iter().any(|code| refusal.contains(code))
}

/// What `docker login` saved for the registry of `image`, in its config or a credential helper.
pub(super) fn login_for(image: &str) -> Option<DockerCredentials> {
    let host = image.split_once('/').map(|(first, _)| first);
    let host = host
        .filter(|host| (host.contains(['.', ':']) || *host == "localhost") && *host != "docker.io");
    let server = host.unwrap_or(DOCKER_HUB_LOGIN);
    let mut login =
        DockerCredentials { serveraddress: Some(server.to_owned()), ..Default::default() };
    match docker_credential::get_credential(server).ok()? {
        DockerCredential::IdentityToken(token) => login.identitytoken = Some(token),
        DockerCredential::UsernamePassword(name, password) => {
            login.username = Some(name);
            login.password = Some(password);
        }
    }
    Some(login)
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("toomanyrequests: You have reached your pull rate limit.", true)]
    #[case("Head \"https://registry.invalid/v2/\": unauthorized: incorrect password", true)]
    #[case(
        "Get \"https://registry.invalid/v2/\": dial tcp: lookup registry.invalid: no such host",
        false
    )]
    fn a_base_is_bootstrapped_only_where_no_registry_answers(
        #[case] refusal: &str,
        #[case] has_answered: bool,
    ) {
        assert_eq!(has_registry_answered(refusal), has_answered);
    }
}
