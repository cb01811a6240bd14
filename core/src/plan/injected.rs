//! The files that a trial adds to its image.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use serde::Deserialize;

use super::answer_key::AnswerKeys;
use super::expected::Expected;
use super::file_cache::FileCache;
use super::links::{self, DanglingLink};
use crate::agent::{McpAddress, McpCommand, Profile, validate_settings};
use crate::case::{Case, Instruction, McpServer};
use crate::error::{Error, Result};
use crate::input::bundle::{Bundle, File, Limit, Links, canonical, refuse_escape, slashed};
use crate::input::skill::{
    COPILOT_INSTRUCTIONS, Frontmatter, INSTRUCTION_FILES, SKILL_FILE, Skill, folder_name,
};
use crate::input::source::{Mistake, Word};
use crate::inventory::{MANIFEST, plugin_files, plugin_skills};
use crate::pin::{Covered, Imported, Subject};
use crate::project::{HomePart, Project, Scaffold, relative_path};
use crate::util::stored::to_json;
use crate::util::text::{base_name, is_within, join_path, pattern, shell_quote};

/// The sandbox's folder for what belongs neither in the workspace nor in HOME.
pub const OWN: &str = "/opt/skilljig";
pub const MCP_HELPER: &str = include_str!("../../scripts/mcp.py");

/// What can be as large as the project's set of skills is shared, so a clone is cheap.
#[derive(Clone, Debug, Default)]
pub struct InjectedFiles {
    /// The workspace's path from the sandbox's root, without the first `/`.
    workspace: String,
    /// Those of `skills` and of plugins.
    pub skills: Arc<Vec<Arc<Skill>>>,
    /// Those that come inside other files, such as `home` or the scaffold.
    pub inner_skills: Vec<Arc<Skill>>,
    /// The skills and instructions that the case names, as they are injected.
    pub subjects: Arc<Vec<Subject>>,
    /// What the case tests, by [`crate::pin::Coverage::tested_by`].
    pub tested: Arc<Vec<Subject>>,
    /// What a pass of the case can pin.
    pub covered: Arc<Covered>,
    /// The files among `instructions` that others import.
    pub imports: Vec<Imported>,
    /// The skills that checks may name.
    pub known_skills: Arc<[String]>,
    /// The project's other skills.
    pub absent_skills: Arc<[String]>,
    /// Workspace files that git is told to ignore.
    pub skill_files: Bundle,
    /// Workspace files that are committed, like `extra_files`.
    pub instructions: Bundle,
    pub extra_files: Bundle,
    pub home: Bundle,
    /// Below [`OWN`].
    pub own: Bundle,
    /// The part of the answer key that was taken out of these, by its path from the sandbox's root. It
    /// still counts in stored hashes, so that a recording which never used it stays fresh.
    pub withheld: Bundle,
    /// Those of `withheld` that were among `extra_files`, by their path there.
    pub withheld_extra_files: Bundle,
    pub graders: Bundle,
    /// The files and folders of the workspace that `graders` make up.
    pub grader_places: Vec<String>,
    /// Instruction files whose text must reach the model, or the trial measured nothing.
    pub must_be_sent: Vec<String>,
    /// The place of each instruction file that this agent knows by another name.
    pub renamed: BTreeMap<String, String>,
    pub mcp: BTreeMap<String, McpCommand>,
    /// The servers of a `.mcp.json`, which the agent finds by itself.
    pub project_mcp: BTreeMap<String, McpCommand>,
    pub plugins: Vec<String>,
    pub warnings: Vec<String>,
    pub expected: Arc<Expected>,
    /// Links in skills to files that the agent gets only if the case's `files` have them.
    dangling_links: Arc<[DanglingLink]>,
}

impl InjectedFiles {
    /// The skills, instructions, plugins and `home` of `case`. `cwd` is relative to the workspace.
    pub(super) fn of_subjects(
        cache: &mut FileCache,
        case: &Case,
        agent: &Profile,
        scaffold: &Scaffold,
        cwd: &str,
        answers: AnswerKeys,
    ) -> Result<Self, Mistake> {
        let mut injected =
            Self { workspace: scaffold.workspace()[1..].to_owned(), ..Self::default() };
        for name in case.given_skills() {
            injected
                .add_skill(cache, name, agent, case, answers)
                .map_err(|error| name.blame(error))?;
        }
        injected.add_instructions(cache, case, answers)?;
        injected.rename_instructions(agent, scaffold, cwd);
        for folder in &case.under_test.plugins {
            injected
                .add_plugin(cache, folder, case, answers)
                .map_err(|error| folder.blame(error))?;
        }
        if let Some(home) = &case.under_test.home {
            injected.add_home(cache, home, answers).map_err(|error| home.blame(error))?;
        }
        injected.tested = cache.coverage.tested_by(case)?;
        injected.dangling_links = links::dangling(&injected, cache.project, agent, scaffold).into();
        injected.expected =
            Expected::of(&injected, cache.project, agent, scaffold.workspace()).into();
        Ok(injected)
    }

    /// All that [`InjectedFiles::of_subjects`] reads of `case`. Cases with the same share its result.
    pub(super) fn key_of_subjects(cache: &mut FileCache, case: &Case) -> String {
        let skills = Vec::from_iter(case.given_skills().map(|name| &*name.text)).join("\0");
        let answer_key =
            (case.origin.file().filter(|_| case.import.is_foreign), &case.import.other_sources);
        let others = (
            &case.under_test.instructions,
            &case.under_test.plugins,
            &case.under_test.home,
            cache.coverage.imports(case),
        );
        let settings = (
            case.under_test.skills.len(),
            case.has_own_scaffold(),
            case.import.replaces_plugin_servers,
        );
        format!("{answer_key:?} {others:?} {settings:?} {skills}")
    }

    /// Adds what belongs to `case` alone: its `files`, graders, stubs and servers.
    pub(super) fn with_files_of(
        mut self,
        cache: &mut FileCache,
        case: &Case,
        scaffold: &Scaffold,
        answers: AnswerKeys,
    ) -> Result<Self, Mistake> {
        self.covered = cache.coverage.pinned_with(case, &self.tested)?;
        self.add_extra_files(cache, case, answers)?;
        for files in &case.grading.grader_files {
            self.add_grader(cache, &files.long())?;
        }
        self.add_stand_ins(case)?;

        let others = [&self.instructions, &self.extra_files, &self.home, &scaffold.files];
        self.inner_skills = others.into_iter().flat_map(skills_among).map(Arc::new).collect();
        let links =
            self.dangling_links.iter().filter(|it| self.extra_files.get(&it.place).is_none());
        self.warnings.extend(links.map(|link| link.warning.clone()));
        let topmost_first = [&self.extra_files, &self.instructions, &scaffold.files];
        let servers = topmost_first.iter().find_map(|files| files.get(".mcp.json"));
        self.project_mcp = servers.map(stdio_servers).unwrap_or_default();
        self.validate_all_settings(scaffold)?;
        Ok(self)
    }

    fn add_instructions(
        &mut self,
        cache: &mut FileCache,
        case: &Case,
        answers: AnswerKeys,
    ) -> Result<(), Mistake> {
        for instruction in &case.under_test.instructions {
            let Instruction { from, to } = instruction.long();
            let place = relative_path(&to).map_err(|error| to.blame(error))?;
            let mut files = self.pinned(cache, &from).map_err(|error| from.blame(error))?;
            let folder = cache.project.root.join(relative_path(&from)?);
            let key = answers.take_from_subject(&folder, &mut files);
            self.withheld.mount(&join_path(&self.workspace, &place), &key);
            self.instructions.mount(&place, &files);
        }
        for import in cache.coverage.imports(case) {
            let file = self.pinned(cache, &import.from)?;
            self.instructions.mount(&import.to, &file);
            self.imports.push(import);
        }
        Ok(())
    }

    fn add_home(
        &mut self,
        cache: &mut FileCache,
        folder: &Word,
        answers: AnswerKeys,
    ) -> Result<()> {
        for HomePart { from, to } in cache.project.home_parts(folder) {
            let mut files = self.pinned(cache, &from)?;
            let folder = cache.project.root.join(relative_path(&from)?);
            let key = answers.take_from_subject(&folder, &mut files);
            self.withheld.mount(&join_path(&crate::run::HOME[1..], &to), &key);
            self.home.mount(&to, &files);
        }
        // A single file is kept under the empty path.
        if self.home.get("").is_some() {
            return Err(Error::input("`home` must be a folder")
                .remedy("set `home` to the folder that contains .claude"));
        }
        Ok(())
    }

    /// The case's `files`, and those that another tool's eval attaches.
    fn add_extra_files(
        &mut self,
        cache: &FileCache,
        case: &Case,
        answers: AnswerKeys,
    ) -> Result<(), Mistake> {
        for (path, content) in &case.sandbox.files {
            let place = relative_path(path).map_err(|error| content.blame(error))?;
            let text = content.text.clone();
            let file =
                if text.starts_with("#!") { File::executable(text) } else { File::plain(text) };
            self.extra_files.insert(place, file);
        }
        let root = &cache.project.root;
        for (path, place) in &case.import.attachments {
            let skill =
                path.ancestors().find(|folder| folder.join(SKILL_FILE).exists()).unwrap_or(root);
            refuse_escape(path, &[root.clone(), canonical(skill)?])?;
            let path = &canonical(path)?;
            if answers.is_case(path) && *path != cache.project.evals() {
                let shown = cache.project.shown(path);
                let error = Error::input(format!(
                    "{shown} contains a case file, which the agent must not see"
                ));
                return Err(error.remedy("attach only the files that the agent works on").into());
            }
            let mut files = cache.project.read_folder(
                path,
                Links::FollowWithin(root),
                Limit::INJECTED,
                |_| false,
            )?;
            let key = answers.take_from_data(path, &mut files);
            self.withheld.mount(&join_path(&self.workspace, place), &key);
            self.withheld_extra_files.mount(place, &key);
            self.extra_files.mount(place, &files);
        }
        Ok(())
    }

    fn add_grader(&mut self, cache: &mut FileCache, files: &Instruction) -> Result<(), Mistake> {
        let Instruction { from, to } = files;
        let place = relative_path(to).map_err(|error| to.blame(error))?;
        let files = cache.graders(from).map_err(|error| from.blame(error))?;
        if files.get("").is_some() && (place.is_empty() || to.ends_with('/')) {
            let error = Error::input(format!("`{from}` is a file, but `{to}` is a folder"));
            return Err(to.blame(error.remedy("add the file's name to `to`")));
        }
        self.graders.mount(&place, &files);
        self.grader_places.push(place);
        Ok(())
    }

    fn validate_all_settings(&self, scaffold: &Scaffold) -> Result<()> {
        for files in [&self.instructions, &self.extra_files, &self.home] {
            validate_settings(files)?;
        }
        // Deeper in a repository, such files are somebody's fixtures.
        let at_root = scaffold
            .files
            .iter()
            .filter(|(path, _)| path.starts_with('.') && self.instructions.get(path).is_none());
        validate_settings(&at_root.map(|(path, file)| (path, file.clone())).collect())
    }

    fn pinned(&mut self, cache: &mut FileCache, path: &str) -> Result<Bundle> {
        let files = cache.instructions(path)?;
        Arc::make_mut(&mut self.subjects)
            .push(Subject::instructions(&relative_path(path)?, &files));
        Ok(files)
    }

    fn add_skill(
        &mut self,
        cache: &mut FileCache,
        name: &str,
        agent: &Profile,
        case: &Case,
        answers: AnswerKeys,
    ) -> Result<()> {
        let skill = cache.skill(name)?;
        if self.skills.iter().any(|other| other.name == skill.name) {
            return Err(Error::input(format!("two skills are called `{}`", skill.name))
                .remedy("list each skill once"));
        }
        let given = without_own_sources(&skill.files, &skill.folder, case, &cache.project.root);
        let mut copies = vec![(join_path(&agent.skills_folder, &skill.name), given)];
        if case.has_own_scaffold()
            && skill.folder.starts_with(&cache.project.root)
            && skill.folder != cache.project.root
        {
            copies.push((cache.project.shown(&skill.folder), skill.files.clone()));
        }
        for (place, mut files) in copies {
            let key = answers.take_from_subject(&skill.folder, &mut files);
            self.withheld.mount(&join_path(&self.workspace, &place), &key);
            self.skill_files.mount(&place, &files);
        }
        self.list_skill(cache.project, skill);
        Ok(())
    }

    fn list_skill(&mut self, project: &Project, skill: Arc<Skill>) {
        let subject = Subject::skill(project, &skill.folder, &skill.files);
        Arc::make_mut(&mut self.subjects).push(subject);
        Arc::make_mut(&mut self.skills).push(skill);
    }

    fn add_plugin(
        &mut self,
        cache: &mut FileCache,
        folder: &str,
        case: &Case,
        answers: AnswerKeys,
    ) -> Result<()> {
        let root = &cache.project.root;
        let place = root.join(relative_path(folder)?);
        let mut files = without_own_sources(&self.pinned(cache, folder)?, &place, case, root);
        if let (None, Some(at_root)) = (files.get(MANIFEST), files.get("plugin.json").cloned()) {
            files.insert(MANIFEST, at_root);
        }
        if case.import.replaces_plugin_servers {
            files.remove(".mcp.json");
        }
        validate_settings(&files)?;
        if files.get(MANIFEST).is_none() {
            if plugin_files(&files).is_empty() {
                return Err(Error::input(format!("`{folder}` is not a plugin")).remedy(
                    "add .claude-plugin/plugin.json with its `name`, or a `skills`, `commands`, `agents` or `hooks` folder",
                ));
            }
            // The agent would name it after its folder, which has another name in the sandbox.
            let manifest = serde_json::json!({"name": folder_name(&canonical(&place)?)});
            files.insert(MANIFEST, File::plain(manifest.to_string()));
        }
        for skill in plugin_skills(&files) {
            let skill = cache.skill(&format!("./{folder}/{skill}"))?;
            self.list_skill(cache.project, skill);
        }
        let key = answers.take_from_subject(&place, &mut files);
        let place = format!("plugins/{}", self.plugins.len() + 1);
        self.withheld.mount(&join_path(&OWN[1..], &place), &key);
        self.own.mount(&place, &files);
        self.plugins.push(format!("{OWN}/{place}"));
        Ok(())
    }

    /// Gives CLAUDE.md and its like the name that this agent looks for, unless that one is taken.
    fn rename_instructions(&mut self, agent: &Profile, scaffold: &Scaffold, cwd: &str) {
        let given = self.instructions.clone();
        let is_named =
            self.subjects.iter().any(|it| base_name(&it.name) == base_name(COPILOT_INSTRUCTIONS));
        let is_read = agent.other_instructions.contains(&COPILOT_INSTRUCTIONS);
        // Where it only comes along in a folder, other agents have never been given it.
        let of_copilot = given.get(COPILOT_INSTRUCTIONS).filter(|_| is_named || is_read);
        let of_copilot = of_copilot.map(|file| ("", COPILOT_INSTRUCTIONS, file));
        for (folder, path, file) in instruction_files(&given).chain(of_copilot) {
            if agent.other_instructions.contains(&path) {
                self.must_be_sent.push(path.to_owned());
                continue;
            }
            let mut place = join_path(folder, &agent.instructions_file);
            if place != path && (given.get(&place).is_some() || self.is_import(path)) {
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
            } else if !folder.starts_with('.') && !self.is_import(path) {
                self.warnings.push(format!(
                    "the agent reads {path} only when it works in {folder}; to put the file in \
                     the project's root, write {{from: {path}, to: CLAUDE.md}}"
                ));
            }
        }
    }

    fn add_stand_ins(&mut self, case: &Case) -> Result<()> {
        let names = case.sandbox.stubs.keys().chain(case.sandbox.mcp.keys());
        if let Some(name) = names.into_iter().find(|name| !pattern!(r"^\w[\w.+-]*$").is_match(name))
        {
            return Err(Error::input(format!(
                "`{name}` is not a valid name for a stub or an MCP server"
            ))
            .remedy("use letters, digits, `-` and `_`"));
        }
        for (program, stub) in &case.sandbox.stubs {
            let script =
                format!("#!/bin/sh\nprintf %s {}\nexit {}\n", shell_quote(&stub.stdout), stub.exit);
            self.own.insert(format!("stubs/{program}"), File::executable(script));
        }
        for (name, server) in &case.sandbox.mcp {
            let server = self.mcp_server(name, server)?;
            self.mcp.insert(name.clone(), server);
        }
        Ok(())
    }

    fn mcp_server(&mut self, name: &str, server: &McpServer) -> Result<McpCommand> {
        let McpServer { command, url, headers, args, env, tools } = server.clone();
        if url.is_none() && !headers.is_empty() {
            return Err(Error::input(format!(
                "the MCP server `{name}` has `headers` but no `url`"
            ))
            .remedy("add the server's `url`, or remove `headers`"));
        }
        let http = url.map(|url| McpAddress { url: url.text, headers });
        let is_real = command.is_some() || http.is_some();
        if is_real != tools.is_empty() {
            return Err(Error::input(format!(
                "the MCP server `{name}` needs `command` or `tools`"
            ))
            .remedy(
                "give either `tools` for a mock server, or `command` or `url` for a real one, \
                 but not both kinds",
            ));
        }
        if is_real {
            return Ok(McpCommand { command: command.unwrap_or_default(), args, env, http });
        }
        self.own.insert("mcp.py", File::plain(MCP_HELPER));
        self.own.insert(format!("mcp/{name}.json"), File::plain(to_json(&tools)));
        let args = vec![format!("{OWN}/mcp.py"), "serve".into(), format!("{OWN}/mcp/{name}.json")];
        Ok(McpCommand { command: "/usr/bin/python3".to_owned(), args, env, http })
    }

    pub fn all_skills(&self) -> impl Iterator<Item = &Skill> {
        self.skills.iter().chain(&self.inner_skills).map(Arc::as_ref)
    }

    /// Not for a skill that is there only as a rival.
    pub fn tests(&self, skill: &Skill) -> bool {
        Subject::any_includes(&self.tested, skill)
    }

    pub fn is_import(&self, place: &str) -> bool {
        self.imports.iter().any(|import| import.to == place)
    }

    /// The files of skills, instructions, `home` and plugins, by their path from the sandbox's root.
    pub fn under_test(&self) -> Bundle {
        let mut all = Bundle::default();
        all.mount(&OWN[1..], &self.own);
        all.remove_if(|path, _| !is_within(path, &format!("{}/plugins", &OWN[1..])));
        all.mount(&self.workspace, &self.skill_files);
        all.mount(&self.workspace, &self.instructions);
        all.mount(&crate::run::HOME[1..], &self.home);
        all
    }

    /// Everything that goes in before the agent starts, by its path from the sandbox's root.
    pub fn at_root(&self) -> Bundle {
        let mut all = Bundle::default();
        for files in [&self.skill_files, &self.instructions, &self.extra_files] {
            all.mount(&self.workspace, files);
        }
        all.mount(&crate::run::HOME[1..], &self.home);
        all.mount(&OWN[1..], &self.own);
        all
    }

    pub fn stored_hash(&self) -> String {
        self.at_root().joined(&self.withheld).hash()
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

/// The `files` of `folder`, less those from which another tool's `case` was read. Unlike the rest of
/// the answer key, they are in no stored hash.
fn without_own_sources(files: &Bundle, folder: &Path, case: &Case, project: &Path) -> Bundle {
    let mut files = files.clone();
    let own_file = case.origin.file().filter(|_| case.import.is_foreign).map(|it| project.join(it));
    for source in case.import.other_sources.iter().chain(&own_file) {
        if let Ok(inside) = source.strip_prefix(folder).map(slashed)
            && !inside.is_empty()
        {
            files.remove_if(|path, _| is_within(path, &inside));
        }
    }
    files
}

/// Each CLAUDE.md and its like in `files`, with its folder and its path.
fn instruction_files(files: &Bundle) -> impl Iterator<Item = (&str, &str, &File)> {
    files.iter().filter_map(|(path, file)| {
        let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
        INSTRUCTION_FILES.contains(&name).then_some((folder, path, file))
    })
}

/// The skills in the folders of `files` in which agents look for some, without their other files.
fn skills_among(files: &Bundle) -> impl Iterator<Item = Skill> {
    files.iter().filter_map(|(path, file)| {
        let name =
            pattern!(r"(?:^|/)\.\w+/skills/([^/]+)/SKILL\.md$").captures(path)?[1].to_owned();
        Some(Skill {
            name,
            folder: path.into(),
            frontmatter: Frontmatter::of(file)?,
            files: Bundle::from_iter([(SKILL_FILE, file.clone())]),
        })
    })
}

fn stdio_servers(file: &File) -> BTreeMap<String, McpCommand> {
    #[derive(Deserialize)]
    struct Servers {
        #[serde(rename = "mcpServers")]
        servers: BTreeMap<String, McpCommand>,
    }
    serde_json::from_slice::<Servers>(file.content()).map(|file| file.servers).unwrap_or_default()
}
