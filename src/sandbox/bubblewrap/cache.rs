//! What stands for an image: the agent's CLI in a folder, and the built scaffold in a tar file.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use futures_util::future::BoxFuture;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use super::isolation::Isolation;
use super::step::{PARENT, Step};
use crate::error::{AtPath, Error, Result};
use crate::input::bundle::File;
use crate::project::{Dependencies, HostEnv, Scaffold, children};
use crate::runtime::wait_for_lock;
use crate::sandbox::building::{
    BUILD_TIME, INDEX_VARIABLES, INSTALL_WHEEL, OTHER_SOURCE, PROXY_VARIABLES, exports,
};
use crate::sandbox::{Claim, Cleanup, Install, Progress, Wheel, readable_cause};
use crate::util::stored::to_json;
use crate::util::text::{decode, indent, last_lines, short_hash};

/// Takes the command for the CLI's first start, and then the arguments of docker/wheel.py.
const FETCH_WHEEL: &str = r#"
python=python3
$python -I -m pip --version >/dev/null 2>&1 || python=/usr/bin/python3
$python -I wheel.py checksums.json made "$@"
cd made && env -i PATH="$PATH" sh -ec "$0""#;

pub(crate) struct Cache {
    pub folder: PathBuf,
    env: HostEnv,
}

impl Cache {
    pub fn of(env: &HostEnv) -> Result<Self> {
        let caches = env
            .get("XDG_CACHE_HOME")
            .map(PathBuf::from)
            .or_else(|| Some(env.home()?.join(".cache")));
        let folder =
            env.get("SKILLJIG_CACHE").map(PathBuf::from).or(caches.map(|it| it.join("skilljig")));
        let folder =
            folder.and_then(|folder| std::path::absolute(folder).ok()).ok_or_else(|| {
                Error::unmeasured("bubblewrap needs a folder for its cache")
                    .remedy("set HOME or SKILLJIG_CACHE")
            })?;
        Ok(Self { folder: folder.join("bubblewrap"), env: env.clone() })
    }

    /// The folder that has the agent's CLI, unless it is one of the host's programs.
    pub(super) async fn agent(
        &self,
        install: &Install,
        progress: &Progress,
    ) -> Result<Option<String>> {
        let made = match install {
            Install::Wheel(wheel) => {
                let name = format!("agent-{}", short_hash(wheel.arguments().join(" ")));
                self.once(&name, progress, async |draft| self.fetch(wheel, draft, progress).await)
                    .await?
            }
            Install::Binary { name: program, file, .. } => {
                let name = format!("agent-{}-{program}", short_hash(install.version()));
                self.once(&name, progress, async |draft| {
                    install_binary(&draft.join("made"), program, file)
                })
                .await?
            }
            Install::Npm(_) | Install::Commands(_) => return Ok(None),
        };
        Ok(Some(made))
    }

    async fn fetch(&self, wheel: &Wheel, draft: &Path, progress: &Progress) -> Result<()> {
        let action = format!("downloading {}", wheel.requirement);
        progress(&action);
        fs::write(draft.join("wheel.py"), INSTALL_WHEEL).writing(draft)?;
        fs::write(draft.join("checksums.json"), to_json(&wheel.sha256)).writing(draft)?;
        let mut shell = Command::new("sh");
        shell.args(["-ec", FETCH_WHEEL, wheel.first_start.unwrap_or("true")]);
        shell.args(wheel.arguments()).current_dir(draft);
        shell.env_clear().envs(&self.env.0).stdout(Stdio::null());
        finish(shell, Vec::new(), &action, OTHER_SOURCE).await
    }

    /// The names of the archives of the workspace and of HOME: after `dependencies`, if there
    /// are any, and last after `build`. They are unpacked in sandboxes only.
    pub(super) async fn scaffold(
        &self,
        scaffold: &Scaffold,
        isolation: &Isolation,
        progress: &Progress,
    ) -> Result<(Vec<String>, Claim)> {
        let mut step = Step {
            name: "scaffold",
            key: "build",
            parent: None,
            files: &scaffold.files,
            files_hash: scaffold.exact_hash.clone(),
            commits: true,
            is_tracked: scaffold.is_tracked,
            commands: &scaffold.build,
            exports: exports(&scaffold.env),
        };
        let mut _claim_on_parent = None;
        if let Some(Dependencies { files, run }) = &scaffold.dependencies {
            let first = Step {
                name: "dependencies",
                key: "dependencies",
                files,
                files_hash: files.exact_hash(),
                commits: false,
                commands: run,
                ..step.clone()
            };
            _claim_on_parent = Some(self.archive(&first, isolation, progress).await?);
            step.parent = Some(first.archive_name());
        }
        let claim = self.archive(&step, isolation, progress).await?;
        Ok((step.parent.iter().cloned().chain([step.archive_name()]).collect(), claim))
    }

    async fn archive(
        &self,
        step: &Step<'_>,
        isolation: &Isolation,
        progress: &Progress,
    ) -> Result<Claim> {
        let name = step.archive_name();
        let claim = Claim::to_use(&name).await?;
        let build = async |draft: &Path| {
            progress(&format!("building {name}"));
            let mut options = vec!["--share-net"];
            for file in ["/etc/resolv.conf", "/etc/hosts"] {
                options.extend(["--ro-bind-try", file, file]);
            }
            let parent = step.parent.as_ref().map(|name| self.path_of(name));
            if let Some(parent) = &parent {
                options.extend(["--ro-bind", parent, PARENT]);
            }
            let mut bwrap = isolation.command(&options, &step.argv());
            bwrap.envs(self.env.chosen(&PROXY_VARIABLES).chain(self.env.chosen(&INDEX_VARIABLES)));
            bwrap.stdout(fs::File::create(draft.join("made")).writing(draft)?);
            let action = format!("building the {}", step.name);
            let remedy = format!("check `{}` in scaffold.toml", step.key);
            finish(bwrap, step.files.to_tar()?, &action, &remedy).await
        };
        self.once(&name, progress, build).await.map(|_| claim)
    }

    /// The caller's [`Claim`] keeps every other process from the entry, and so from its lock.
    pub(super) fn remove(&self, name: &str) {
        let entry = self.folder.join(name);
        let _ = fs::remove_file(entry.with_extension("lock"));
        let _ = fs::remove_file(entry);
    }

    pub(super) fn path_of(&self, name: &str) -> String {
        self.folder.join(name).to_string_lossy().into_owned()
    }

    /// The path of the entry `name`. If it is missing, one process has `make` leave it in a draft
    /// folder, as `made`.
    async fn once(
        &self,
        name: &str,
        progress: &Progress,
        make: impl AsyncFnOnce(&Path) -> Result<()>,
    ) -> Result<String> {
        let entry = self.folder.join(name);
        if !entry.exists() {
            let waiting = || progress(&format!("waiting for another process to build {name}"));
            let _held = wait_for_lock(&entry.with_extension("lock"), waiting).await?;
            if !entry.exists() {
                let draft = tempfile::tempdir_in(&self.folder).writing(&self.folder)?;
                make(draft.path()).await?;
                fs::rename(draft.path().join("made"), &entry).writing(&entry)?;
            }
        }
        Ok(self.path_of(name))
    }
}

impl Cleanup for Cache {
    /// Its sandboxes end with their process, so only what was built is left.
    fn clean<'a>(&'a self, _owner: &'a str, images: bool) -> BoxFuture<'a, Result<Vec<String>>> {
        Box::pin(async move {
            if !images || children(&self.folder).is_empty() {
                return Ok(Vec::new());
            }
            fs::remove_dir_all(&self.folder).writing(&self.folder)?;
            Ok(vec!["removed bubblewrap's cache".to_owned()])
        })
    }
}

fn install_binary(folder: &Path, name: &str, file: &File) -> Result<()> {
    let archive = crate::input::bundle::Bundle::from_iter([(name, file.clone())]).to_tar()?;
    tar::Archive::new(&archive[..]).unpack(folder).writing(folder)
}

async fn finish(mut command: Command, input: Vec<u8>, action: &str, remedy: &str) -> Result<()> {
    let failed = |cause: &str| {
        Error::unmeasured(format!("{action} failed:\n{}", indent(cause, 4).trim_end()))
            .remedy(remedy)
    };
    let child = command.stdin(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true).spawn();
    let mut child = child.map_err(|cause| failed(&readable_cause(&cause)))?;
    let stdin = child.stdin.take();
    let feed = async move {
        if let Some(mut stdin) = stdin {
            // A command that stops reading says why itself.
            let _ = stdin.write_all(&input).await;
        }
    };
    let ended =
        tokio::time::timeout(BUILD_TIME, async { tokio::join!(feed, child.wait_with_output()).1 });
    let output = ended.await.map_err(|_| failed("it took more than an hour"))?;
    let output = output.map_err(|cause| failed(&readable_cause(&cause)))?;
    let log = format!("{}\n{}", decode(&output.stderr).trim_end(), output.status);
    if output.status.success() { Ok(()) } else { Err(failed(&last_lines(&log, 20))) }
}
