//! The skills, subagents, commands, rules and imports under test that Claude Code did not load.
//!
//! Wherever the CLI lists or sends what it has loaded, that decides, and the files give the cause.

use std::collections::HashMap;

use indexmap::IndexMap;

use super::arrival::{Arrival, arrival_of};
use super::sent::SentText;
use super::unread_settings;
use crate::advice::meant_to_load::{is_definition, is_required_import, is_set_aside};
use crate::agent::{Configuration, Loaded, MANIFEST};
use crate::derive::logs::Logs;
use crate::input::bundle::File;
use crate::input::skill::{Frontmatter, SKILL_FILE, without_plugin};
use crate::input::source::Source;
use crate::plan::{Import, OWN, Plan};
use crate::project::relative_path;
use crate::run::{HOME, Run};
use crate::util::text::{base_name, decode, is_within, join_path, path_below, pattern};

const MAX_LISTED: usize = 5;

/// Each thing under test that the agent would never load, with the cause and the remedy.
pub fn unloaded(plan: &Plan, run: &Run, logs: &Logs) -> Option<String> {
    // Later turns show what the agent has made of the files.
    let loaded = &logs.reports.first()?.loaded;
    let mut problems = unread_settings::problems(plan, run, loaded);
    let given = plan.configuration_under_test();
    if given.is_of_claude() {
        // What a tool printed does not count: the CLI itself must load it.
        let sent = SentText::of(logs.traffic.texts.iter().map(String::as_str));
        let loading = Loading { plan, run, loaded, files: given.files(""), given, sent };
        problems.extend(loading.buried_skills());
        problems.extend(loading.misplaced_skills());
        problems.extend(loading.misplaced_in_plugins());
        problems.extend(loading.subagents());
        problems.extend(loading.commands());
        problems.extend(loading.rules());
        problems.extend(plan.injected.expected.imports.iter().filter_map(|it| loading.import(it)));
    }
    let more = problems.len().saturating_sub(MAX_LISTED);
    problems.truncate(MAX_LISTED);
    problems.extend((more > 0).then(|| format!("and {more} more")));
    (!problems.is_empty()).then(|| problems.join("\n"))
}

/// An absolute path in the sandbox, as the user knows it.
pub(super) fn shown(plan: &Plan, path: &str) -> String {
    for (number, plugin) in (1..).zip(&plan.case.under_test.plugins) {
        if let Some(inside) = path_below(path, &format!("{OWN}/plugins/{number}")) {
            return join_path(&relative_path(plugin).unwrap_or_default(), inside);
        }
    }
    match (plan.in_workspace(path), path_below(path, HOME)) {
        (Some(path), _) => path.to_owned(),
        (None, Some(path)) => format!("~/{path}"),
        (None, None) => path.to_owned(),
    }
}

/// Whether the case's `instructions` name a `.claude` folder, or something in one, that has `path`.
/// One that only comes along inside another folder may be a fixture, or for work that starts there.
pub(super) fn is_named(plan: &Plan, path: &str) -> bool {
    let places = plan.case.under_test.instructions.iter().map(|it| it.long().to);
    let mut places = places.filter_map(|to| relative_path(&to).ok());
    places.any(|to| {
        to.split('/').any(|part| part == ".claude")
            && is_within(path, &join_path(plan.workspace(), &to))
    })
}

struct Loading<'a> {
    plan: &'a Plan,
    run: &'a Run,
    loaded: &'a Loaded,
    given: Configuration<'a>,
    /// All files of `given`.
    files: IndexMap<String, &'a File>,
    sent: SentText,
}

/// A file in a folder such as `.claude/agents`.
struct Member<'a> {
    path: &'a str,
    /// The folder that has the `.claude`.
    owner: &'a str,
    /// Its path below `.claude/agents`.
    inner: &'a str,
    file: &'a File,
    /// Whether Claude Code looks into that `.claude` when it starts.
    is_searched: bool,
}

impl Loading<'_> {
    /// The files in each `.claude/FOLDER` that the case is about.
    fn members(&self, folder: &str) -> Vec<Member<'_>> {
        let searched = self.given.searched_folders();
        let infix = format!("/.claude/{folder}/");
        let mut members = Vec::new();
        for (path, file) in &self.files {
            let Some((owner, inner)) = path.split_once(&infix) else { continue };
            let is_searched = searched.contains(&owner);
            if (is_searched || is_named(self.plan, path)) && self.must_load(path, inner) {
                members.push(Member { path, owner, inner, file, is_searched });
            }
        }
        members
    }

    /// `inner` is `path` from the folder of its kind on.
    fn must_load(&self, path: &str, inner: &str) -> bool {
        let path = shown(self.plan, path);
        let mut excluded = self.plan.injected.expected.excluded.iter();
        !is_set_aside(inner) && !excluded.any(|excluded| is_within(&path, excluded))
    }

    fn problem(&self, what: &str, path: &str, cause: &str, remedy: &str) -> String {
        let path = shown(self.plan, path);
        format!("Claude Code does not load the {what} {path}: {cause}\nhelp: {remedy}")
    }

    fn out_of_reach(&self, what: &str, member: &Member) -> String {
        let cause =
            "Claude Code looks only in the folder where it starts, and in the folders above that";
        let remedy = format!("set `cwd: {}`", shown(self.plan, member.owner));
        self.problem(what, member.path, cause, &remedy)
    }

    /// Whether a user or the model can call a skill or command of this name. True if that is unknown.
    fn can_be_called(&self, name: &str) -> bool {
        let Some(commands) = &self.loaded.commands else { return true };
        let offered = self.run.skills_offered().iter().map(|skill| &skill.name);
        commands.iter().chain(offered).any(|known| known == name || without_plugin(known) == name)
    }

    /// Whether what the CLI calls `name` is neither `file` nor another skill of the user's.
    fn is_hidden_by_built_in(&self, name: &str, file: &File) -> bool {
        let own_skill = format!("/skills/{name}/{SKILL_FILE}");
        let has_namesake = self.files.keys().any(|path| path.ends_with(&own_skill))
            || self.plan.injected.skills.iter().any(|skill| skill.name == name);
        let frontmatter = Frontmatter::parse(&Source::new("", &decode(file.content())));
        let description = frontmatter.as_ref().ok().and_then(|it| it.text("description"));
        let offered = self.run.skills_offered().iter().find(|skill| skill.name == name);
        let (Some(description), Some(offered)) = (description, offered) else { return false };
        !has_namesake
            && !offered
                .description
                .split_whitespace()
                .take(3)
                .eq(description.split_whitespace().take(3))
    }

    /// Those of `skills`, which were installed where the user's own CLI would not have found them.
    fn buried_skills(&self) -> Vec<String> {
        let injected = &self.plan.injected;
        let mut problems = Vec::new();
        for (name, folder) in &injected.expected.buried_skills {
            if injected.skills.iter().any(|skill| skill.name == *name && injected.tests(skill)) {
                problems.push(self.too_deep(folder, name));
            }
        }
        problems
    }

    fn too_deep(&self, folder: &str, name: &str) -> String {
        let cause = "Claude Code looks only one level below the skills folder";
        let remedy = format!("move the skill up to skills/{name}, or put a link to it there");
        self.problem("skill", folder, cause, &remedy)
    }

    /// Those that come inside a folder under test, or inside a plugin.
    fn misplaced_skills(&self) -> Vec<String> {
        let mut candidates =
            Vec::from_iter(self.members("skills").iter().map(|it| (it.path, it.inner, it.file)));
        for plugin in self.given.plugins {
            // A manifest that lists its skills leaves the others out on purpose.
            if self.given.listed_by(plugin, "skills").is_empty() {
                let folder = join_path(plugin, "skills");
                for (path, file) in &self.files {
                    let inner =
                        path_below(path, &folder).filter(|inner| self.must_load(path, inner));
                    candidates.extend(inner.map(|inner| (path.as_str(), inner, *file)));
                }
            }
        }
        let problems = candidates
            .into_iter()
            .map(|(path, inner, file)| self.misplaced_skill(path, inner, file));
        problems.flatten().collect()
    }

    fn misplaced_skill(&self, path: &str, inner: &str, file: &File) -> Option<String> {
        let (folder, file_name) = path.rsplit_once('/')?;
        let is_loose = !inner.contains('/') && inner.ends_with(".md");
        if !is_loose && !file_name.eq_ignore_ascii_case(SKILL_FILE) {
            return None;
        }
        // What lies inside another skill is a chapter of it, and a plugin has its own rules.
        let top = path.strip_suffix(inner)?;
        let mut above = inner.match_indices('/').map(|(end, _)| format!("{top}{}", &inner[..end]));
        let is_part_of_other = above.any(|folder| {
            let marks = [SKILL_FILE, MANIFEST].map(|mark| join_path(&folder, mark));
            marks.iter().any(|mark| mark != path && self.files.contains_key(mark))
        });
        let is_in_place = file_name == SKILL_FILE && inner.matches('/').count() == 1;
        let name = if is_loose { inner.trim_end_matches(".md") } else { base_name(folder) };
        if is_in_place
            || is_part_of_other
            || self.can_be_called(name) && !self.is_hidden_by_built_in(name, file)
            || !is_definition(&decode(file.content()))
        {
            return None;
        }
        Some(if is_loose {
            let remedy = "move the file into a folder of its own, and rename it to SKILL.md";
            self.problem("skill", path, "the file is not in a folder of its own", remedy)
        } else if file_name != SKILL_FILE {
            self.problem(
                "skill",
                path,
                "the file's name must be SKILL.md, in capitals",
                "rename the file",
            )
        } else {
            self.too_deep(folder, name)
        })
    }

    fn misplaced_in_plugins(&self) -> Vec<String> {
        let mut problems = Vec::new();
        for plugin in self.given.plugins {
            for part in ["skills", "agents", "commands"] {
                let folder = format!("{plugin}/.claude-plugin/{part}");
                let listed = self.given.listed_by(plugin, part);
                let is_listed =
                    listed.iter().any(|it| is_within(it, &folder) || is_within(&folder, it));
                if !is_listed && self.files.keys().any(|path| is_within(path, &folder)) {
                    let remedy = format!("move {part} up, beside .claude-plugin");
                    problems.push(self.problem(
                        "folder",
                        &folder,
                        "only the manifest belongs in .claude-plugin",
                        &remedy,
                    ));
                }
            }
        }
        problems
    }

    fn subagents(&self) -> Vec<String> {
        let Some(loaded) = &self.loaded.subagents else { return Vec::new() };
        let mut problems = Vec::new();
        let mut first_with_name = HashMap::new();
        for member in self.members("agents").iter().filter(|it| it.path.ends_with(".md")) {
            let text = decode(member.file.content());
            if !is_definition(&text) {
                continue;
            }
            let name = name_in(member.file, &text);
            if !name.as_ref().is_some_and(|name| loaded.contains(name)) {
                problems.push(match member.is_searched {
                    true => self.problem(
                        "subagent",
                        member.path,
                        &why_dropped(&text),
                        "correct its frontmatter",
                    ),
                    false => self.out_of_reach("subagent", member),
                });
            } else if let Some(twin) = first_with_name.insert((member.owner, name), member.path) {
                problems.push(format!(
                    "Claude Code loads only one of the subagents {} and {}: they have the same `name`\nhelp: rename one",
                    shown(self.plan, twin),
                    shown(self.plan, member.path)
                ));
            }
        }
        problems
    }

    fn commands(&self) -> Vec<String> {
        let members = self.members("commands");
        let skills =
            Vec::from_iter(members.iter().filter_map(|it| it.path.strip_suffix(SKILL_FILE)));
        let mut problems = Vec::new();
        for member in &members {
            let Some(name) = member.inner.strip_suffix(".md") else { continue };
            let is_hidden = Frontmatter::of(member.file)
                .is_some_and(|it| it.fields.contains_key("user-invocable"));
            let is_of_skill = skills.iter().any(|folder| member.path.starts_with(folder));
            if is_hidden || is_of_skill || self.can_be_called(&name.replace('/', ":")) {
                continue;
            }
            problems.push(match member.is_searched {
                true => {
                    let remedy = "make sure that the settings and the agent's `args` do not disable the command";
                    self.problem(
                        "command",
                        member.path,
                        "it is missing from Claude Code's list of commands",
                        remedy,
                    )
                }
                false => self.out_of_reach("command", member),
            });
        }
        problems
    }

    /// The rules without `paths`, and the other files that are sent at the start as CLAUDE.md is.
    fn rules(&self) -> Vec<String> {
        let mut problems = Vec::new();
        let mut due = Vec::new();
        for member in self.members("rules") {
            let text = decode(member.file.content());
            let has_paths =
                pattern!(r"(?s)\A\x{feff}?---.*?\n\s*paths\s*:.*?\n---").is_match(&text);
            if member.path.ends_with(".mdc") {
                problems.push(self.problem(
                    "rule",
                    member.path,
                    "only .md files are read as rules",
                    "change the file's extension to .md",
                ));
            } else if member.path.ends_with(".md") && member.is_searched && !has_paths {
                due.push(member.path.to_owned());
            }
        }
        for folder in self.given.searched_folders() {
            due.push(join_path(folder, ".claude/CLAUDE.md"));
            due.extend((folder != HOME).then(|| join_path(folder, "CLAUDE.local.md")));
        }
        for path in due {
            if self.arrival(&path).is_some_and(|arrival| arrival != Arrival::Whole) {
                let remedy = "make sure that `claudeMdExcludes` and the agent's `args` do not exclude the file";
                problems.push(self.problem(
                    "file",
                    &path,
                    "some or all of its text did not reach the model",
                    remedy,
                ));
            }
        }
        problems
    }

    /// `None` if there is no such file under test.
    fn arrival(&self, path: &str) -> Option<Arrival> {
        Some(arrival_of(self.files.get(path)?.text()?, &self.sent))
    }

    fn import(&self, import: &Import) -> Option<String> {
        // An importer with `paths`, or in another folder, may not have been due. An experiment may
        // have taken the import out.
        let importer = self.files.get(&import.importer)?.text()?;
        let mention = format!("@{}", import.mention);
        let was_sent =
            importer.lines().any(|line| line.contains(&mention) && self.sent.has(line.trim()));
        if !was_sent || self.arrival(&import.importer)? != Arrival::Whole {
            return None;
        }
        let (importer, target) =
            (shown(self.plan, &import.importer), shown(self.plan, &import.target));
        if import.is_given {
            // With `paths` of its own, it is loaded as a rule is.
            let file = self.files.get(&import.target).filter(|_| import.target.ends_with(".md"))?;
            let is_due = Frontmatter::of(file).is_none_or(|it| !it.fields.contains_key("paths"));
            return (is_due && self.arrival(&import.target)? == Arrival::Nothing).then(|| format!(
                "{importer} imports {target}, which never reached the model\n\
                 help: Claude Code follows at most 4 imports in a row; import the file directly from CLAUDE.md"
            ));
        }
        let exists = match self.plan.in_workspace(&import.target) {
            Some(path) => self.run.workspace.before.contains(path),
            None => self.plan.runs_commands_first(),
        };
        (!exists && is_required_import(&import.mention)).then(|| format!(
            "{importer} imports {mention}, but the agent has no file {target}\n\
             help: correct the path, which is relative to the importing file, or add the file to `instructions`; \
             if it is not meant as an import, put it in backticks"
        ))
    }
}

/// Claude Code also reads frontmatter that is not quite YAML.
fn name_in(file: &File, text: &str) -> Option<String> {
    match Frontmatter::of(file) {
        Some(frontmatter) => frontmatter.text("name").map(str::to_owned),
        None => Some(pattern!(r#"(?m)^name: *["']?(.*?)["']?\s*$"#).captures(text)?[1].to_owned()),
    }
}

fn why_dropped(subagent: &str) -> String {
    let frontmatter = match Frontmatter::parse(&Source::new("", subagent)) {
        Ok(frontmatter) => frontmatter,
        Err(_) => {
            return "its frontmatter cannot be read, or does not start on the first line"
                .to_owned();
        }
    };
    let hooks = frontmatter.fields.get("hooks");
    if let Some(key) =
        ["name", "description"].into_iter().find(|key| frontmatter.text(key).is_none())
    {
        format!("it has no `{key}`")
    } else if frontmatter.text("name").is_some_and(|name| name.contains(':')) {
        "its `name` has a colon".to_owned()
    } else if hooks.is_some_and(|hooks| !hooks.is_object()) {
        "its `hooks` is not a map from events to hooks".to_owned()
    } else if hooks.is_some() {
        "it is missing from Claude Code's list of subagents, which can happen when `hooks` is malformed"
            .to_owned()
    } else {
        "it is missing from Claude Code's list of subagents".to_owned()
    }
}
