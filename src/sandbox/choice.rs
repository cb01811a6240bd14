//! Which kind of sandbox a run gets. There is no way to run without one.

use std::path::Path;
use std::sync::Arc;

use super::bubblewrap::Bubblewrap;
use super::{Backend, Engine, Progress};
use crate::error::{Error, Result};
use crate::project::{HostEnv, SandboxKind};

pub(crate) async fn choose(
    kind: SandboxKind,
    env: &HostEnv,
    project: &Path,
    progress: &Progress,
) -> Result<Arc<dyn Backend>> {
    let docker = async { Ok(Arc::new(Engine::connect(env).await?) as Arc<dyn Backend>) };
    let bubblewrap =
        async { Ok(Arc::new(Bubblewrap::find(env, project).await?) as Arc<dyn Backend>) };
    match kind {
        SandboxKind::Docker => docker.await,
        SandboxKind::Bubblewrap => bubblewrap.await,
        SandboxKind::Auto => match docker.await {
            Err(no_docker) => {
                let found = bubblewrap.await.map_err(|no_bubblewrap: Error| {
                    Error::unmeasured(format!("there is no sandbox, and either of these would do:\n\n{no_docker}\n\n{no_bubblewrap}"))
                })?;
                progress("Docker does not answer, so the sandbox is bubblewrap");
                Ok(found)
            }
            found => found,
        },
    }
}
