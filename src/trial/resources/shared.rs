//! What the trials of one run share. None of it carries anything from one trial to another.

use std::collections::{BTreeMap, HashSet};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use super::clis::InstalledClis;
use super::expiry::{self, ImageUses};
use crate::error::{AtPath, Result};
use crate::input::bundle::Bundle;
use crate::input::service::Service;
use crate::judge::Judge;
use crate::plan::Plan;
use crate::project::{Options, Project, SandboxKind};
use crate::run::CommandOutput;
use crate::runtime::Memo;
use crate::sandbox::{Backend, Baseline, Connection, Image, Progress, Relay, Sandbox, choose};
use crate::util::text::short_hash;

pub(crate) struct Resources {
    pub project: Project,
    pub judge: Judge,
    pub interrupt: CancellationToken,
    /// With `--accept`, the snapshots that were written. Later trials must agree with them.
    pub accepted: Option<Mutex<HashSet<PathBuf>>>,
    pub progress: Progress,
    pub sandbox: SandboxKind,
    pub clis: InstalledClis,
    backend: Memo<Result<Backend>>,
    images: Memo<Result<Image>>,
    /// One for each image that is being built.
    build_permits: Semaphore,
    service_images: Memo<Result<String>>,
    uses: ImageUses,
    baselines: Memo<Arc<Baseline>>,
    /// What the commands of a plan's checks give before anything is done, by the plan's key.
    pub idle_commands: Memo<BTreeMap<String, CommandOutput>>,
}

impl Resources {
    pub fn new(
        project: Project,
        judge: Judge,
        options: &Options,
        progress: Progress,
        interrupt: CancellationToken,
    ) -> Self {
        Self {
            sandbox: options.sandbox.or(project.config.sandbox).unwrap_or_default(),
            build_permits: Semaphore::new(options.jobs(&project.config)),
            project,
            judge,
            interrupt,
            accepted: options.accept.then(Mutex::default),
            progress,
            clis: InstalledClis::default(),
            backend: Memo::default(),
            images: Memo::default(),
            service_images: Memo::default(),
            uses: ImageUses::default(),
            baselines: Memo::default(),
            idle_commands: Memo::default(),
        }
    }

    pub async fn backend(&self) -> Result<Backend> {
        self.backend
            .get("", choose(self.sandbox, &self.project.env, &self.project.root, &self.progress))
            .await
    }

    /// `Err` if the fault that a trial met would meet all others: no sandbox, or no room in `folder`.
    pub async fn check_health(&self, folder: &Path) -> Result<()> {
        let room =
            tempfile::tempfile_in(folder).and_then(|mut file| file.write_all(&vec![0; 1 << 20]));
        room.writing(folder).map_err(|error| error.remedy("free some disk space"))?;
        let again = Box::pin(choose(
            self.backend().await?.runner.kind(),
            &self.project.env,
            &self.project.root,
            &self.progress,
        ))
        .await;
        again.map(drop).map_err(|error| {
            error.remedy(
                "make the sandbox available again (for Docker, restart the engine), then run the \
                 command again",
            )
        })
    }

    pub async fn image(&self, plan: &Plan) -> Result<Image> {
        let build = async {
            let _permit = self.build_permits.acquire().await;
            self.backend().await?.builder.image(&plan.recipe, &self.progress).await
        };
        self.images.get(&plan.recipe.hash(), build).await
    }

    /// Makes or fetches every image that a trial of `plan` needs.
    pub async fn prepare_images(&self, plan: &Plan) -> Result<()> {
        for (name, service) in plan.case.services() {
            self.service_image(plan, name, service).await?;
        }
        let image = self.image(plan).await?;
        self.uses.note(&self.project, plan, &image, self.backend().await?.runner.kind());
        Ok(())
    }

    pub async fn service_image(
        &self,
        plan: &Plan,
        name: &str,
        service: &Service,
    ) -> Result<String> {
        let dockerfile = plan.task.as_ref().and_then(|task| task.built_services.get(name));
        let key =
            dockerfile.map_or(service.image.text.clone(), |it| it.spell_with(Bundle::exact_hash));
        let fetch = async {
            let _permit = self.build_permits.acquire().await;
            self.backend()
                .await?
                .runner
                .service_image(&service.image, dockerfile, &self.progress)
                .await
        };
        self.service_images.get(&key, fetch).await
    }

    /// Removes the images and caches that have expired. It is called when a run ends.
    pub async fn tidy_up(&self) {
        if self.uses.save(&self.project)
            && let Ok(backend) = self.backend().await
        {
            expiry::remove_expired(&self.project, &backend).await;
        }
        self.project.remove_unshared();
    }

    /// What labels the project's containers.
    pub fn owner(&self) -> String {
        self.project.root.to_string_lossy().into_owned()
    }

    pub async fn sandbox(
        &self,
        plan: &Plan,
        on_connection: impl Fn(Connection) + Send + 'static,
    ) -> Result<Sandbox> {
        let runner = self.backend().await?.runner;
        self.prepare_images(plan).await?;
        let image = self.image(plan).await?;
        tracing::debug!(image = image.id, "starting a sandbox");
        let attachment = runner.create(&image, &self.owner(), &self.interrupt).await?;
        let sandbox = Sandbox::new(attachment, &image, on_connection);
        if let Err(error) = Box::pin(self.clis.look(plan, &sandbox.relay, &self.progress)).await {
            sandbox.close().await;
            return Err(error);
        }
        Ok(sandbox)
    }

    /// `relay` must belong to a sandbox for `plan` that nothing has touched.
    pub async fn baseline(&self, plan: &Plan, relay: &Relay) -> Result<Arc<Baseline>> {
        let image = self.image(plan).await?;
        let read = async {
            let stem =
                self.project.create_state(Project::SCAFFOLD_CACHE)?.join(short_hash(&image.id));
            Baseline::of(relay, &stem).await.map(Arc::new)
        };
        self.baselines.try_get(&image.id, Box::pin(read)).await
    }
}
