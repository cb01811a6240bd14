//! Building a scaffold's own Dockerfile, as `docker build` would.

use bollard::query_parameters::BuildImageOptions;

use super::Engine;
use super::base::login_for;
use super::build::Build;
use super::engine::PREFIX;
use crate::error::{Error, Result};
use crate::input::bundle::Bundle;
use crate::input::notation::list;
use crate::project::Dockerfile;
use crate::sandbox::Progress;
use crate::util::text::{indent, short_hash};

/// The engine reads a Dockerfile only from the context, so one that is not there is added by this
/// name. docker/build-step.sh takes it out of the workspace again.
const ADDED_NAME: &str = ".skilljig.Dockerfile";

impl Engine {
    /// It also changes with the local images that the Dockerfile builds on.
    pub(super) async fn tag_for(&self, dockerfile: &Dockerfile) -> String {
        let mut contents = Vec::new();
        for name in dockerfile.images() {
            // What is no image's name is for the build to refuse.
            contents.extend(self.content_hash(&name).await.ok());
        }
        let inputs = dockerfile.spell_with(Bundle::exact_hash) + &list(contents);
        format!("{PREFIX}dockerfile:{}", short_hash(inputs))
    }

    pub(super) async fn build_dockerfile(
        &self,
        dockerfile: &Dockerfile,
        tag: &str,
        progress: &Progress,
    ) -> Result<()> {
        progress(&format!("building {tag} from {}", dockerfile.name));
        let mut options = self.build_options(tag);
        options.target = dockerfile.target.clone().unwrap_or_default();
        options.buildargs.get_or_insert_default().extend(dockerfile.args.clone());
        // Podman's own builder has BuildKit's syntax, and not its protocol.
        if !self.is_podman() {
            options = with_buildkit(options)?;
        }
        let mut context = dockerfile.context.clone();
        let own_place = dockerfile.place.as_deref().filter(|path| context.get(path).is_some());
        options.dockerfile = own_place.unwrap_or(ADDED_NAME).to_owned();
        context.insert(&options.dockerfile, dockerfile.file.clone());
        let logins = dockerfile.images().into_iter().filter_map(|image| login_for(&image));
        let logins =
            logins.filter_map(|login| Some((login.serveraddress.clone()?, login))).collect();

        let Err(log) = self.run_build(&Build { options, context, logins }, progress).await? else {
            return Ok(());
        };
        let said = indent(&log.last_lines().replace(ADDED_NAME, &dockerfile.name), 4);
        let message = format!("building {} failed:\n{said}", dockerfile.name);
        Err(Error::unmeasured(message.trim_end()).remedy(
            "fix the Dockerfile so that `docker build` succeeds; skilljig leaves .git, cases and \
             skills out of the build context",
        ))
    }
}

#[cfg(feature = "buildkit")]
fn with_buildkit(options: BuildImageOptions) -> Result<BuildImageOptions> {
    let version = bollard::query_parameters::BuilderVersion::BuilderBuildKit;
    Ok(BuildImageOptions { version, session: Some(super::container::unique_name()), ..options })
}

/// The engine's older builder would make another image of some Dockerfiles, so it is not used instead.
#[cfg(not(feature = "buildkit"))]
fn with_buildkit(_: BuildImageOptions) -> Result<BuildImageOptions> {
    Err(Error::input("this build of skilljig cannot build a Dockerfile")
        .remedy(r#"add `features = ["buildkit"]` to skilljig in Cargo.toml"#))
}
