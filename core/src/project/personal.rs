//! A project that is itself a `~/.claude` folder. Beside the configuration, such a folder holds
//! the user's credentials and conversations, which no sandbox may get.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{Project, children, relative_path};
use crate::input::bundle::{Bundle, File};
use crate::input::skill::folder_name;
use crate::util::stored::to_json;
use crate::util::text::pattern;

const SETTINGS: &str = "settings.json";

/// What a user writes there, besides documents and scripts at the top.
const CONFIGURATION: [&str; 9] =
    [SETTINGS, "skills", "agents", "commands", "hooks", "rules", "output-styles", "scripts", "bin"];

/// What Claude Code writes there.
const PRIVATE: [&str; 16] = [
    ".credentials.json",
    ".claude.json",
    "history.jsonl",
    "projects",
    "sessions",
    "session-env",
    "shell-snapshots",
    "file-history",
    "paste-cache",
    "todos",
    "plans",
    "debug",
    "backups",
    "ide",
    "statsig",
    "plugins",
];

/// A file or folder of the project, and its place in the agent's HOME.
pub struct HomePart {
    pub from: String,
    pub to: String,
}

impl Project {
    /// What `home: FOLDER` brings. Of a `~/.claude` folder, that is its configuration alone.
    pub fn home_parts(&self, folder: &str) -> Vec<HomePart> {
        let is_root = relative_path(folder).is_ok_and(|path| path.is_empty());
        if !(is_root && self.is_laid_out_as_claude_folder()) {
            return vec![HomePart { from: folder.to_owned(), to: String::new() }];
        }
        let is_configuration = |name: &str| {
            let is_about_repository =
                pattern!(r"(?i)^(readme|licen[cs]e|changelog|contributing)\b");
            CONFIGURATION.contains(&name)
                || (pattern!(r"^[^.].*\.(md|sh|py)$").is_match(name)
                    && !is_about_repository.is_match(name))
        };
        let mut entries = children(&self.root);
        entries.retain(|path| is_configuration(&folder_name(path)) && self.has_a_file(path));
        let names = entries.iter().map(|path| folder_name(path));
        names.map(|name| HomePart { to: format!(".claude/{name}"), from: name }).collect()
    }

    /// Whether `path` is a file, or a folder with an entry, that git does not ignore.
    fn has_a_file(&self, path: &Path) -> bool {
        let entries = if path.is_file() { vec![path.to_owned()] } else { children(path) };
        !self.git_ignores(path) && entries.iter().any(|entry| !self.git_ignores(entry))
    }

    /// As opposed to a HOME, which has the same files one level down.
    fn is_laid_out_as_claude_folder(&self) -> bool {
        let has_configuration = |folder: PathBuf| {
            ["CLAUDE.md", SETTINGS, "skills"].iter().any(|name| folder.join(name).exists())
        };
        let is_home =
            has_configuration(self.root.join(".claude")) || self.root.join(".codex").exists();
        self.is_used_by_claude() || (has_configuration(self.root.clone()) && !is_home)
    }

    /// Names such as `projects` are common, so they are private only where this is beyond doubt.
    fn is_used_by_claude(&self) -> bool {
        // Conversations are kept under their project's path, with `-` for each `/`.
        let has_conversations = || {
            children(&self.root.join("projects")).iter().any(|it| folder_name(it).starts_with('-'))
        };
        self.root.ends_with(".claude")
            || self.root.join(".credentials.json").exists()
            || has_conversations()
    }

    /// The credentials, history and saved conversations that this project may have.
    pub fn private_files(&self) -> Vec<PathBuf> {
        if !self.is_used_by_claude() {
            return Vec::new();
        }
        PRIVATE.iter().map(|name| self.root.join(name)).collect()
    }

    /// Takes the credentials out of the user's own settings, if `files`, read from `path`, has those.
    pub(super) fn remove_credentials(&self, path: &str, files: &mut Bundle) {
        let place = match path {
            "" if self.is_used_by_claude() => SETTINGS,
            SETTINGS if self.is_laid_out_as_claude_folder() => "",
            _ => return,
        };
        if let Some(text) = files.get(place).and_then(File::text).and_then(without_credentials) {
            files.insert(place, File::plain(text));
        }
    }
}

/// Whether a file at `path` would make `is_used_by_claude` true.
pub(super) fn is_sign_of_claude_folder(path: &str) -> bool {
    path == ".credentials.json" || path.starts_with("projects/-")
}

/// `None` if there are none, so that the file stays as it was written.
fn without_credentials(text: &str) -> Option<String> {
    const HELPERS: [&str; 4] =
        ["apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "otelHeadersHelper"];
    let of_account = pattern!(
        r"(?i)^ANTHROPIC_|^CLAUDE_CODE_USE_|(^|_)((api)?key|token|secret|password|credentials?|pat|headers)(_|$)"
    );
    let written: Value = serde_json::from_str(text.trim_start_matches('\u{feff}')).ok()?;
    let mut settings = written.clone();
    settings.as_object_mut()?.retain(|key, _| !HELPERS.contains(&&**key));
    if let Some(env) = settings.get_mut("env").and_then(Value::as_object_mut) {
        env.retain(|name, _| !of_account.is_match(name));
    }
    (settings != written).then(|| to_json(&settings))
}
