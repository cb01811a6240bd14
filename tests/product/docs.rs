//! The manual's cases, settings, commands, links and map are true.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

use crate::support::{Project, assert_has};

fn files_below(folder: &str) -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(folder).into_iter().flatten();
    entries.map(|entry| entry.into_path()).filter(|path| path.is_file()).collect()
}

fn pages() -> Vec<(PathBuf, String)> {
    let docs = [files_below("docs"), files_below("skills/skilljig")].concat();
    let docs = docs.into_iter().filter(|it| it.extension().is_some_and(|it| it == "md"));
    let pages = ["README.md", "ARCHITECTURE.md", "CONTRIBUTING.md", "CHANGELOG.md"]
        .map(PathBuf::from)
        .into_iter()
        .chain(docs);
    pages.map(|page| (page.clone(), fs::read_to_string(page).unwrap())).collect()
}

/// The README's come first. `guides` runs those that a guide tells its reader to save.
fn blocks(language: &str) -> Vec<String> {
    let manual: String = pages().into_iter().map(|(_, text)| text).collect();
    let block = Regex::new(&format!("(?s)(`:\n\n)?```{language}\n(.*?)```")).unwrap();
    let unsaved = block.captures_iter(&manual).filter(|it| language == "sh" || it.get(1).is_none());
    let found = Vec::from_iter(unsaved.map(|found| found[2].to_owned()));
    assert!(!found.is_empty());
    found
}

#[test]
fn the_readmes_case_passes_and_then_fails_as_shown() {
    let project = Project::on("bubblewrap");
    project.with_examples().sh("rm evals/*.yaml; rm -r evals/fixtures").exits(0);
    project.case("readme", &blocks("yaml")[0]).run("test").exits(0);
    project.replace("skills/weather-api-security/SKILL.md", "Never write", "Avoid writing");
    assert_has(project.run("test").exits(1).stdout, &[&blocks("text")[0]]);
}

#[test]
fn every_case_and_setting_is_accepted() {
    let project = Project::new();
    // That case needs the settings that are replaced below.
    project.with_examples().sh("rm evals/real-model.yaml").exits(0);
    project.skill("release-notes", "Body.").write(".claude-plugin/plugin.json", r#"{"name": "p"}"#);
    for mut case in blocks("yaml").into_iter().skip(1) {
        let has = |case: &str, key: &str| case.lines().any(|line| line.starts_with(key));
        let has_other_prompts = has(&case, "turns:") || has(&case, "triggers:");
        for (key, line) in [("prompt:", "prompt: Go\n"), ("checks:", "checks: [ran: ls]\n")] {
            if !(has(&case, key) || key == "prompt:" && has_other_prompts) {
                case += line;
            }
        }
        project.case("example", &case).run("list evals/example.yaml").exits(0);
    }
    project.sh("cd scaffolds/weather-api; touch requirements.txt Dockerfile").exits(0);
    // .ci/packaging uses those for Cargo.toml.
    let is_for_cargo =
        |it: &String| it.starts_with("[dev-dependencies]") || it.starts_with("[[test]]");
    for settings in blocks("toml").into_iter().filter(|it| !is_for_cargo(it)) {
        let file = if settings.contains("packages =") || settings.contains("dockerfile =") {
            "scaffolds/weather-api/scaffold.toml"
        } else {
            "skilljig.toml"
        };
        project.write(file, &settings).run("list").exits(0);
    }
}

#[test]
fn every_key_of_a_case_and_every_check_is_in_the_reference() {
    let schema: serde_json::Value =
        serde_json::from_str(include_str!("../../docs/case.schema.json")).unwrap();
    for (definition, page) in [("Case", "cases"), ("Check", "checks")] {
        let page = fs::read_to_string(format!("docs/reference/{page}.md")).unwrap();
        let definition = &schema["definitions"][definition];
        let forms = definition["oneOf"].as_array().cloned().unwrap_or(vec![definition.clone()]);
        for key in forms.iter().flat_map(|form| form["properties"].as_object().unwrap().keys()) {
            let is_there = [":", "`"].iter().any(|end| page.contains(&format!("`{key}{end}")));
            assert!(is_there || key == "$schema", "{key}");
        }
    }
}

#[test]
fn every_command_line_has_flags_that_exist() {
    let (project, call) =
        (Project::new(), Regex::new(r"(?m)(?:^|=\S+ )skilljig ([^#>\n]+)").unwrap());
    for line in call.captures_iter(&blocks("sh").concat()) {
        let flags = line[1].split(" -- ").next().unwrap();
        project.sh(&format!("$SKILLJIG {flags} --help")).exits(0);
    }
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let link = Regex::new(r"\]\(([^)#:]+)(?:#([^)]+))?\)").unwrap();
    let anchor = |heading: &str| {
        heading.to_lowercase().replace(['#', '`', ',', ':', '.'], "").trim().replace(' ', "-")
    };
    for (page, text) in pages() {
        for found in link.captures_iter(&text) {
            let target = page.with_file_name(&found[1]);
            let has = |wanted: &str| {
                fs::read_to_string(&target)
                    .unwrap()
                    .lines()
                    .any(|it| it.starts_with('#') && anchor(it) == wanted)
            };
            assert!(
                target.exists() && found.get(2).is_none_or(|it| has(it.as_str())),
                "{page:?}: {}",
                &found[0]
            );
        }
    }
}

#[test]
fn each_module_is_on_the_map_and_uses_only_those_before_it() {
    let map = fs::read_to_string("ARCHITECTURE.md").unwrap();
    let rows =
        map.lines().filter(|line| line.starts_with("| `")).filter_map(|row| row.split('|').nth(1));
    let order = Vec::from_iter(rows.flat_map(|row| row.split('`').skip(1).step_by(2)));
    let import = Regex::new(r"\bcrate::(\w+)::").unwrap();
    for file in [files_below("core/src"), files_below("src")].concat() {
        // Both crates have a `sandbox`, and the core's table is the first.
        let place = |name: &str| match file.starts_with("core") {
            true => order.iter().position(|it| *it == name),
            false => order.iter().rposition(|it| *it == name),
        };
        let in_src = file.iter().skip_while(|part| *part != "src").nth(1).unwrap();
        let module = Path::new(in_src).file_stem().unwrap().to_str().unwrap();
        // Those two serve modules at every level.
        if !["lib", "main", "advice", "legacy"].contains(&module) {
            let own = place(module).unwrap_or_else(|| panic!("{module} is not on the map"));
            for used in import.captures_iter(&fs::read_to_string(&file).unwrap()) {
                let is_allowed = ["advice", "legacy"].contains(&&used[1])
                    || place(&used[1]).is_none_or(|its| its <= own);
                assert!(is_allowed, "{file:?} uses {}", &used[1]);
            }
        }
    }
}
