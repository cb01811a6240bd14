//! What goes into an image, whichever kind of sandbox it is for.

use std::sync::Arc;

use crate::input::bundle::{Bundle, File};
use crate::input::notation::{HashText, tuple};
use crate::project::Scaffold;
use crate::util::text::short_hash;

/// The folder of the agent's CLI.
pub const AGENT: &str = "/opt/agent";
/// The programs that the images of the first release did not have.
pub const LATER_TOOLS: [&str; 2] = ["jq", "make"];

/// How an agent's CLI gets into the image.
#[derive(Clone, Debug)]
pub enum Install {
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
pub struct Recipe {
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
