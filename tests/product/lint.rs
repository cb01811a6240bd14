//! `skilljig lint`. Nothing here needs Docker.

use rstest::rstest;

use crate::support::Project;

/// Each finding as "level rule line", without those about coverage.
fn findings(project: &Project, args: &str) -> Vec<String> {
    let report = project.run(&format!("lint --json {args}")).json();
    let all = report["findings"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|finding| finding["rule"] != "uncovered");
    let text = |value: &serde_json::Value| {
        value.as_str().filter(|text| !text.is_empty()).unwrap().to_owned()
    };
    all.inspect(|finding| drop(text(&finding["fix"])))
        .map(|finding| {
            format!("{} {} {}", text(&finding["level"]), text(&finding["rule"]), finding["line"])
        })
        .collect()
}

#[rstest]
#[case::sound("---\nname: s\ndescription: >\n  Folded\n  text.\nmetadata: {a: b}\n---\n[here](notes.md#top) [web](https://example.invalid) [text](url) `src/app.py`\n```\n[x](gone.md)\n```", "", &[])]
#[case::no_frontmatter("Just text.", "", &["error frontmatter 1"])]
#[case::bad_yaml("---\nname: s\ndescription: [oops\n---\n", "", &["error frontmatter 3"])]
#[case::no_description("---\nname: s\n---\n", "", &["error no-description 1"])]
#[case::a_colon_for_claude("---\nname: s\ndescription: Use when: asked\n---\n", "", &["warning unquoted-colon 3"])]
#[case::a_colon_for_codex("---\nname: s\ndescription: Use when: asked\n---\n", "--agent codex", &["warning unquoted-colon 3"])]
#[case::plain_metadata_for_codex("---\nname: s\ndescription: D\nmetadata: text\n---\n", "--agent codex", &["error key-form 4"])]
#[case::another_name("---\nname: t\ndescription: D\n---\n", "", &["warning name-mismatch 2"])]
#[case::a_name_with_capitals("---\nname: My Skill\ndescription: D\n---\n", "", &["warning name-form 2"])]
#[case::claudes_own_key("---\nname: s\ndescription: D\ncontext: fork\nversion: 1\n---\n", "", &["warning unknown-key 5"])]
#[case::that_key_for_codex("---\nname: s\ndescription: D\ncontext: fork\n---\n", "--agent codex", &["warning unknown-key 4"])]
#[case::dangling("---\nname: s\ndescription: D\n---\nSee [this](gone.md).\n\nRun `scripts/gone.sh`.", "", &["warning dangling-reference 5", "warning dangling-reference 7"])]
#[case::dangling_with_arguments_or_its_folder("---\nname: s\ndescription: D\n---\nRun `scripts/gone.sh --all` or `scripts/run.sh a.txt`.\n\nRead `references/style.md`, write `assets/logo.png`.", "", &["warning dangling-reference 5", "warning dangling-reference 7"])]
fn a_skill_gets_the_same_findings_however_it_was_saved(
    #[case] text: &str,
    #[case] args: &str,
    #[case] expected: &[&str],
) {
    let project = Project::new();
    project.write("skills/s/notes.md", "").write("skills/s/scripts/run.sh", "");
    for saved in [text.to_owned(), format!("\u{feff}{}", text.replace('\n', "\r\n"))] {
        assert_eq!(findings(project.write("skills/s/SKILL.md", &saved), args), expected);
    }
}

#[test]
fn every_skill_is_found_and_one_bad_skill_does_not_stop_the_rest() {
    let project = Project::new();
    let sound = |name: &str, length| {
        format!("---\nname: {name}\ndescription: {}\n---\n", "x".repeat(length))
    };
    project
        .write(".claude/skills/a/SKILL.md", &sound("a", 1600))
        .write(".claude/skills/a/inner/SKILL.md", &sound("inner", 1100));
    project.write("pack/b/skill.md", &sound("b", 9)).write("pack/c/SKILL.md", &sound("b", 8));
    project.sh("mkdir pack/d && printf '\\377' >pack/d/SKILL.md && ln -s nowhere .claude/skills/gone && ln -s a .claude/skills/alias").exits(0);
    let expected = [
        "error long-description 3",
        "warning long-description 3",
        "error dangling-link 1",
        "error file-name 1",
        "warning duplicate-name 2",
        "warning name-mismatch 2",
        "error unreadable 1",
    ];
    assert_eq!(findings(&project, ""), expected);
    assert_eq!(project.run("lint --json").exits(1).json()["skills"].as_array().unwrap().len(), 5);
    project.run("lint .claude/skills/a/inner").exits(0).says(&["1 skill, 0 errors, 2 warnings"]);
    Project::new().run("lint").exits(2).says(&["there is no skill here"]);
}

#[test]
fn a_listing_that_claude_code_would_cut_is_reported_once() {
    let project = Project::new();
    for number in 0..100 {
        project.write(
            &format!("skills/s{number}/SKILL.md"),
            &format!("---\nname: s{number}\ndescription: {}\n---\n", "x".repeat(500)),
        );
    }
    assert_eq!(
        [findings(&project, ""), findings(&project, "--agent codex")],
        [vec!["warning long-listing 1"], vec![]]
    );
}

#[test]
fn uncovered_skills_and_weak_or_broken_cases_are_reported() {
    let project = Project::new();
    project.skill("tested", "Body.").skill("evaluated", "Body.").skill("lonely", "Body.");
    project
        .write("skills/evaluated/evals/evals.json", r#"[{"prompt": "P", "expectations": ["E"]}]"#);
    project
        .case("weak", "skills: [tested]\nprompt: Go\nchecks: [none: [changed: a]]")
        .case("typo", "prompt: Go\nchecks:\n  - tool_used: Bsah");
    let outcome = project.run("lint").exits(1).says(&[
        "skills/lonely/SKILL.md:1: warning: no case covers",
        "evals/weak.yaml:1: warning: an agent that",
        "evals/typo.yaml:3: error",
        "fix: did you mean `Bash`?",
    ]);
    outcome.says(&["3 skills, 1 error, 2 warnings"]);
}
