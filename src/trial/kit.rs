//! The files that a trial adds to its image.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;

use super::shelf::Shelf;
use crate::agent::{INSTRUCTION_FILES, McpCommand, Profile, validate_settings};
use crate::bundle::{Bundle, File, Limit, Links};
use crate::case::{Case, Instruction, McpServer};
use crate::error::{Error, Result};
use crate::pin::Subject;
use crate::project::{Scaffold, relative_path};
use crate::run::WORKSPACE;
use crate::skill::{SKILL_FILE, Skill};
use crate::source::{Mistake, Word};
use crate::stored::to_json;
use crate::text::{base_name, is_within, join_path, pattern, shell_quote};

/// The sandbox's folder for what belongs neither in the workspace nor in HOME.
pub(super) const OWN: &str = "/opt/skilljig";
pub(super) const MCP_HELPER: &str = include_str!("../../docker/mcp.py");

#[derive(Clone, Debug, Default)]
pub(crate) struct Kit {
    pub skills: Vec<Skill>,
    pub subjects: Vec<Subject>,
    /// Workspace files that git is told to ignore.
    pub skill_files: Bundle,
    /// Workspace files that are committed, like `extra_files`.
    pub instructions: Bundle,
    pub extra_files: Bundle,
    pub home: Bundle,
    /// Below [`OWN`].
    pub own: Bundle,
    pub graders: Bundle,
    /// Instruction files whose text must reach the model, or the trial measured nothing.
    pub must_be_sent: Vec<String>,
    /// The place of each instruction file that this agent knows by another name.
    pub renamed: BTreeMap<String, String>,
    pub mcp: BTreeMap<String, McpCommand>,
    /// The servers of a `.mcp.json`, which the agent finds by itself.
    pub project_mcp: BTreeMap<String, McpCommand>,
    pub plugins: Vec<String>,
    pub warnings: Vec<String>,
}

impl Kit {
    /// `cwd` is relative to the workspace.
    pub(super) fn pack(
        shelf: &mut Shelf,
        case: &Case,
        agent: &Profile,
        scaffold: &Scaffold,
        cwd: &str,
    ) -> Result<Self, Mistake> {
        let mut kit = Self::default();
        let blame = |word: &Word, added: Result<()>| added.map_err(|error| word.blame(error));
        for name in &case.skills {
            let keeps_its_place = case.scaffold.as_deref() == Some(".");
            blame(name, kit.add_skill(shelf, name, agent, keeps_its_place))?;
        }
        for Instruction { from, to } in
            case.instructions.iter().map(|instruction| instruction.long())
        {
            let place = relative_path(&to).map_err(|error| to.blame(error))?;
            blame(
                &from,
                kit.pinned(shelf, &from).map(|files| kit.instructions.mount(&place, &files)),
            )?;
        }
        kit.warnings.extend(unlisted_imports(&kit.instructions, &shelf.project.root));
        kit.rename_instructions(agent, scaffold, cwd);
        for folder in &case.plugins {
            blame(folder, kit.add_plugin(shelf, folder))?;
        }
        if let Some(home) = &case.home {
            kit.home = kit.pinned(shelf, home).map_err(|error| home.blame(error))?;
            if kit.home.get("").is_some() {
                return Err(home.blame(
                    Error::input("`home` must be a folder")
                        .remedy("name the folder that holds .claude"),
                ));
            }
        }
        for (path, content) in &case.files {
            let place = relative_path(path).map_err(|error| content.blame(error))?;
            let is_script = content.starts_with("#!");
            kit.extra_files.insert(
                place,
                if is_script { File::executable } else { File::plain }(content.text.clone()),
            );
        }
        for (path, place) in &case.import.attachments {
            let skill = path
                .ancestors()
                .find(|folder| folder.join(SKILL_FILE).exists())
                .unwrap_or(&shelf.project.root);
            crate::bundle::refuse_escape(
                path,
                &[shelf.project.root.clone(), crate::bundle::canonical(skill)?],
            )?;
            kit.extra_files.mount(
                place,
                &Bundle::read(path, Links::FollowWithin(&shelf.project.root), Limit::KIT, |_| {
                    false
                })?,
            );
        }
        for path in &case.grader_files {
            blame(
                path,
                shelf.graders(path).and_then(|files| {
                    relative_path(path).map(|place| kit.graders.mount(&place, &files))
                }),
            )?;
        }
        kit.add_stand_ins(case)?;
        let mut workspace = [&scaffold.files, &kit.instructions, &kit.extra_files];
        workspace.reverse();
        let servers = workspace.iter().find_map(|files| files.get(".mcp.json"));
        kit.project_mcp = servers.map(stdio_servers).unwrap_or_default();
        [&kit.instructions, &kit.extra_files, &kit.home]
            .into_iter()
            .try_for_each(validate_settings)?;
        // Deeper in a repository, such files are somebody's fixtures.
        let at_root = scaffold
            .files
            .iter()
            .filter(|(path, _)| path.starts_with('.') && kit.instructions.get(path).is_none());
        validate_settings(&at_root.map(|(path, file)| (path, file.clone())).collect())?;
        Ok(kit)
    }

    fn pinned(&mut self, shelf: &mut Shelf, path: &str) -> Result<Bundle> {
        let files = shelf.instructions(path)?;
        self.subjects.push(Subject::instructions(&relative_path(path)?, &files));
        Ok(files)
    }

    fn add_skill(
        &mut self,
        shelf: &mut Shelf,
        name: &str,
        agent: &Profile,
        keeps_its_place: bool,
    ) -> Result<()> {
        let skill = shelf.skill(name)?;
        if self.skills.iter().any(|other| other.name == skill.name) {
            return Err(Error::input(format!("two skills are called `{}`", skill.name))
                .remedy("list each skill once"));
        }
        self.skill_files.mount(&join_path(&agent.skills_folder, &skill.name), &skill.files);
        if keeps_its_place
            && skill.folder.starts_with(&shelf.project.root)
            && skill.folder != shelf.project.root
        {
            self.skill_files.mount(&shelf.project.shown(&skill.folder), &skill.files);
        }
        self.subjects.push(Subject::skill(shelf.project, &skill.folder, &skill.files));
        self.skills.push(skill);
        Ok(())
    }

    fn add_plugin(&mut self, shelf: &mut Shelf, folder: &str) -> Result<()> {
        let files = self.pinned(shelf, folder)?;
        validate_settings(&files)?;
        if files.get(".claude-plugin/plugin.json").is_none() {
            return Err(Error::input(format!("`{folder}` is not a plugin"))
                .remedy("add .claude-plugin/plugin.json with its `name`"));
        }
        for skill in
            files.paths().filter_map(|path| pattern!(r"^(skills/[^/]+)/SKILL\.md$").captures(path))
        {
            let skill = shelf.skill(&format!("./{folder}/{}", &skill[1]))?;
            self.subjects.push(Subject::skill(shelf.project, &skill.folder, &skill.files));
            self.skills.push(skill);
        }
        let place = format!("plugins/{}", self.plugins.len() + 1);
        self.own.mount(&place, &files);
        self.plugins.push(format!("{OWN}/{place}"));
        Ok(())
    }

    /// Gives CLAUDE.md and its like the name that this agent looks for, unless that one is taken.
    fn rename_instructions(&mut self, agent: &Profile, scaffold: &Scaffold, cwd: &str) {
        let given = self.instructions.clone();
        for (folder, path, file) in instruction_files(&given) {
            let mut place = join_path(folder, &agent.instructions_file);
            if place != path && given.get(&place).is_some() {
                continue;
            }
            if scaffold.files.get(&place).is_none() && self.instructions.get(&place).is_none() {
                self.instructions.remove(path);
                self.instructions.insert(&place, file.clone());
                self.renamed.insert(path.to_owned(), place.clone());
            } else {
                place = path.to_owned();
            }
            if folder.is_empty() || is_within(cwd, folder) {
                self.must_be_sent.push(place);
            } else if !folder.starts_with('.') {
                self.warnings.push(format!("the agent reads {path} only if it works in {folder}; for the root, write {{from: {path}, to: CLAUDE.md}}"));
            }
        }
    }

    fn add_stand_ins(&mut self, case: &Case) -> Result<()> {
        let names = case.stubs.keys().chain(case.mcp.keys());
        if let Some(name) = names.into_iter().find(|name| !pattern!(r"^\w[\w.+-]*$").is_match(name))
        {
            return Err(Error::input(format!("`{name}` is not a name for a program or a server"))
                .remedy("use letters, digits, `-` and `_`"));
        }
        for (program, stub) in &case.stubs {
            let script =
                format!("#!/bin/sh\nprintf %s {}\nexit {}\n", shell_quote(&stub.stdout), stub.exit);
            self.own.insert(format!("stubs/{program}"), File::executable(script));
        }
        for (name, McpServer { command, args, env, tools }) in &case.mcp {
            let (command, args) = match (command, tools.is_empty()) {
                (Some(command), true) => (command.clone(), args.clone()),
                (None, false) => {
                    self.own.insert("mcp.py", File::plain(MCP_HELPER));
                    self.own.insert(format!("mcp/{name}.json"), File::plain(to_json(tools)));
                    (
                        "/usr/bin/python3".to_owned(),
                        vec![
                            format!("{OWN}/mcp.py"),
                            "serve".into(),
                            format!("{OWN}/mcp/{name}.json"),
                        ],
                    )
                }
                _ => {
                    return Err(Error::input(format!(
                        "the MCP server `{name}` needs `command` or `tools`"
                    ))
                    .remedy("give exactly one"));
                }
            };
            self.mcp.insert(name.clone(), McpCommand { command, args, env: env.clone() });
        }
        Ok(())
    }

    /// The files of skills, instructions, `home` and plugins, by their path from the sandbox's root.
    pub fn under_test(&self) -> Bundle {
        let mut all = Bundle::default();
        all.mount(&OWN[1..], &self.own);
        all.remove_if(|path, _| !is_within(path, &format!("{}/plugins", &OWN[1..])));
        all.mount(&WORKSPACE[1..], &self.skill_files);
        all.mount(&WORKSPACE[1..], &self.instructions);
        all.mount(&crate::run::HOME[1..], &self.home);
        all
    }

    /// Everything that goes in before the agent starts, by its path from the sandbox's root.
    pub fn at_root(&self) -> Bundle {
        let mut all = Bundle::default();
        for files in [&self.skill_files, &self.instructions, &self.extra_files] {
            all.mount(&WORKSPACE[1..], files);
        }
        all.mount(&crate::run::HOME[1..], &self.home);
        all.mount(&OWN[1..], &self.own);
        all
    }

    /// Whether the case brings files that can define hooks, other than through its scaffold.
    pub fn may_bring_hooks(&self) -> bool {
        let is_settings =
            |path: &str| pattern!(r"(^|/)(settings(\.local)?|hooks|plugin)\.json$").is_match(path);
        self.skills.iter().any(|skill| skill.frontmatter.fields.contains_key("hooks"))
            || [&self.instructions, &self.extra_files, &self.home, &self.own]
                .into_iter()
                .flat_map(Bundle::paths)
                .any(is_settings)
    }

    /// A skill's or instruction's file that is not as it was injected, in the workspace `start`.
    pub fn overwritten(&self, start: &crate::run::Tree) -> Option<&str> {
        let mut injected = self.skill_files.iter().chain(self.instructions.iter());
        injected
            .find(|(path, file)| start.read(path).is_ok_and(|content| content != file.content()))
            .map(|(path, _)| path)
    }

    /// The skills that the case gives the agent in any way, by their folder's name.
    pub fn skill_names(&self, scaffold: &Scaffold) -> Vec<String> {
        let bundles = [
            &self.skill_files,
            &self.instructions,
            &self.extra_files,
            &self.home,
            &self.own,
            &scaffold.files,
        ];
        let folders = bundles
            .into_iter()
            .flat_map(Bundle::paths)
            .filter_map(|path| path.strip_suffix(SKILL_FILE)?.strip_suffix('/'));
        folders.map(|folder| base_name(folder).to_owned()).collect()
    }
}

/// Each CLAUDE.md and its like in `files`, with its folder and its path.
fn instruction_files(files: &Bundle) -> impl Iterator<Item = (&str, &str, &File)> {
    files.iter().filter_map(|(path, file)| {
        let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
        INSTRUCTION_FILES.contains(&name).then_some((folder, path, file))
    })
}

/// A warning for each file of the project that `instructions` import with `@`, and do not include.
fn unlisted_imports(instructions: &Bundle, root: &Path) -> Vec<String> {
    let mut warnings = Vec::new();
    for (folder, path, file) in instruction_files(instructions) {
        let imports =
            pattern!(r"(?:^|\s)@([\w./-]*\w)").captures_iter(file.text().unwrap_or_default());
        let imports = imports.filter_map(|found| relative_path(&join_path(folder, &found[1])).ok());
        let unlisted =
            imports.filter(|it| instructions.get(it).is_none() && root.join(it).is_file());
        warnings.extend(unlisted.map(|it| {
            format!("{path} imports {it}; add it to `instructions`, so that it is given and pinned")
        }));
    }
    warnings
}

fn stdio_servers(file: &File) -> BTreeMap<String, McpCommand> {
    #[derive(Deserialize)]
    struct Servers {
        #[serde(rename = "mcpServers")]
        servers: BTreeMap<String, McpCommand>,
    }
    serde_json::from_slice::<Servers>(file.content()).map(|file| file.servers).unwrap_or_default()
}
