//! Finding bubblewrap, and starting sandboxes with it.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio_util::sync::CancellationToken;

use super::Cache;
use super::isolation::Isolation;
use crate::error::{Error, Result};
use crate::project::{HostEnv, SandboxKind};
use crate::sandbox::AGENT;
use crate::sandbox::backend::{Attachment, Part};
use crate::sandbox::relay::Duties;
use crate::sandbox::{
    Image, ImageBuilder, Install, Progress, Recipe, Relay, SandboxRunner, readable_cause,
};
use crate::util::text::{decode, last_lines};

/// Prints the first program that trials need and the sandbox lacks.
const PROBE: &str = "for it in /usr/bin/python3 bash find git tar; do command -v $it >/dev/null || exec echo $it; done";
const MISSING_PACKAGES: &str = r#"for it; do
    { dpkg-query -W -f '${db:Status-Status}' -- "$it" | grep -q ^installed || rpm -q --whatprovides -- "$it" || command -v -- "$it"; } >/dev/null 2>&1 || echo "$it"
done"#;
const UNPACK: &str = r#"tar -x -p -f /opt/image.tar -C / && exec "$@""#;

pub(in crate::sandbox) struct Bubblewrap {
    isolation: Isolation,
    cache: Cache,
}

impl Bubblewrap {
    /// `Err` unless a sandbox really starts.
    pub async fn find(env: &HostEnv, project: &Path) -> Result<Self> {
        let mut found = which::which_in_global("bwrap", env.get("PATH")).into_iter().flatten();
        // A relative folder in PATH would let the project choose the program.
        let program = found.find(|program| cfg!(target_os = "linux") && program.is_absolute());
        let program = program.ok_or_else(|| {
            Error::unmeasured("bubblewrap is not installed")
                .remedy("on Linux, install the packages bubblewrap, git, python3 and python3-pip")
        })?;
        let cache = Cache::of(env)?;
        let isolation = Isolation::new(program, env, &cache.folder, project)?;
        let probe = isolation.command(&[], &["sh", "-c", PROBE].map(str::to_owned)).output().await;
        let probe = probe.map_err(cannot_run)?;
        let [missing, complaint] =
            [probe.stdout, probe.stderr].map(|it| last_lines(&decode(&it), 4));
        if !probe.status.success() {
            return Err(Error::unmeasured(format!("bubblewrap cannot create a sandbox: {complaint}")).remedy(
                "allow user namespaces; on Ubuntu, `sysctl kernel.apparmor_restrict_unprivileged_userns=0`",
            ));
        }
        if !missing.is_empty() {
            return Err(Error::unmeasured(format!(
                "bubblewrap uses the host's programs, but {missing} is not installed on the host"
            ))
            .remedy("install it with the system's package manager"));
        }
        Ok(Self { isolation, cache })
    }

    /// A package counts if the host's package manager has installed it, or the sandbox has a program of
    /// its name.
    async fn require_packages(&self, packages: &[String]) -> Result<()> {
        if packages.is_empty() {
            return Ok(());
        }
        // A version is Debian's, and the host has its own.
        let names = packages.iter().map(|it| it.split(['=', '/']).next().unwrap_or(it).to_owned());
        let argv = Vec::from_iter(
            ["sh", "-c", MISSING_PACKAGES, "sh"].map(str::to_owned).into_iter().chain(names),
        );
        let databases =
            ["/var/lib/dpkg", "/var/lib/rpm"].map(|it| ["--ro-bind-try", it, it]).concat();
        let listing = self.isolation.command(&databases, &argv).output().await;
        let listing = listing.map_err(cannot_run)?;
        if !listing.status.success() {
            let complaint = last_lines(&decode(&listing.stderr), 4);
            return Err(Error::unmeasured(format!(
                "cannot check which packages are installed on the host: {complaint}"
            )));
        }
        let missing = Vec::from_iter(decode(&listing.stdout).lines().map(str::to_owned));
        if missing.is_empty() {
            return Ok(());
        }
        Err(Error::input(format!(
            "bubblewrap has only the host's programs, and these `packages` of the scaffold are \
             not installed on the host: {}",
            missing.join(", ")
        ))
        .remedy("install them with the system's package manager, or run this case with Docker"))
    }

    async fn prepare(&self, recipe: &Recipe, progress: &Progress) -> Result<Image> {
        let scaffold = &recipe.scaffold;
        let needs = [
            (matches!(recipe.install, Install::Npm(_)), "an agent from npm"),
            (
                matches!(&recipe.install, Install::Commands(it) if !it.is_empty()),
                "an agent's `install`",
            ),
            (scaffold.dockerfile.is_some(), "a scaffold's `dockerfile`"),
            (!scaffold.install.is_empty(), "a scaffold's `install`"),
            (scaffold.user.is_some(), "a scaffold's `user`"),
            (scaffold.workdir.is_some(), "a scaffold's `workdir`"),
            (recipe.base.is_some(), "a `base` image"),
        ];
        if let Some((_, what)) = needs.iter().find(|(is_needed, _)| *is_needed) {
            return Err(Error::input(format!("bubblewrap has only the host's programs, so it cannot provide {what}"))
                .remedy("run this case with Docker, or install what it needs on the host and remove that setting"));
        }
        self.require_packages(&scaffold.packages).await?;
        let agent = self.cache.agent(&recipe.install, progress).await?;
        let (own_layers, claim) = self.cache.scaffold(scaffold, &self.isolation, progress).await?;
        let archive = self.cache.path_of(&own_layers[own_layers.len() - 1]);
        // A rebuild has the same path, and may have other files.
        let id = format!(
            "{archive} {:?}",
            std::fs::metadata(&archive).and_then(|it| it.modified()).ok()
        );
        let agent = agent.map(|source| Part { source, place: AGENT });
        let parts =
            agent.into_iter().chain([Part { source: archive, place: "/opt/image.tar" }]).collect();
        Ok(Image {
            host_names: Vec::new(),
            id,
            parts,
            scratch: &[],
            keeps_change_times: false,
            own_layers,
            all_layers: Default::default(),
            user: None,
            workspace: scaffold.workspace().to_owned(),
            _claims: Arc::new(vec![claim]),
        })
    }

    fn start(&self, image: &Image) -> Result<Attachment> {
        let mounts =
            Vec::from_iter(image.parts.iter().flat_map(|it| ["--ro-bind", &it.source, it.place]));
        let argv = [
            ["sh", "-c", UNPACK, "sh"].map(str::to_owned).to_vec(),
            Relay::command(Duties::Limits),
        ]
        .concat();
        let mut child = self.isolation.command(&mounts, &argv).spawn().map_err(cannot_run)?;
        let ((stdin, stdout), stderr) = (child.stdin.take().zip(child.stdout.take()))
            .zip(child.stderr.take())
            .ok_or_else(|| Error::unmeasured("cannot connect to the input and output of bwrap"))?;
        // The relay ends with its input, and the kernel then ends the rest. Failing that, the drop kills it.
        let removal =
            async move { _ = tokio::time::timeout(Duration::from_secs(10), child.wait()).await };
        Ok(Attachment {
            stdin: Box::pin(stdin),
            stdout: Box::pin(stdout),
            stderr: Box::pin(stderr),
            removal: Box::pin(removal),
            is_remote: false,
        })
    }
}

impl ImageBuilder for Bubblewrap {
    fn image<'a>(
        &'a self,
        recipe: &'a Recipe,
        progress: &'a Progress,
    ) -> BoxFuture<'a, Result<Image>> {
        Box::pin(self.prepare(recipe, progress))
    }

    fn remove<'a>(&'a self, layer: &'a str) -> BoxFuture<'a, ()> {
        Box::pin(async move { self.cache.remove(layer) })
    }
}

impl SandboxRunner for Bubblewrap {
    fn kind(&self) -> SandboxKind {
        SandboxKind::Bubblewrap
    }

    fn describe(&self) -> String {
        format!("bubblewrap at {}", self.isolation.program.display())
    }

    fn create<'a>(
        &'a self,
        image: &'a Image,
        _owner: &'a str,
        _: &'a CancellationToken,
    ) -> BoxFuture<'a, Result<Attachment>> {
        Box::pin(async move { self.start(image) })
    }

    fn no_services(&self) -> Error {
        Error::input("bubblewrap starts no containers, so it cannot provide `services`").remedy(
            "run this case with Docker, or start the server yourself and name it in `forward`",
        )
    }
}

fn cannot_run(cause: std::io::Error) -> Error {
    Error::unmeasured(format!("cannot run bwrap: {}", readable_cause(&cause)))
}
