//! What goes into an image, whichever kind of sandbox it is for.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::input::bundle::{Bundle, File};
use crate::input::notation::{HashText, tuple};
use crate::project::Scaffold;
use crate::util::text::{shell_quote, short_hash};

/// Commits the workspace, or not, and runs a scaffold's commands in it.
pub(super) const BUILD_SCAFFOLD: &str = include_str!("../../docker/build-scaffold.sh");
pub(super) const GIT_CONFIG: &str = include_str!("../../docker/gitconfig");
pub(super) const BUILD_TIME: std::time::Duration = std::time::Duration::from_secs(3600);
/// What a build needs from the host to reach packages from behind a proxy.
pub(super) const PROXY_VARIABLES: [&str; 6] =
    ["HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy"];
pub(super) const INDEX_VARIABLES: [&str; 4] =
    ["PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "PIP_TRUSTED_HOST", "NPM_CONFIG_REGISTRY"];

/// The programs that the images of the first release did not have.
pub(crate) const LATER_TOOLS: [&str; 2] = ["jq", "make"];

/// How an agent's CLI gets into the image.
#[derive(Clone, Debug)]
pub(crate) enum Install {
    Wheel {
        requirement: String,
        folder: &'static str,
        executable: &'static str,
        /// A shell command to run once in that folder, for a CLI that unpacks itself.
        first_start: Option<&'static str>,
    },
    Npm(String),
    Binary {
        name: &'static str,
        file: File,
        hash: String,
    },
    Commands(Vec<String>),
}

impl Default for Install {
    fn default() -> Self {
        Self::Commands(Vec::new())
    }
}

impl Install {
    /// What tells this version of the agent from any other.
    pub fn version(&self) -> String {
        match self {
            Self::Wheel { requirement, .. } | Self::Npm(requirement) => requirement.clone(),
            Self::Binary { hash, .. } => format!("binary {hash}"),
            Self::Commands(commands) => format!("commands {}", short_hash(commands.join("\n"))),
        }
    }

    /// The base that it needs when the user names none. Debian's own Node.js is too old.
    pub fn base(&self) -> Option<String> {
        matches!(self, Self::Npm(_)).then(|| "node:22-bookworm-slim".to_owned())
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Recipe {
    pub base: Option<String>,
    pub install: Install,
    pub scaffold: Arc<Scaffold>,
    /// Without [`LATER_TOOLS`], for the replay of a model that found them missing.
    pub lacks_later_tools: bool,
}

impl Recipe {
    pub fn hash(&self) -> String {
        let Scaffold { exact_hash, packages, build, .. } = &*self.scaffold;
        let version = self.install.version();
        let parts: &[&dyn HashText] =
            &[&self.base, &version, exact_hash, packages, build, &self.lacks_later_tools];
        short_hash(tuple("", parts) + &self.scaffold.spell_later_settings(Bundle::exact_hash))
    }
}

/// The folders that a user's PATH names. They go before the sandbox's own.
pub(crate) fn folders_of_path(path: &str) -> impl Iterator<Item = String> {
    path.split(':').filter(|part| !["", "$PATH", "${PATH}"].contains(part)).map(str::to_owned)
}

/// Shell lines that set a scaffold's `env` for a build.
pub(super) fn exports(env: &BTreeMap<String, String>) -> String {
    let mut lines = String::new();
    for (name, value) in env {
        if name == "PATH" {
            let folders: String = folders_of_path(value).map(|folder| folder + ":").collect();
            lines += &format!("export PATH={}\"$PATH\"\n", shell_quote(&folders));
        } else {
            lines += &format!("export {name}={}\n", shell_quote(value));
        }
    }
    lines
}

/// The certificates that the host trusts, as PEM.
pub(crate) fn trust_store() -> String {
    let config = pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF);
    let pem = |der: &[u8]| pem::encode_config(&pem::Pem::new("CERTIFICATE", der), config);
    rustls_native_certs::load_native_certs()
        .certs
        .iter()
        .map(|certificate| pem(certificate))
        .collect()
}
