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
#[case::no_frontmatter("Just text.", "", &["warning frontmatter 1"])]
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
    // Codex drops a file with a byte order mark, which has its own finding.
    let mark = if args.contains("codex") { "" } else { "\u{feff}" };
    for saved in [text.to_owned(), format!("{mark}{}", text.replace('\n', "\r\n"))] {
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
    Project::new().run("lint").exits(2).says(&["found no skill or other agent configuration"]);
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
    insta::assert_snapshot!(project.run("lint").exits(1).for_snapshot());
}

#[rstest]
#[case::a_description_cut_by_a_comment("s", "---\nname: s\ndescription: Use for boards #28 and files.\n---\n", "", &["error cut-description 3"])]
#[case::a_byte_order_mark_for_codex("s", "\u{feff}---\nname: s\ndescription: D\n---\n", "--agent codex", &["error byte-order-mark 1"])]
#[case::a_byte_order_mark_for_claude("s", "\u{feff}---\nname: s\ndescription: D\n---\n", "", &[])]
#[case::a_long_description_for_codex("s", &format!("---\nname: s\ndescription: {}\n---\n", "x".repeat(1400)), "--agent codex", &["error long-description 3"])]
#[case::a_folder_that_claude_code_keeps_for_itself("synced", "---\nname: synced\ndescription: D\n---\n", "", &["error reserved-name 1"])]
#[case::an_example_path("s", "---\nname: s\ndescription: D\n---\n- **Examples**: `references/finance.md` for schemas\n\nKeep notes, e.g. in `references/notes.md`.", "", &[])]
fn what_an_agent_drops_or_cuts_is_an_error(
    #[case] folder: &str,
    #[case] text: &str,
    #[case] args: &str,
    #[case] expected: &[&str],
) {
    let project = Project::new();
    assert_eq!(findings(project.write(&format!("skills/{folder}/SKILL.md"), text), args), expected);
}

#[test]
fn unlisted_skills_copies_and_plugin_evals_raise_no_false_alarm() {
    let project = Project::new();
    for number in 0..30 {
        let text = format!(
            "---\nname: s{number}\ndescription: {}\ndisable-model-invocation: true\n---\n",
            "x".repeat(1000)
        );
        project.write(&format!("plugin/skills/s{number}/SKILL.md"), &text);
    }
    project.write("plugin/.claude-plugin/plugin.json", r#"{"name": "p"}"#);
    project
        .write("plugin/evals/a/prompt.md", "Go")
        .write("plugin/evals/a/graders/g.md", "---\ntype: llm\n---\nGood.");
    project
        .skill("s", "Body.")
        .write("skills/s/evals/evals.json", r#"[{"prompt": "P", "expectations": ["E"]}]"#);
    project.sh("mkdir -p .agents/skills && cp -r skills/s .agents/skills").exits(0);
    project.run("lint --strict").exits(0);
}
