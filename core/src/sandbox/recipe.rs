//! What goes into an image, whichever kind of sandbox it is for.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::error::{Error, Result};
use crate::input::bundle::{Bundle, File};
use crate::input::notation::{HashText, tuple};
use crate::project::{InstalledCli, Scaffold};
use crate::util::text::short_hash;

/// The folder of the agent's CLI.
pub const AGENT: &str = "/opt/agent";
/// The programs that the images of the first release did not have.
pub const LATER_TOOLS: [&str; 2] = ["jq", "make"];

/// How an agent's CLI gets into the image.
#[derive(Clone, Debug)]
pub enum Install {
    Wheel(Wheel),
    Npm(String),
    Binary { name: &'static str, file: File, hash: String },
    Commands(Vec<String>),
}

/// A CLI that comes in a wheel. docker/wheel.py installs it.
#[derive(Clone, Debug)]
pub struct Wheel {
    pub requirement: String,
    pub folder: &'static str,
    pub executable: &'static str,
    /// A shell command to run once in that folder, for a CLI that unpacks itself.
    pub first_start: Option<&'static str>,
    /// By the platform, as far as they are known.
    pub sha256: BTreeMap<String, String>,
    /// Whether the nearest later version may be used if this one is gone.
    pub may_move: bool,
}

impl Wheel {
    /// The file in the sandbox that has the [`InstalledCli`].
    pub const RECEIPT: &str = "/opt/agent/skilljig.json";

    /// What decides which files are installed, as docker/wheel.py takes it. The checksums are not a
    /// part of that, so that learning one rebuilds nothing.
    pub fn arguments(&self) -> Vec<String> {
        let mut arguments = vec![&*self.requirement, self.folder, self.executable];
        arguments.extend(self.may_move.then_some("--or-later"));
        arguments.into_iter().map(str::to_owned).collect()
    }

    /// A download is verified before it is unpacked. This covers one that was cached or stored before
    /// its checksum was known.
    pub fn verify(&self, installed: &InstalledCli) -> Result<()> {
        if installed.version != self.requirement {
            return Ok(());
        }
        for (platform, actual) in &installed.sha256 {
            if let Some(expected) = self.sha256.get(platform).filter(|it| *it != actual) {
                return Err(Error::unmeasured(format!(
                    "the installed {} has the SHA-256 {actual}, but {expected} was expected",
                    self.requirement
                ))
                .remedy("check your package index, and then run `skilljig clean --images`"));
            }
        }
        Ok(())
    }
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
            Self::Wheel(Wheel { requirement, .. }) | Self::Npm(requirement) => requirement.clone(),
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
        let version = match &self.install {
            Install::Wheel(wheel) => wheel.arguments().join(" "),
            other => other.version(),
        };
        let parts: &[&dyn HashText] =
            &[&self.base, &version, exact_hash, packages, build, &self.lacks_later_tools];
        short_hash(tuple("", parts) + &self.scaffold.spell_later_settings(Bundle::exact_hash))
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case::the_same("cli==1.0.0", "x86_64", "aa", true)]
    #[case::another_file("cli==1.0.0", "x86_64", "bb", false)]
    #[case::an_unknown_platform("cli==1.0.0", "aarch64", "bb", true)]
    #[case::a_later_version("cli==1.0.1", "x86_64", "bb", true)]
    fn a_cached_wheel_must_have_the_known_checksum(
        #[case] version: &str,
        #[case] platform: &str,
        #[case] digest: &str,
        #[case] is_accepted: bool,
    ) {
        let wheel = Wheel {
            requirement: "cli==1.0.0".into(),
            folder: "",
            executable: "",
            first_start: None,
            sha256: [("x86_64".into(), "aa".into())].into(),
            may_move: true,
        };
        let sha256 = [(platform.into(), digest.into())].into();
        let installed = InstalledCli { version: version.into(), sha256 };
        assert_eq!(wheel.verify(&installed).is_ok(), is_accepted);
    }
}
