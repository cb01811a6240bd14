//! A scaffold that is nothing but an image, for a task that brings its own.

use std::path::{Path, PathBuf};

use super::dockerfile::Request;
use super::settings::can_be_workspace;
use super::{Dockerfile, Scaffold};
use crate::error::{Error, Result};
use crate::input::bundle::{Bundle, File};
use crate::project::Project;
use crate::run::WORKSPACE;
use crate::util::text::resolve_path;

#[derive(Debug)]
pub struct ImageSource {
    /// The folder of its Dockerfile, which is also that one's context.
    pub folder: PathBuf,
    /// The name of an image, to use in place of that Dockerfile.
    pub prebuilt: Option<String>,
    pub user: String,
    pub workdir: Option<String>,
    pub assumed: AssumedSettings,
    /// Folders in which the user must be able to write.
    pub open_folders: Vec<&'static str>,
    /// Names that mean 127.0.0.1 in the sandbox.
    pub host_names: Vec<String>,
}

/// What a task leaves to its image, as far as the task's own files tell. A plan is made before there is
/// an image to ask, so the build compares them.
#[derive(Clone, Debug, Default)]
pub struct AssumedSettings {
    pub workdir: Option<String>,
    pub user: Option<String>,
}

impl AssumedSettings {
    /// Takes the image's own WORKDIR and USER, which are empty if it has none.
    pub fn confirm(&self, workdir: &str, user: &str) -> Result<()> {
        let workdir = resolve_path("/", workdir);
        if self.workdir.as_ref().is_some_and(|it| resolve_path("/", it) != workdir) {
            return Err(Error::input(format!(
                "the task's image has the working directory {workdir}, but the task's files do not say so"
            ))
            .remedy(format!("add `workdir = \"{workdir}\"` to the task's [environment]")));
        }
        let user = user_name(user);
        if self.user.as_ref().is_some_and(|it| user_name(it) != user) {
            return Err(Error::input(format!(
                "the task's image runs as {user}, but the task's files do not say so"
            ))
            .remedy("add `user`, with that user's name, to the task's [agent] and [verifier]"));
        }
        Ok(())
    }
}

fn user_name(user_and_group: &str) -> &str {
    match user_and_group.split(':').next().unwrap_or_default() {
        "" | "0" => "root",
        name => name,
    }
}

impl Project {
    pub fn scaffold_of_image(&self, source: &ImageSource) -> Result<Scaffold> {
        let dockerfile = match &source.prebuilt {
            Some(image) => {
                let file = File::plain(format!("FROM {image}\n"));
                request("Dockerfile").with(
                    image.clone(),
                    None,
                    file,
                    Bundle::default(),
                    PathBuf::new(),
                )
            }
            None => self.dockerfile_in(&source.folder, "Dockerfile")?,
        };
        let workdir = source.workdir.clone().filter(|folder| can_be_workspace(folder));
        let warning = source.workdir.as_ref().filter(|_| workdir.is_none()).map(|folder| {
            format!(
                "{} has the working directory {folder}, which cannot be a workspace; \
                 the agent starts in {WORKSPACE} instead",
                dockerfile.name
            )
        });
        let scaffold = Scaffold {
            dockerfile: Some(dockerfile),
            user: Some(source.user.clone()).filter(|name| name != "agent"),
            workdir: workdir.filter(|folder| folder != WORKSPACE),
            install: vec![format!("install -d -m 777 {}", source.open_folders.join(" "))],
            leaves_git_alone: true,
            assumed: source.assumed.clone(),
            host_names: source.host_names.clone(),
            warnings: Vec::from_iter(warning),
            ..Scaffold::default()
        };
        Ok(scaffold.with_files(Bundle::default()))
    }

    /// The Dockerfile at `path` from the folder `context`.
    pub fn dockerfile_in(&self, context: &Path, path: &str) -> Result<Dockerfile> {
        self.dockerfile_on_disk(context, request(path), &[])
    }
}

fn request(path: &str) -> Request {
    Request {
        path: path.to_owned(),
        context: ".".to_owned(),
        target: None,
        args: Default::default(),
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case::bare("", "", None)]
    #[case::spelled_out("/", "0:0", None)]
    #[case::its_own_folder("/app/", "", Some("workdir = \"/app\""))]
    #[case::its_own_user("", "node:node", Some("runs as node"))]
    fn an_image_must_be_as_its_task_was_planned(
        #[case] workdir: &str,
        #[case] user: &str,
        #[case] refusal: Option<&str>,
    ) {
        let assumed = AssumedSettings { workdir: Some("/".into()), user: Some("root".into()) };
        let error = assumed.confirm(workdir, user).err().map(|it| it.to_string());
        assert_eq!(error.is_some(), refusal.is_some());
        assert!(error.unwrap_or_default().contains(refusal.unwrap_or_default()));
        assert!(AssumedSettings::default().confirm(workdir, user).is_ok());
    }
}
