//! scaffold.toml: reading it, and applying it to a scaffold's files.

use std::collections::BTreeMap;
use std::path::Path;

use globset::GlobBuilder;
use serde::Deserialize;
use toml::Spanned;

use super::dockerfile::{Dockerfile, Request};
use super::{Dependencies, Scaffold};
use crate::error::{Error, Result, causes};
use crate::input::bundle::Bundle;
use crate::input::source::Source;
use crate::input::syntax::lines;
use crate::project::{Project, relative_path};
use crate::run::WORKSPACE;
use crate::util::text::{is_within, pattern, resolve_path, suggestion};

pub(super) const FILE: &str = "scaffold.toml";
/// The workspace may be neither one of these folders, nor in it, nor above it.
const RESERVED: [&str; 13] = [
    "/bin",
    "/dev",
    "/etc",
    "/home/agent",
    "/lib",
    "/opt/agent",
    "/opt/skilljig",
    "/proc",
    "/skilljig-build",
    "/sys",
    "/usr/bin",
    "/usr/lib",
    "/usr/local/bin",
];
/// It may not be one of these either, but may lie in one.
const SHARED: [&str; 3] = ["/", "/tmp", "/var"];

pub(super) fn can_be_workspace(path: &str) -> bool {
    let overlaps = |folder: &&str| is_within(path, folder) || is_within(folder, path);
    pattern!(r"^/[\w./-]*$").is_match(path)
        && !SHARED.contains(&path)
        && !RESERVED.iter().any(overlaps)
}

/// A scaffold's settings, with the text in which their mistakes are shown.
pub(super) struct Settings {
    keys: Keys,
    source: Source,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
struct Keys {
    base: Option<Spanned<String>>,
    /// A path, or `false` for a Dockerfile that is only one of the project's files.
    dockerfile: Option<Spanned<toml::Value>>,
    context: Option<Spanned<String>>,
    target: Option<Spanned<String>>,
    build_args: Option<Spanned<BTreeMap<String, String>>>,
    user: Option<Spanned<String>>,
    workdir: Option<Spanned<String>>,
    env: BTreeMap<Spanned<String>, String>,
    packages: Vec<String>,
    #[serde(deserialize_with = "lines")]
    install: Vec<String>,
    dependencies: Option<DependencyKeys>,
    #[serde(deserialize_with = "lines")]
    build: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct DependencyKeys {
    files: Vec<Spanned<String>>,
    #[serde(deserialize_with = "lines")]
    run: Vec<String>,
}

/// Whether every file that the settings name must be there. An old commit may lack some.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Age {
    Today,
    Past,
}

impl Settings {
    pub fn read(project: &Project, folder: &Path) -> Result<Self> {
        let path = folder.join(FILE);
        let name = project.shown(&path);
        let source = if path.exists() { Source::read(&path, name)? } else { Source::new(name, "") };
        Ok(Self { keys: source.toml()?, source })
    }

    /// The Dockerfile to build, if there is one.
    pub fn dockerfile(&self) -> Result<Option<Request>> {
        let keys = &self.keys;
        let path = match &keys.dockerfile {
            Some(value) if value.get_ref().as_bool() != Some(false) => value,
            _ => {
                let spans = [&keys.context, &keys.target].map(|key| Some(key.as_ref()?.span()));
                let mut spans = spans.into_iter().flatten();
                let Some(span) = spans.next().or(keys.build_args.as_ref().map(Spanned::span))
                else {
                    return Ok(None);
                };
                let error = Error::input("this key has no effect without `dockerfile`");
                let error = error.remedy("add `dockerfile = \"Dockerfile\"`");
                return Err(self.source.point_at(Some(span), error));
            }
        };
        if let Some(base) = &keys.base {
            return Err(self.refuse(
                base,
                "`base` and `dockerfile` cannot be used together",
                "remove one of them",
            ));
        }
        let Some(text) = path.get_ref().as_str() else {
            return Err(self.refuse(
                path,
                "`dockerfile` must be a path or `false`",
                "write \"Dockerfile\", or false",
            ));
        };
        let folder = text.rsplit_once('/').map_or(".", |(folder, _)| folder);
        Ok(Some(Request {
            path: text.to_owned(),
            context: keys.context.clone().map_or(folder.to_owned(), Spanned::into_inner),
            target: keys.target.clone().map(Spanned::into_inner),
            args: keys.build_args.clone().map(Spanned::into_inner).unwrap_or_default(),
        }))
    }

    /// Shows `error` at the key `dockerfile`.
    pub fn blame_dockerfile(&self, error: Error) -> Error {
        self.source.point_at(self.keys.dockerfile.as_ref().map(Spanned::span), error)
    }

    pub fn apply(
        &self,
        mut files: Bundle,
        dockerfile: Option<Dockerfile>,
        age: Age,
    ) -> Result<Scaffold> {
        files.remove(FILE);
        let keys = &self.keys;
        let scaffold = Scaffold {
            base: keys.base.clone().map(Spanned::into_inner),
            user: self.user()?,
            workdir: self.workdir()?,
            env: self.env()?,
            packages: keys.packages.clone(),
            install: keys.install.clone(),
            dependencies: self.dependencies(&files, age)?,
            build: keys.build.clone(),
            warnings: Vec::from_iter(self.warning(&files, dockerfile.as_ref())),
            dockerfile,
            ..Scaffold::default()
        };
        Ok(scaffold.with_files(files))
    }

    fn user(&self) -> Result<Option<String>> {
        let Some(user) = &self.keys.user else { return Ok(None) };
        if !pattern!(r"^[A-Za-z_][A-Za-z0-9_.-]*$").is_match(user.get_ref()) {
            let remedy = "write \"root\", or the name of one of the image's users";
            return Err(self.refuse(user, "`user` must be a user name", remedy));
        }
        Ok(Some(user.get_ref().clone()).filter(|name| name != "agent"))
    }

    fn workdir(&self) -> Result<Option<String>> {
        let Some(workdir) = &self.keys.workdir else { return Ok(None) };
        let remedy = "use a folder that holds only the workspace, such as \"/app\"";
        if !pattern!(r"^/[\w./-]*$").is_match(workdir.get_ref()) {
            let cause = "`workdir` must be an absolute path of letters, digits, `.`, `-` and `_`";
            return Err(self.refuse(workdir, cause, remedy));
        }
        let path = resolve_path("/", workdir.get_ref());
        if !can_be_workspace(&path) {
            return Err(self.refuse(
                workdir,
                "`workdir` cannot be this folder, because the sandbox itself needs it",
                remedy,
            ));
        }
        Ok(Some(path).filter(|path| path != WORKSPACE))
    }

    fn env(&self) -> Result<BTreeMap<String, String>> {
        let mut env = BTreeMap::new();
        for (name, value) in &self.keys.env {
            if !pattern!(r"^[A-Za-z_][A-Za-z0-9_]*$").is_match(name.get_ref()) {
                let remedy = "use letters, digits and `_`";
                return Err(self.refuse(
                    name,
                    "this is not a valid name for an environment variable",
                    remedy,
                ));
            }
            if name.get_ref() == "PATH"
                && value.replace("${PATH}", "").replace("$PATH", "").contains(['$', '~'])
            {
                let remedy = "write the folder in full; HOME is /home/agent";
                return Err(self.refuse(name, "only $PATH is expanded here", remedy));
            }
            env.insert(name.get_ref().clone(), value.clone());
        }
        Ok(env)
    }

    fn dependencies(&self, all_files: &Bundle, age: Age) -> Result<Option<Dependencies>> {
        let Some(keys) = &self.keys.dependencies else { return Ok(None) };
        let mut files = Bundle::default();
        for pattern in &keys.files {
            let blame = |error| self.source.point_at(Some(pattern.span()), error);
            let path = relative_path(pattern.get_ref()).map_err(blame)?;
            let glob = GlobBuilder::new(&path).literal_separator(true).build();
            let glob = glob.map_err(|cause| {
                let cause = causes::of_glob(&cause);
                blame(Error::input(format!("`{path}` is not a valid glob: {cause}")))
            })?;
            let glob = glob.compile_matcher();
            let is_wanted = |file: &str| glob.is_match(file) || is_within(file, &path);
            let found: Bundle = all_files
                .iter()
                .filter(|(file, _)| is_wanted(file))
                .map(|(file, content)| (file, content.clone()))
                .collect();
            if found.is_empty() && age == Age::Today {
                let cause = format!("the scaffold has no file `{path}`");
                return Err(self.refuse(pattern, &cause, &suggestion(&path, all_files.paths())));
            }
            files.mount("", &found);
        }
        Ok(Some(Dependencies { files, run: keys.run.clone() }))
    }

    fn warning(&self, files: &Bundle, dockerfile: Option<&Dockerfile>) -> Option<String> {
        let name = &self.source.name;
        let keys = &self.keys;
        if let Some(folder) = dockerfile.and_then(Dockerfile::workdir)
            && keys.workdir.is_none()
            && folder != WORKSPACE
        {
            return Some(format!(
                "the Dockerfile's WORKDIR is {folder}, but the agent starts in {WORKSPACE}; \
                 write `workdir = \"{folder}\"` in {name}"
            ));
        }
        if keys.dependencies.is_some() && dockerfile.is_some_and(Dockerfile::copies_everything) {
            return Some(format!(
                "the Dockerfile copies all files, so `dependencies` in {name} runs again after any edit; \
                 install the dependencies in the Dockerfile, before that COPY"
            ));
        }
        let names_its_image = keys.dockerfile.is_some() || keys.base.is_some();
        (!names_its_image && files.get("Dockerfile").is_some()).then(|| {
            format!(
                "the scaffold's Dockerfile is not built; write `dockerfile = \"Dockerfile\"` in \
                 {name}, or `dockerfile = false` if you do not want it built"
            )
        })
    }

    fn refuse<T>(&self, value: &Spanned<T>, cause: &str, remedy: &str) -> Error {
        self.source.point_at(Some(value.span()), Error::input(cause).remedy(remedy))
    }
}
