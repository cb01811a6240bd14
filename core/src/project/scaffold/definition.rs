//! A scaffold, read and ready to be built.

use std::collections::BTreeMap;

use super::Dockerfile;
use crate::input::bundle::Bundle;
use crate::input::notation::{HashText, fields_in_use, record};
use crate::run::WORKSPACE;

#[derive(Clone, Debug, Default)]
pub struct Scaffold {
    pub files: Bundle,
    /// Of the files, which can be many.
    pub hash: String,
    /// The same with their line ends, for the image.
    pub exact_hash: String,
    /// Whether git tracks all the files where they come from, even those that it would ignore.
    pub is_tracked: bool,
    /// Whether the workspace gets no repository and no commit of ours.
    pub leaves_git_alone: bool,
    /// Names that mean 127.0.0.1 in the sandbox.
    pub host_names: Vec<String>,
    pub base: Option<String>,
    pub dockerfile: Option<Dockerfile>,
    /// `None` for skilljig's own unprivileged user.
    pub user: Option<String>,
    /// `None` for the usual place.
    pub workdir: Option<String>,
    pub env: BTreeMap<String, String>,
    pub packages: Vec<String>,
    pub install: Vec<String>,
    pub dependencies: Option<Dependencies>,
    pub build: Vec<String>,
    pub warnings: Vec<String>,
}

/// Commands that see only some of the files, and so need not run again when others change.
#[derive(Clone, Debug)]
pub struct Dependencies {
    pub files: Bundle,
    pub run: Vec<String>,
}

impl Scaffold {
    pub fn with_files(self, files: Bundle) -> Self {
        Self { hash: files.hash(), exact_hash: files.exact_hash(), files, ..self }
    }

    /// The workspace's absolute path in the sandbox.
    pub fn workspace(&self) -> &str {
        self.workdir.as_deref().unwrap_or(WORKSPACE)
    }

    /// Whether commands of the user's take part in the image, and can have left anything anywhere.
    pub fn runs_commands(&self) -> bool {
        self.dockerfile.is_some()
            || self.dependencies.is_some()
            || !self.install.is_empty()
            || !self.build.is_empty()
    }

    /// The settings that came after the first release, for a hash. Empty if none is used, so that
    /// stored hashes stay as they are. `hash_of` decides whether line ends count.
    pub fn spell_later_settings(&self, hash_of: fn(&Bundle) -> String) -> String {
        let dockerfile = self.dockerfile.as_ref().map(|it| it.spell_with(hash_of));
        let dependencies = self
            .dependencies
            .as_ref()
            .map(|it| record("Dependencies", &[("files", &hash_of(&it.files)), ("run", &it.run)]));
        let fields: &[(&str, &dyn HashText)] = &[
            ("dockerfile", &dockerfile),
            ("user", &self.user),
            ("workdir", &self.workdir),
            ("env", &self.env),
            ("install", &self.install),
            ("dependencies", &dependencies),
            ("leaves_git_alone", &self.leaves_git_alone.then_some(true)),
            ("host_names", &self.host_names),
        ];
        fields_in_use(fields)
    }
}
