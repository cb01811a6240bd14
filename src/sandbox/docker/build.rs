//! Building a trial's image: each `layer` on the one before, and only those that are missing.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, LazyLock};

use bollard::auth::DockerCredentials;
use bollard::errors::Error as DockerError;
use bollard::models::ImageInspect;
use bollard::query_parameters::{BuildImageOptions, RemoveImageOptions};
use futures_util::TryStreamExt;

use super::Engine;
use super::build_log::BuildLog;
use super::engine::PREFIX;
use super::layer::Layer;
use crate::error::{Error, Result};
use crate::input::bundle::Bundle;
use crate::project::Dockerfile;
use crate::run::HOME;
use crate::runtime::Memo;
use crate::runtime::wait_for_lock;
use crate::sandbox::AGENT;
use crate::sandbox::backend::Part;
use crate::sandbox::building::{BUILD_TIME, INDEX_VARIABLES, PROXY_VARIABLES, exports};
use crate::sandbox::{Claim, Image, Install, Progress, Recipe};
use crate::util::text::{indent, is_within, pattern, short_hash};

/// A file would stay in a layer, and any build argument but a proxy's in the image's history. So
/// this one, which nothing here needs, brings docker/build-step.sh the indexes with their passwords.
const UNRECORDED: &str = "FTP_PROXY";

/// An image while its layers are added.
struct Stack<'a> {
    engine: &'a Engine,
    progress: &'a Progress,
    /// Of the topmost layer.
    id: String,
    /// On the topmost layer.
    claim: Option<Claim>,
    /// Of the layers and volumes that can expire.
    own_layers: Vec<String>,
    all_layers: BTreeMap<String, String>,
    /// Whether all layers so far serve every scaffold, and so never expire.
    is_shared: bool,
    volumes: Vec<(Part, Claim)>,
}

impl<'a> Stack<'a> {
    /// The base with tools and the agent, which all scaffolds share.
    async fn with_agent(
        engine: &'a Engine,
        recipe: &Recipe,
        progress: &'a Progress,
    ) -> Result<Self> {
        let id = engine.base(recipe.base.as_deref(), progress).await?;
        let mut stack =
            Self::on(engine, super::base::tag_for(recipe.base.as_deref()), id, progress);
        stack.add_shared(Layer::usual_tools()).await?;
        stack.add_shared(Layer::agent(&recipe.install)).await?;
        if let Install::Wheel(wheel) = &recipe.install {
            if let Some(command) = wheel.first_start {
                stack.add_shared(Layer::first_start(command)).await?;
            }
            stack.add_volume(AGENT).await?;
        }
        Ok(stack)
    }

    /// The user's own image, with the agent on top.
    async fn of_dockerfile(
        engine: &'a Engine,
        recipe: &Recipe,
        dockerfile: &Dockerfile,
        progress: &'a Progress,
    ) -> Result<Self> {
        let tag = engine.tag_for(dockerfile).await;
        let claim = Claim::to_use(&tag).await?;
        let build = engine.build_dockerfile(dockerfile, &tag, progress);
        let id = engine.stored_or_built(&tag, progress, build).await?;
        let config = engine.inspect(&id).await?.config.unwrap_or_default();
        let [workdir, user] = [config.working_dir, config.user].map(Option::unwrap_or_default);
        recipe.scaffold.assumed.confirm(&workdir, &user)?;
        let mut stack = Self::on(engine, tag.clone(), id, progress);
        stack.claim = Some(claim);
        stack.own_layers.push(tag);
        stack.add(Layer::required_tools()).await?;
        // Copying the CLI needs no pip in this image, and no download each time that it changes.
        if let Install::Wheel(wheel) = &recipe.install {
            let source = Self::with_agent(engine, recipe, progress).await?;
            let content = engine.content_hash(&source.id).await?;
            stack.add(Layer::agent_from(&source.id, content, wheel.executable)).await?;
            stack.volumes = source.volumes;
            stack.all_layers.extend(source.all_layers);
        } else {
            stack.add(Layer::agent(&recipe.install)).await?;
        }
        Ok(stack)
    }

    fn on(engine: &'a Engine, tag: String, id: String, progress: &'a Progress) -> Self {
        Self {
            engine,
            progress,
            all_layers: BTreeMap::from([(tag, id.clone())]),
            id,
            claim: None,
            own_layers: Vec::new(),
            is_shared: true,
            volumes: Vec::new(),
        }
    }

    async fn add(&mut self, layer: Layer) -> Result<()> {
        let tag = self.add_shared(layer).await?;
        self.own_layers.push(tag);
        self.is_shared = false;
        Ok(())
    }

    /// Gives its tag.
    async fn add_shared(&mut self, layer: Layer) -> Result<String> {
        let engine = self.engine;
        let tag = layer.tag(&engine.content_hash(&self.id).await?);
        let claim = Claim::to_use(&tag).await?;
        let build = Box::pin(engine.build_layer(&layer, &self.id, &tag, self.progress));
        self.id = engine.stored_or_built(&tag, self.progress, build).await?;
        self.all_layers.insert(tag.clone(), self.id.clone());
        self.claim = Some(claim);
        Ok(tag)
    }

    /// Also keeps the folder `place` in a volume, if the engine needs that.
    async fn add_volume(&mut self, place: &'static str) -> Result<()> {
        let tag = super::volume::tag_for(&self.id, place);
        let claim = Claim::to_use(&tag).await?;
        if let Some(part) = Box::pin(self.engine.volume(&self.id, place, self.progress)).await? {
            self.volumes.push((part, claim));
            if !self.is_shared {
                self.own_layers.push(tag);
            }
        }
        Ok(())
    }
}

/// One request to the engine's builder.
pub(super) struct Build {
    pub options: BuildImageOptions,
    pub context: Bundle,
    /// By their registry.
    pub logins: HashMap<String, DockerCredentials>,
}

impl Engine {
    /// The image for `recipe`, building what is missing of it.
    pub(super) async fn built(&self, recipe: &Recipe, progress: &Progress) -> Result<Image> {
        let scaffold = &recipe.scaffold;
        let mut stack = match &scaffold.dockerfile {
            Some(dockerfile) => {
                Box::pin(Stack::of_dockerfile(self, recipe, dockerfile, progress)).await?
            }
            None => Box::pin(Stack::with_agent(self, recipe, progress)).await?,
        };
        if recipe.lacks_later_tools {
            stack.add(Layer::without_later_tools()).await?;
        }
        for layer in Layer::system_of(scaffold) {
            stack.add(layer).await?;
        }
        let about = self.inspect(&stack.id).await?;
        self.note_emulation(&about, progress);
        refuse_volumes_at(about, scaffold.workspace())?;
        let is_usr_read_only = scaffold.user.is_none()
            && scaffold.dockerfile.is_none()
            && scaffold.install.is_empty()
            && !is_within(scaffold.workspace(), "/usr");
        if is_usr_read_only {
            stack.add_volume("/usr").await?;
        }
        for layer in Layer::workspace_of(scaffold) {
            stack.add(layer).await?;
        }
        // HOME and /tmp are better in memory where the engine needs volumes, since its storage is
        // slow. That would hide what the image has there, which only the user's own commands can add.
        let is_bare = is_usr_read_only
            && scaffold.workdir.is_none()
            && !scaffold.runs_commands()
            && !matches!(recipe.install, Install::Commands(_));
        let (parts, mut claims): (Vec<Part>, Vec<Claim>) = stack.volumes.into_iter().unzip();
        claims.extend(stack.claim);
        Ok(Image {
            id: stack.id,
            scratch: if is_bare && !parts.is_empty() { &[HOME, "/tmp"] } else { &[] },
            parts,
            keeps_change_times: true,
            own_layers: stack.own_layers,
            all_layers: stack.all_layers,
            user: scaffold.user.clone(),
            workspace: scaffold.workspace().to_owned(),
            host_names: scaffold.host_names.clone(),
            _claims: Arc::new(claims),
        })
    }

    /// The id that `find` gives, after `make` if need be. One process makes it; the others wait.
    pub(super) async fn once<F: Future<Output = Result<Option<String>>>>(
        &self,
        name: &str,
        progress: &Progress,
        find: impl Fn() -> F,
        make: impl Future<Output = Result<()>>,
    ) -> Result<String> {
        if let Some(id) = find().await? {
            return Ok(id);
        }
        // Waiting for another task of this process is not worth a message.
        static TURNS: LazyLock<Memo<Arc<tokio::sync::Mutex<()>>>> = LazyLock::new(Memo::default);
        let _turn = TURNS.get(name, async { Arc::default() }).await.lock_owned().await;
        let lock = std::env::temp_dir().join(format!("{PREFIX}{}.lock", short_hash(name)));
        let _held = wait_for_lock(&lock, || {
            progress(&format!("waiting for another process to build {name}"))
        })
        .await?;
        if find().await?.is_none() {
            make.await?;
        }
        find().await?.ok_or_else(|| {
            Error::unmeasured(format!(
                "the image {name} was removed just after it was built or pulled"
            ))
            .remedy("run the command again")
        })
    }

    async fn build_layer(
        &self,
        layer: &Layer,
        parent: &str,
        tag: &str,
        progress: &Progress,
    ) -> Result<()> {
        progress(&format!("building {tag}"));
        let mut options = BuildImageOptions { nocache: true, ..self.build_options(tag) };
        let indexes = exports(&self.for_builds(&INDEX_VARIABLES).collect());
        options.buildargs.get_or_insert_default().insert(UNRECORDED.to_owned(), indexes);
        let build = Build { options, context: layer.context(parent), logins: HashMap::new() };
        let Err(log) = self.run_build(&build, progress).await? else { return Ok(()) };
        if let Some(unfinished) = log.last_step.as_ref().filter(|id| !parent.contains(*id)) {
            let only_it = RemoveImageOptions { noprune: true, ..Default::default() };
            let _ = self.docker.remove_image(unfinished, Some(only_it), None).await;
        }
        let said = indent(&log.last_lines(), 4);
        let message = format!("building the image's {} layer failed:\n{said}", layer.name);
        Err(Error::unmeasured(message.trim_end()).remedy(layer.remedy))
    }

    pub(super) fn build_options(&self, tag: &str) -> BuildImageOptions {
        BuildImageOptions {
            t: Some(tag.to_owned()),
            // Docker keeps these out of the image and its history.
            buildargs: Some(self.for_builds(&PROXY_VARIABLES).collect()),
            rm: true,
            forcerm: true,
            ..Default::default()
        }
    }

    /// The inner `Err` is the log of a build that failed.
    pub(super) async fn run_build(
        &self,
        build: &Build,
        progress: &Progress,
    ) -> Result<Result<(), BuildLog>> {
        // A company's mirror or proxy is often reachable from the host's network only. Docker
        // Desktop's Enhanced Container Isolation refuses that network.
        let refuses_it =
            pattern!(r"(?i)enhanced container isolation|host.{0,12}network|network.{0,24}host\b");
        match self.run_build_on(Some("host"), build, progress).await? {
            Err(log) if refuses_it.is_match(&log.last_lines()) => {
                self.run_build_on(None, build, progress).await
            }
            outcome => Ok(outcome),
        }
    }

    async fn run_build_on(
        &self,
        network: Option<&str>,
        build: &Build,
        progress: &Progress,
    ) -> Result<Result<(), BuildLog>> {
        let options =
            BuildImageOptions { networkmode: network.map(str::to_owned), ..build.options.clone() };
        let context = bollard::body_full(build.context.to_tar()?.into());
        let docker = self.docker.clone().with_timeout(BUILD_TIME);
        let mut events = docker.build_image(options, Some(build.logins.clone()), Some(context));
        let mut log = BuildLog::default();
        let follow = async {
            while let Some(event) = events.try_next().await? {
                log.add_event(event, progress);
            }
            Ok(())
        };
        let ended = tokio::time::timeout(BUILD_TIME, follow).await;
        let ended = ended.unwrap_or(Err(DockerError::RequestTimeoutError));
        Ok(ended.map_err(|cause| log.ended_by(cause)))
    }
}

/// The builder drops what a step writes to a folder that the image calls a volume.
fn refuse_volumes_at(image: ImageInspect, workspace: &str) -> Result<()> {
    for volume in image.config.and_then(|config| config.volumes).unwrap_or_default() {
        let folder = volume.trim_end_matches('/');
        if is_within(folder, workspace) || is_within(workspace, folder) {
            return Err(Error::input(format!(
                "the image has `VOLUME {volume}`, so files in the workspace {workspace} would be \
                 lost"
            ))
            .remedy(
                "move the `VOLUME` line to a later stage of the Dockerfile and set `target`, \
                 or choose another `workdir`",
            ));
        }
    }
    Ok(())
}
