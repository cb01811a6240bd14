//! Files outside a skill's folder that its text points to.

use indexmap::IndexSet;

use super::injected::InjectedFiles;
use crate::agent::Profile;
use crate::input::skill::SKILL_FILE;
use crate::project::{Project, Scaffold};
use crate::util::text::{path_below, pattern, resolve_path};

#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct DanglingLink {
    /// Where it leads, in the workspace.
    pub place: String,
    pub warning: String,
}

/// Each `../PATH` in a tested skill that the project has and the sandbox would not.
pub(super) fn dangling(
    injected: &InjectedFiles,
    project: &Project,
    agent: &Profile,
    scaffold: &Scaffold,
) -> Vec<DanglingLink> {
    let mut dangling = IndexSet::new();
    for skill in injected.skills.iter().filter(|skill| injected.tests(skill)) {
        let home = format!("{}/{}", agent.skills_folder, skill.name);
        // A plugin's skills keep their place in it.
        if injected.skill_files.get(&format!("{home}/{SKILL_FILE}")).is_none() {
            continue;
        }
        for (path, file) in skill.files.iter().filter(|(path, _)| path.ends_with(".md")) {
            let links =
                pattern!(r"(?:\.\./)+[\w./-]*\w").find_iter(file.text().unwrap_or_default());
            for link in links.map(|link| link.as_str()) {
                let target = skill.folder.join(path).with_file_name("").join(link).canonicalize();
                let Some(target) =
                    target.ok().filter(|it| it.is_file() && it.starts_with(&project.root))
                else {
                    continue;
                };
                let workspace = scaffold.workspace();
                let place = resolve_path(&format!("{workspace}/{home}/{path}/.."), link);
                let Some(place) = path_below(&place, workspace) else { continue };
                let sources = [&injected.skill_files, &injected.instructions, &scaffold.files];
                if sources.iter().any(|files| files.get(place).is_some()) {
                    continue;
                }
                let from = project.shown(&target);
                let remedy = match from.strip_suffix(SKILL_FILE) {
                    Some(folder) => format!("add ./{} to `skills`", folder.trim_end_matches('/')),
                    None => format!("add {{from: {from}, to: {place}}} to `instructions`"),
                };
                let warning = format!(
                    "{} links to {link}, which is not copied into the sandbox; {remedy}",
                    skill.name
                );
                dangling.insert(DanglingLink { place: place.to_owned(), warning });
            }
        }
    }
    dangling.into_iter().collect()
}
