//! `skilljig init`: the files for a first run. It never overwrites anything.

use std::path::PathBuf;

use serde_json::Value;

use super::console::Console;
use crate::error::Result;
use crate::input::skill::{INSTRUCTION_FILES, SKILL_FILE, Skill, folder_name};
use crate::project::{Config, Project};
use crate::suite::Exit;
use crate::util::stored::{to_json, write_atomically};
use crate::util::text::{file_name_for, pattern, printable};

const EXAMPLE_SKILL: &str = "greeting";

pub(super) fn run(project: &Project, console: &Console) -> Result<Exit> {
    let write = |path: PathBuf, content: &str| write_if_new(project, &path, content, console);
    write(project.root.join(Config::FILE), include_str!("templates/skilljig.toml"))?;
    write(
        project.root.join(".github/workflows/skilljig.yml"),
        &include_str!("templates/workflow.yml").replace("{{version}}", env!("CARGO_PKG_VERSION")),
    )?;
    // Hidden, so that it is not taken for a case.
    write(project.evals().join(".schema.json"), &to_json(&crate::case::schema()))?;

    let instructions = INSTRUCTION_FILES.into_iter().find(|name| project.root.join(name).is_file());
    let mut names = skill_names(project);
    if names.is_empty() && instructions.is_none() {
        write(
            project.root.join("skills").join(EXAMPLE_SKILL).join(SKILL_FILE),
            include_str!("templates/SKILL.md"),
        )?;
        names.push(format!("skills/{EXAMPLE_SKILL}"));
    }
    let covered: Vec<PathBuf> = crate::case::discover(project)
        .unwrap_or_default()
        .iter()
        .flat_map(|case| &case.skills)
        .filter_map(|name| project.skill_folder(name).ok())
        .collect();
    for name in names {
        match project.skill(&name) {
            Ok(skill) if covered.contains(&skill.folder) => {}
            Ok(skill) => write(
                project.evals().join(file_name_for(&skill.name) + ".yaml"),
                &first_case(project, &skill),
            )?,
            Err(error) => console.say(&printable(&format!("skipped {name}: {error}"))),
        }
    }
    if let Some(file) = instructions {
        write(
            project.evals().join("instructions.yaml"),
            &include_str!("templates/instructions.yaml").replace("{{file}}", file),
        )?;
    }
    console.say(
        "\nNext: `skilljig test` runs these with a scripted stand-in for the model, for free.",
    );
    console.say("Then give each case a real prompt, and run `skilljig bless --mode record`.");
    Ok(Exit::Passed)
}

/// The skills in the usual places by name, and all others in the repository by path.
fn skill_names(project: &Project) -> Vec<String> {
    let usual = project.skill_folders();
    let not_ours = [project.scaffolds(), project.evals()];
    let walk = walkdir::WalkDir::new(&project.root)
        .max_depth(6)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(|entry| {
            let is_foreign = pattern!(r"^(\..*|node_modules|target|vendor|venv)$")
                .is_match(&folder_name(entry.path()));
            entry.depth() == 0
                || !(is_foreign
                    || not_ours.iter().chain(&usual).any(|folder| folder == entry.path()))
        });
    let others = walk
        .flatten()
        .filter(|entry| entry.path().join(SKILL_FILE).is_file())
        .map(|entry| format!("./{}", project.shown(entry.path())));
    usual.iter().map(|folder| folder_name(folder)).chain(others).collect()
}

fn first_case(project: &Project, skill: &Skill) -> String {
    let quoted = |text: &str| Value::from(text).to_string();
    let reference = project.skill_reference(&skill.folder);
    // The model cannot choose an unlisted skill, so the case opens its file instead.
    let (prompt, step) = match skill.frontmatter.is_unlisted() {
        true => (
            format!("Read and follow the {} skill.", skill.name),
            format!("read: {}", quoted(&format!("{{{{skills}}}}/{}/{SKILL_FILE}", skill.name))),
        ),
        false => (
            format!("Use the {} skill, then say in one line what it is for.", skill.name),
            format!("skill: {}", quoted(&skill.name)),
        ),
    };
    let fields = [
        ("{{skill}}", quoted(&reference)),
        ("{{prompt}}", quoted(&prompt)),
        ("{{name}}", quoted(&skill.name)),
        ("{{step}}", step),
    ];
    fields.iter().fold(include_str!("templates/case.yaml").to_owned(), |case, (field, value)| {
        case.replace(field, value)
    })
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
