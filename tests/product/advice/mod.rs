//! Each command that a message advises is taken from the output, and pasted into a shell.

mod completeness;
mod pins;
mod repairs;
mod runs;
mod rust_tests;

use serde_json::json;

use crate::support::{Endpoint, Outcome, Project, call, shell, steps};

/// The names have a space, so that advice must quote them.
const CASE: &str = "my case";
const CASE_FILE: &str = "evals/my case.yaml";
const RULE: &str = ".claude/rules/house style.md";

/// What a user types in place of each placeholder.
const PLACEHOLDERS: [(&str, &str); 7] = [
    ("REASON", "'a good reason'"),
    ("\"…\"", "\"a good reason\""),
    ("NAME…", "'.claude/rules/house style.md'"),
    ("CASE", "'my case'"),
    ("COMMAND", "test"),
    ("BRANCH", "whole"),
    ("FILE", "evals/recordings/*/*.json"),
];

impl Project {
    /// Runs the command in `said` that has the shape of `like`. `completeness` reads these calls.
    #[track_caller]
    fn follow(&self, said: &Outcome, like: &str) -> Outcome {
        self.paste(&advice(said, |it| shape(it) == shape(like)))
    }

    /// Runs `command` with the advice in `said` that starts with `flag`.
    #[track_caller]
    fn add_flag(&self, said: &Outcome, command: &str, flag: &str) -> Outcome {
        self.paste(&format!("{command} {}", advice(said, |it| it.starts_with(flag))))
    }

    fn paste(&self, command: &str) -> Outcome {
        println!("$ {command}");
        self.sh(&format!("PATH=\"$(dirname \"$SKILLJIG\"):$PATH\"\n{command}"))
    }
}

/// The first advice in `said` that `is_wanted`. It is in backticks, or it is the end of a line.
#[track_caller]
fn advice(said: &Outcome, is_wanted: impl Fn(&str) -> bool) -> String {
    let text = said.text();
    let pattern = regex::Regex::new(r"(?m)`([^`\n]+)`|(?:^ *|: )((?:skilljig|git) [^`\n]+)$");
    let pattern = pattern.unwrap();
    let mut all = pattern.captures_iter(&text).map(|it| it.extract::<1>().1[0]);
    let Some(found) = all.find(|it| is_wanted(it)) else { panic!("no such advice in:\n{text}") };
    let fill = |command: String, (name, value): &(&str, &str)| {
        command.replace(&format!(" {name}"), &format!(" {value}"))
    };
    PLACEHOLDERS.iter().fold(found.to_owned(), fill)
}

/// The program, subcommand, flags and mode of `command`, without names and other values.
fn shape(command: &str) -> String {
    let words = shlex::split(command).unwrap_or_default();
    let of_one = |words: &[String]| {
        let words = Vec::from_iter(words.iter().skip_while(|word| word.contains('=')));
        let is_kept = |(place, word): &(usize, &&String)| {
            let is_subcommand = *place == 1 && word.chars().all(|it| it.is_ascii_lowercase());
            *place == 0 || is_subcommand || word.starts_with("--") || words[place - 1] == "--mode"
        };
        let kept = words.iter().enumerate().filter(is_kept);
        Vec::from_iter(kept.map(|(_, word)| word.as_str())).join(" ")
    };
    Vec::from_iter(words.split(|word| word == "&&").map(of_one)).join(" && ")
}

/// It loads the skill `s` if there is one, and makes the file `made`.
fn model() -> Endpoint {
    Endpoint::new(|seen| match seen.has("About s.") {
        true => steps(seen, &[call("Skill", json!({"skill": "s"})), shell("touch made")]),
        false => steps(seen, &[shell("touch made")]),
    })
}

/// It cannot reach Docker, so `clean` removes nothing there.
fn project() -> Project {
    let project = Project::on("bubblewrap");
    let nowhere = format!("unix://{}", project.path("../no-engine").display());
    project.env("DOCKER_HOST", &nowhere)
}

/// A project with `RULE`, and a case that covers it and has these further `keys`.
fn with_case(keys: &str) -> Project {
    let project = project();
    let usual = format!("instructions: [{RULE}]\nprompt: Go.\ntrials: 1\nchecks: [changed: made]");
    project.write(RULE, "Keep lines short.\n").case(CASE, &format!("{usual}\n{keys}\n"));
    project
}

fn scripted() -> Project {
    with_case("script: [shell: touch made]")
}

/// The case is recorded, and `RULE` is pinned on it.
fn recorded(model: &Endpoint) -> Project {
    let project = with_case("").with_endpoint(model);
    project.run("bless --mode record").exits(0);
    project
}
