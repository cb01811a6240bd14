//! `skilljig init`: the files for a first run. It never overwrites a file of the user's.

use std::path::PathBuf;

use super::console::Console;
use super::origin::Origin;
use super::overview::Overview;
use super::shipped_skill;
use super::starter_cases::{self, filled, prompt_and_step, quoted};
use super::workflow::Workflow;
use crate::case::{Case, Elsewhere};
use crate::error::Result;
use crate::input::skill::{COPILOT_INSTRUCTIONS, INSTRUCTION_FILES, SKILL_FILE, Skill};
use crate::input::source::Source;
use crate::inventory::{Inventory, ItemKind};
use crate::project::{Config, Project};
use crate::suite::Exit;
use crate::util::stored::{append, to_json, write_atomically};
use crate::util::text::{counted, printable};

const EXAMPLE_SKILL: &str = "greeting";
/// In the project's state, which git ignores.
const SCHEMA: &str = "case.schema.json";
const NEXT_WITH_SKILL: &str =
    "Then ask your coding agent: \"Write skilljig cases for this project.\"";
const NEXT_WITHOUT_SKILL: &str = "Then give each case a real prompt and checks, and run `skilljig bless --mode record`.\n\
    To have your coding agent write the cases, run `skilljig init --skill`.";

pub(super) fn run(project: &Project, with_skill: bool, console: &Console) -> Result<Exit> {
    write_if_new(project, &project.root.join(Config::FILE), &settings(project), console)?;
    let usual_evals = project.evals();
    let project = &Project::at(&project.root)?;
    if project.evals() != usual_evals {
        let folder = project.shown(&project.evals());
        console.say(&format!("        git ignores evals/, so the cases go into {folder}/"));
    }
    let write = |path: PathBuf, content: &str| write_if_new(project, &path, content, console);
    let manifest =
        Source::read(&project.root.join("Cargo.toml"), "Cargo.toml").and_then(|it| it.toml());
    // A workspace's root has no tests of its own.
    let manifest = manifest.ok().filter(|manifest: &toml::Table| manifest.contains_key("package"));
    let has_rust_tests = manifest.as_ref().is_some_and(|it| has_dependency(it, "skilljig", &[]));
    let workflow =
        Workflow::of(project, &crate::case::discover(project).unwrap_or_default(), has_rust_tests);
    write_workflow(project, &workflow, console)?;
    mark_recordings_as_generated(project, console)?;
    let schema = to_json(&crate::case::schema());
    write_atomically(&project.create_state("")?.join(SCHEMA), schema.as_bytes())?;

    if Inventory::of(project)?.items.is_empty() {
        let file = project.root.join("skills").join(EXAMPLE_SKILL).join(SKILL_FILE);
        write(file, include_str!("templates/SKILL.md"))?;
    }
    // A project is searched only once, and the example is new.
    let project = &Project::at(&project.root)?;
    let inventory = Inventory::of(project)?;
    let cases = crate::case::discover(project).unwrap_or_default();
    write_starter_cases(project, &inventory, &cases, console)?;

    if with_skill {
        install_skill(project, console)?;
    }

    let mut skills = inventory.of_kind(ItemKind::Skill);
    let first_skill = skills.find_map(|item| project.skill(&format!("./{}", item.path)).ok());
    let instructions = INSTRUCTION_FILES
        .into_iter()
        .chain([COPILOT_INSTRUCTIONS])
        .find(|name| project.has_shared_file(name));
    let rust_test = match (first_skill, instructions) {
        (Some(skill), _) => Some(rust_test_of_skill(project, &skill)),
        (None, file) => file.map(rust_test_of_instructions),
    };
    if let Some((manifest, test)) = manifest.zip(rust_test) {
        let commands = commands_for_dependencies(&manifest);
        if commands.is_empty() {
            write(project.root.join("tests/skills.rs"), &test)?;
            console.say(HOW_TO_RUN_RUST_TESTS);
        } else {
            console.say(&printable(&format!(
                "\nFor a first Rust test, run these, delete {}, and run `skilljig init` again:\n  {}",
                project.shown(&workflow.path()),
                commands.join("\n  ")
            )));
        }
    }
    let overview = Overview::of(project, &crate::case::discover(project).unwrap_or_default())?;
    if let Some(note) = overview.note_on_elsewhere {
        console.say(&printable(&format!("note: {note}")));
    }
    if let imported @ 1.. = cases.iter().filter(|case| case.import.is_foreign).count() {
        console.say(&format!(
            "note: found {} in other tools' evals. Such a case has no script, so it is an error until you \
             record it with `--mode record`, or add its file to `exclude` in skilljig.toml",
            counted(imported, "case")
        ));
    }
    console.say("\nNext, run `skilljig test`. It is free, because a script replaces the model.");
    console.say(if with_skill { NEXT_WITH_SKILL } else { NEXT_WITHOUT_SKILL });
    Ok(Exit::Passed)
}

fn install_skill(project: &Project, console: &Console) -> Result<()> {
    let folder = shipped_skill::install(project)?;
    let is_ignored = Project::at(&project.root)?.git_ignores(&folder.join(SKILL_FILE));
    let remark = if is_ignored {
        "git ignores it, so it needs no pin"
    } else {
        "it needs a pin until git ignores it, so run `git init` or add it to `exclude` in skilljig.toml"
    };
    console.say(&printable(&format!("wrote   {}; {remark}", project.shown(&folder))));
    Ok(())
}

fn write_starter_cases(
    project: &Project,
    inventory: &Inventory,
    cases: &[Case],
    console: &Console,
) -> Result<()> {
    if !inventory.items.is_empty() {
        console.say(&format!("found   {}", Inventory::tally(&inventory.items)));
    }
    let starters = starter_cases::for_uncovered(project, inventory, cases);
    for (path, text) in &starters.files {
        let text = text.replacen("{{schema}}", &way_to_schema(project, path), 1);
        write_if_new(project, path, &text, console)?;
    }
    for skipped in &starters.skipped {
        console.say(&printable(&format!("skipped {skipped}")));
    }
    for (agent, paths) in &starters.other_agents {
        console.say(&printable(&format!(
            "note: the {agent}-configuration cases run {agent}, and recording them needs its API key. To leave \
             that agent untested, delete them and add {} to `exclude` in {}",
            Vec::from_iter(paths.iter().map(|path| quoted(path))).join(", "),
            Config::FILE
        )));
    }
    if let Some(path) = starters.files.keys().find(|path| project.git_ignores(path)) {
        console.say(&printable(&format!(
            "warning: git ignores {}, so CI would have no cases; change .gitignore, or set `evals` in {} to another folder",
            project.shown(path),
            Config::FILE
        )));
    }
    Ok(())
}

/// From the case file at `path`, for an editor.
fn way_to_schema(project: &Project, path: &std::path::Path) -> String {
    let depth = project.shown(path).matches('/').count();
    format!("{}{}/{SCHEMA}", "../".repeat(depth), project.shown(&project.state()))
}

/// GitHub then folds them away in a pull request, where `review` says what they mean.
fn mark_recordings_as_generated(project: &Project, console: &Console) -> Result<()> {
    let path = project.root.join(".gitattributes");
    let folder = project.shown(&project.recordings()).replace(' ', "[[:space:]]");
    let line = format!("{folder}/** linguist-generated=true");
    let old =
        if path.exists() { Source::read(&path, ".gitattributes")?.text } else { String::new() };
    if old.lines().any(|old| old == line) {
        return Ok(());
    }
    let gap = if old.is_empty() || old.ends_with('\n') { "" } else { "\n" };
    project.confine(&path)?;
    append(&path, format!("{gap}{line}\n").as_bytes())?;
    console.say("marked  the recordings as generated, in .gitattributes");
    Ok(())
}

fn write_workflow(project: &Project, workflow: &Workflow, console: &Console) -> Result<()> {
    let path = workflow.path();
    let is_new = !path.exists();
    write_if_new(project, &path, &workflow.text(), console)?;
    if !is_new {
        return Ok(());
    }
    let mut steps = Vec::new();
    if workflow.origin == Origin::Local {
        steps.push(
            "fill in the workflow's install step, because this skilljig was installed from a local path".to_owned(),
        );
    }
    for key in &workflow.keys {
        steps.push(format!("the workflow's paid jobs need the repository secret {key}"));
    }
    for model in &workflow.models_without_price {
        steps.push(format!(
            "the workflow's cost limit needs the model's price: add [prices.{}] to {}, with `input` and `output` in US dollars per million tokens",
            quoted(model),
            Config::FILE
        ));
    }
    for step in steps {
        console.say(&printable(&format!("        {step}")));
    }
    Ok(())
}

fn rust_test_of_skill(project: &Project, skill: &Skill) -> String {
    let (prompt, step) = prompt_and_step(skill);
    let subject = format!(".skill({:?})", project.skill_reference(&skill.folder));
    rust_test(&subject, &prompt, &step, &format!("skill_used({:?})", skill.name))
}

fn rust_test_of_instructions(file: &str) -> String {
    let subject = format!(".instructions({file:?})");
    rust_test(&subject, "List the files.", "shell: ls", "tool_used(\"shell\")")
}

fn rust_test(subject: &str, prompt: &str, step: &str, check: &str) -> String {
    let fields = [
        ("{{subject}}", subject.to_owned()),
        ("{{prompt}}", format!("{prompt:?}")),
        ("{{script}}", format!("{:?}", format!("[{step}]"))),
        ("{{check}}", format!("skilljig::{check}")),
    ];
    filled(include_str!("templates/skills.rs.in"), &fields)
}

const HOW_TO_RUN_RUST_TESTS: &str = "\nFor tests/skills.rs, run:\n  skilljig test -- cargo test --test skills\n\
    To pin a skill on Rust tests, add `-- cargo test` to `skilljig bless` too.";

/// What the first Rust test needs and the crate lacks. Cargo.toml is the user's, so it is only named.
fn commands_for_dependencies(manifest: &toml::Table) -> Vec<&'static str> {
    let has_runtime = ["rt", "rt-multi-thread"]
        .iter()
        .any(|runtime| has_dependency(manifest, "tokio", &["macros", runtime]));
    let needs = [
        (
            has_dependency(manifest, "skilljig", &[]),
            "cargo add --dev skilljig --no-default-features",
        ),
        (has_dependency(manifest, "rstest", &[]), "cargo add --dev rstest"),
        (
            has_runtime || has_dependency(manifest, "tokio", &["full"]),
            "cargo add --dev tokio --features macros,rt",
        ),
    ];
    needs.into_iter().filter(|(is_there, _)| !is_there).map(|(_, command)| command).collect()
}

/// Whether every test of the crate can use `name` with these `features`.
fn has_dependency(manifest: &toml::Table, name: &str, features: &[&str]) -> bool {
    let tables = ["dependencies", "dev-dependencies"].into_iter();
    let mut entries = Vec::from_iter(tables.filter_map(|table| manifest.get(table)?.get(name)));
    entries.retain(|entry| entry.get("optional").and_then(toml::Value::as_bool) != Some(true));
    let lists = entries.iter().filter_map(|entry| entry.get("features")?.as_array());
    let enabled = Vec::from_iter(lists.flatten().filter_map(toml::Value::as_str));
    !entries.is_empty() && features.iter().all(|feature| enabled.contains(feature))
}

/// The first settings, with the places in which the search found something.
fn settings(project: &Project) -> String {
    let mut text = include_str!("templates/skilljig.toml").to_owned();
    let evals = project.evals();
    if !evals.exists() && project.git_ignores(&evals.join("case.yaml")) {
        text += "\n# The folder of the cases. Git ignores the default one, evals.\nevals = \"skilljig-cases\"\n";
    }
    let folders = Elsewhere::of(project).included_folders(project);
    if !folders.is_empty() {
        text += "\n# Further places with skills and other tools' evals. \".\" is the whole repository.\ninclude = [\n";
        for (folder, tally) in folders {
            text += &format!("    {}, # {tally}\n", quoted(&folder));
        }
        text += "]\n";
    }
    text
}

/// A lock settles a project's set, so a first `bless` must write down what the search found.
pub(super) fn write_down_places(project: &Project, console: &Console) -> Result<Project> {
    if project.is_settled() || Elsewhere::of(project).included_folders(project).is_empty() {
        return Ok(project.clone());
    }
    write_if_new(project, &project.root.join(Config::FILE), &settings(project), console)?;
    Project::at(&project.root)
}

fn write_if_new(
    project: &Project,
    path: &std::path::Path,
    content: &str,
    console: &Console,
) -> Result<()> {
    let is_new = !path.exists();
    if is_new {
        project.confine(path)?;
        write_atomically(path, content.as_bytes())?;
    }
    let action = if is_new { "wrote" } else { "kept" };
    console.say(&printable(&format!("{action:<8}{}", project.shown(path))));
    Ok(())
}
