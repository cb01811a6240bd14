//! Which kind of sandbox a run gets. There is no way to run without one.

use std::path::Path;

use super::bubblewrap::{Bubblewrap, Cache};
use super::docker::Engine;
use super::{Backend, Cleanup, Progress};
use crate::error::{Error, Result};
use crate::project::{HostEnv, SandboxKind};

pub(crate) async fn choose(
    kind: SandboxKind,
    env: &HostEnv,
    project: &Path,
    progress: &Progress,
) -> Result<Backend> {
    let docker = async { Engine::connect(env).await.map(Backend::of) };
    let bubblewrap = async { Bubblewrap::find(env, project).await.map(Backend::of) };
    match kind {
        SandboxKind::Docker => docker.await,
        SandboxKind::Bubblewrap => bubblewrap.await,
        #[cfg(feature = "kubernetes")]
        SandboxKind::Kubernetes => {
            Box::pin(super::kubernetes::Cluster::connect(env, progress)).await.map(Backend::of)
        }
        #[cfg(not(feature = "kubernetes"))]
        SandboxKind::Kubernetes => {
            Err(Error::input("this build of skilljig does not support Kubernetes")
                .remedy("in Cargo.toml, give skilljig `features = [\"kubernetes\"]`"))
        }
        SandboxKind::Auto => match docker.await {
            Err(no_docker) => {
                let found = bubblewrap.await.map_err(|no_bubblewrap: Error| {
                    Error::unmeasured(format!(
                        "no sandbox is available; skilljig needs either Docker or \
                         bubblewrap:\n\n{no_docker}\n\n{no_bubblewrap}"
                    ))
                })?;
                progress("Docker does not answer, so bubblewrap is used instead");
                Ok(found)
            }
            found => found,
        },
    }
}

/// Cleans up after every kind, whichever the project uses now. Gives a line for each step.
pub(crate) async fn clean_all(env: &HostEnv, project: &Path, images: bool) -> Result<Vec<String>> {
    let owner = project.to_string_lossy();
    let mut lines = Vec::new();
    if let Ok(cache) = Cache::of(env) {
        lines.extend(cache.clean(&owner, images).await?);
    }
    match Engine::connect(env).await {
        Ok(engine) => lines.extend(engine.clean(&owner, images).await?),
        Err(_) => {
            lines.push("Docker does not answer, so no containers or images were removed".to_owned())
        }
    }
    Ok(lines)
}
