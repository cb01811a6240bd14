//! Building a trial's image: base, tools, agent, packages and scaffold, each on the one before.
//!
//! A layer's tag is a hash of its inputs and its parent, so an unchanged layer is never rebuilt.

use std::collections::HashMap;

use bollard::errors::Error as DockerError;
use bollard::query_parameters::{BuildImageOptions, RemoveImageOptions};
use futures_util::TryStreamExt;

use super::Engine;
use super::build_log::BuildLog;
use super::engine::PREFIX;
use crate::error::{Error, Result};
use crate::input::bundle::{Bundle, File};
use crate::project::Scaffold;
use crate::run::HOME;
use crate::sandbox::backend::AGENT;
use crate::sandbox::recipe::{
    BUILD_SCAFFOLD, BUILD_TIME, GIT_CONFIG, INDEX_VARIABLES, PROXY_VARIABLES,
};
use crate::sandbox::{Image, Install, LATER_TOOLS, Progress, Recipe, trust_store};
use crate::util::stored::wait_for_lock;
use crate::util::text::{indent, pattern, shell_quote, short_hash};

const BUILD_STEP: &str = include_str!("../../../docker/build-step.sh");

impl Install {
    fn layer(&self) -> ImageLayer {
        let layer = |step: &str, args: &[&str]| {
            ImageLayer::new("agent", step, args, "check [agents] in skilljig.toml")
        };
        match self {
            Self::Wheel { requirement, folder, executable } => {
                layer("wheel", &[requirement, folder, executable])
            }
            Self::Npm(package) => layer("npm_package", &[package]),
            Self::Commands(commands) => {
                layer("commands", &commands.iter().map(String::as_str).collect::<Vec<_>>())
            }
            Self::Binary { name, file, hash } => ImageLayer {
                files: Bundle::from_iter([(*name, file.clone())]),
                hash: hash.clone(),
                ..layer("binary", &[name])
            },
        }
    }
}

impl Recipe {
    fn layers(&self) -> Vec<ImageLayer> {
        let Scaffold { files, exact_hash, packages, build, .. } = &*self.scaffold;
        let tools = ImageLayer::new(
            "tools",
            "tools",
            &[GIT_CONFIG.replace('\r', "")],
            "check `base`, and that its package mirror can be reached",
        );
        let packages =
            ImageLayer::new("packages", "packages", packages, "check `packages` in scaffold.toml");
        let script = [BUILD_SCAFFOLD.replace('\r', "")];
        let scaffold = ImageLayer::new(
            "scaffold",
            "scaffold",
            &[&script, &build[..]].concat(),
            "check `build` in scaffold.toml",
        );
        let scaffold = ImageLayer { files: files.clone(), hash: exact_hash.clone(), ..scaffold };
        let packages = if self.scaffold.packages.is_empty() { None } else { Some(packages) };
        let mut layers = vec![tools, self.install.layer()];
        if self.lacks_later_tools {
            let removal = format!("apt-get -qq remove -y {} >/dev/null", LATER_TOOLS.join(" "));
            layers.push(ImageLayer::new(
                "packages",
                "commands",
                &[removal],
                "record the case again",
            ));
        }
        layers.into_iter().chain(packages).chain([scaffold]).collect()
    }
}

/// One call of docker/build-step.sh.
struct ImageLayer {
    name: &'static str,
    argv: Vec<String>,
    files: Bundle,
    /// Of `files`.
    hash: String,
    remedy: &'static str,
}

impl ImageLayer {
    fn new(name: &'static str, step: &str, args: &[impl AsRef<str>], remedy: &'static str) -> Self {
        let argv = ["sh", "/skilljig-build/build-step.sh", step]
            .into_iter()
            .chain(args.iter().map(AsRef::as_ref));
        Self {
            name,
            argv: argv.map(str::to_owned).collect(),
            files: Bundle::default(),
            hash: String::new(),
            remedy,
        }
    }

    fn tag(&self, parent: &str) -> String {
        let inputs = (parent, BUILD_STEP.replace('\r', ""), &self.argv, &self.hash);
        format!("{PREFIX}{}:{}", self.name, short_hash(format!("{inputs:?}")))
    }
}

impl Engine {
    /// The image for `recipe`, building what is missing of it.
    pub(super) async fn built(&self, recipe: &Recipe, progress: &Progress) -> Result<Image> {
        let mut id = self.base(recipe.base.as_deref(), progress).await?;
        let mut parts = Vec::new();
        for layer in recipe.layers() {
            if layer.name == "scaffold" {
                parts.extend(Box::pin(self.volume(&id, "/usr", progress)).await?);
            }
            let tag = layer.tag(&id);
            let build = self.build(&layer, &id, &tag, progress);
            id = self.once(&tag, progress, async || self.image_id(&tag).await, build).await?;
            if layer.name == "agent" && matches!(recipe.install, Install::Wheel { .. }) {
                parts.extend(Box::pin(self.volume(&id, AGENT, progress)).await?);
            }
        }
        // Volumes mean slow storage. Only commands of the user's can have put something in these.
        let is_bare =
            recipe.scaffold.build.is_empty() && !matches!(recipe.install, Install::Commands(_));
        let scratch = if is_bare && !parts.is_empty() { &[HOME, "/tmp"][..] } else { &[] };
        Ok(Image { id, parts, scratch, keeps_change_times: true })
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
        let lock = std::env::temp_dir().join(format!("{PREFIX}{}.lock", short_hash(name)));
        let _held =
            wait_for_lock(&lock, || progress(&format!("waiting until {name} is made"))).await?;
        if find().await?.is_none() {
            make.await?;
        }
        find().await?.ok_or_else(|| {
            Error::unmeasured(format!("the image {name} is gone again")).remedy("run again")
        })
    }

    async fn build(
        &self,
        layer: &ImageLayer,
        parent: &str,
        tag: &str,
        progress: &Progress,
    ) -> Result<()> {
        progress(&format!("building {tag}"));
        // A company's mirror or proxy is often reachable from the host's network only. Docker
        // Desktop's Enhanced Container Isolation refuses that network.
        let refuses_it =
            pattern!(r"(?i)enhanced container isolation|host.{0,12}network|network.{0,24}host\b");
        match self.build_on(Some("host"), layer, parent, tag, progress).await {
            Err(error) if refuses_it.is_match(error.cause()) => {
                self.build_on(None, layer, parent, tag, progress).await
            }
            outcome => outcome,
        }
    }

    async fn build_on(
        &self,
        network: Option<&str>,
        layer: &ImageLayer,
        parent: &str,
        tag: &str,
        progress: &Progress,
    ) -> Result<()> {
        let options = BuildImageOptions {
            t: Some(tag.to_owned()),
            networkmode: network.map(str::to_owned),
            // Docker keeps these out of the image and its history.
            buildargs: Some(self.env.chosen(&PROXY_VARIABLES).collect()),
            nocache: true,
            rm: true,
            forcerm: true,
            ..Default::default()
        };
        let context = bollard::body_full(self.context(layer, parent).to_tar()?.into());
        let docker = self.docker.clone().with_timeout(BUILD_TIME);
        let mut events = docker.build_image(options, Some(HashMap::new()), Some(context));
        let mut log = BuildLog::default();
        let follow = async {
            while let Some(event) = events.try_next().await? {
                log.add(&event.stream.unwrap_or_default(), progress);
            }
            Ok(())
        };
        let ended = tokio::time::timeout(BUILD_TIME, follow).await;
        let Err(cause) = ended.unwrap_or(Err(DockerError::RequestTimeoutError)) else {
            return Ok(());
        };
        if let Some(unfinished) = log.last_step.as_ref().filter(|id| !parent.contains(*id)) {
            let only_it = RemoveImageOptions { noprune: true, ..Default::default() };
            let _ = self.docker.remove_image(unfinished, Some(only_it), None).await;
        }
        let said = indent(&log.ending_with(cause), 4);
        let message = format!("building the image's {} layer failed:\n{said}", layer.name);
        Err(Error::unmeasured(message.trim_end()).remedy(layer.remedy))
    }

    fn context(&self, layer: &ImageLayer, parent: &str) -> Bundle {
        let run = serde_json::Value::from(layer.argv.clone());
        // `USER root` costs a second, and only a user's own base can need it.
        let user = if layer.name == "tools" { "USER root\n" } else { "" };
        let dockerfile = format!("FROM {parent}\n{user}COPY . /skilljig-build\nRUN {run}\n");
        let export =
            |(name, value): (String, String)| format!("export {name}={}\n", shell_quote(&value));
        let mut context = Bundle::from_iter([
            ("Dockerfile", File::plain(dockerfile)),
            ("build-step.sh", File::plain(BUILD_STEP.replace('\r', ""))),
            (
                "host.env",
                File::plain(self.env.chosen(&INDEX_VARIABLES).map(export).collect::<String>()),
            ),
            ("host-ca.pem", File::plain(trust_store())),
        ]);
        context.mount("files", &layer.files);
        context
    }
}
