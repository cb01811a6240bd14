//! Installing the skill that teaches a coding agent to write cases.

use std::path::PathBuf;

use crate::error::{Error, Result};
use crate::input::skill::SKILL_FILE;
use crate::project::Project;
use crate::util::stored::write_atomically;

const NAME: &str = "skilljig";
const FILES: [(&str, &str); 2] = [
    (SKILL_FILE, include_str!("../../skills/skilljig/SKILL.md")),
    ("reference.md", include_str!("../../skills/skilljig/reference.md")),
];

/// What git ignores needs no pin and reaches no sandbox, so an update makes no recording stale.
/// The file also shows that the folder is ours to overwrite.
const GITIGNORE: &str =
    "# `skilljig init --skill` writes this folder, and overwrites any edits.\n*\n";

/// Puts the skill where the project's agent looks for skills, and gives that folder.
pub(super) fn install(project: &Project) -> Result<PathBuf> {
    let agent_name = crate::agent::default_in(project);
    let agent = crate::agent::named(agent_name, project)?;
    let folder = project.root.join(&agent.profile().skills_folder).join(NAME);
    let gitignore = folder.join(".gitignore");
    let is_ours = std::fs::read_to_string(&gitignore).is_ok_and(|it| it.contains("init --skill"));
    if folder.exists() && !is_ours {
        let shown = project.shown(&folder);
        let error = Error::input(format!("{shown} exists, and skilljig did not write it"));
        return Err(error.remedy("move that folder away, and run `skilljig init --skill` again"));
    }
    for (name, text) in [(".gitignore", GITIGNORE)].into_iter().chain(FILES) {
        let path = folder.join(name);
        project.confine(&path)?;
        write_atomically(&path, text.as_bytes())?;
    }
    Ok(folder)
}
