//! What is under test, and would never be loaded where it lies, is an error that gives the cause.

use rstest::rstest;
use skilljig_core::verdict::Outcome::{Error, Pass};

use crate::scene::{Scene, TempProject};

fn causes(scene: &str) -> String {
    let reason = Scene::open(scene).derive().is(Error).result.reason.unwrap();
    let has_help = |line: &&str| line.starts_with("help: ");
    assert_eq!(reason.lines().filter(has_help).count() * 2, reason.lines().count(), "{reason}");
    Vec::from_iter(reason.lines().filter(|line| !has_help(line))).join("\n")
}

#[rstest]
fn ordinary_configuration_gets_no_error_and_no_warning(
    #[values("loading/ordinary", "loading/cwd_with_its_settings")] scene: &str,
) {
    Scene::open(scene).derive().is(Pass).has_no_warning();
}

#[test]
fn a_skill_in_a_group_folder_of_the_agents_own_does_not_pass_by_being_moved() {
    insta::assert_snapshot!(causes("loading/skill_in_a_group"), @"Claude Code does not load the skill .claude/skills/ops/guard: Claude Code looks only one level below the skills folder");
    // For Codex, that folder is as neutral as any.
    Scene::open_for("loading/skill_in_a_group", "codex").derive().is(Pass).has_no_warning();
}

#[test]
fn a_skill_in_a_group_folder_is_found_through_a_link() {
    let project = TempProject::new();
    project.write(".claude/skills/ops/guard/SKILL.md", "---\ndescription: D\n---\nBody.");
    let case = "{skills: [.claude/skills/ops/guard], prompt: Go, checks: [ran: ls]}";
    assert_eq!(project.plan(case).injected.expected.buried_skills.len(), 1);
    std::os::unix::fs::symlink("ops/guard", project.root().join(".claude/skills/guard")).unwrap();
    assert_eq!(project.plan(case).injected.expected.buried_skills, []);
}

#[test]
fn an_import_that_git_ignores_may_be_missing() {
    let project = TempProject::new();
    project.write("CLAUDE.md", "@mine.md\n@ours.md").write(".gitignore", "mine.md");
    let mut git = std::process::Command::new("git");
    git.args(["init", "-q"]).current_dir(project.root()).env_remove("GIT_DIR");
    assert!(git.status().unwrap().success());
    let plan = project.plan("{instructions: [CLAUDE.md], prompt: Go, checks: [ran: ls]}");
    let expected = plan.injected.expected.imports.iter().map(|import| &*import.mention);
    assert_eq!(Vec::from_iter(expected), ["ours.md"]);
}

#[test]
fn a_misplaced_skill_inside_a_folder_under_test_is_named() {
    insta::assert_snapshot!(causes("loading/skills"), @r#"
    the agent skipped the hooks of the skill hooked: hooks.PreToolUse.0: Hook matcher "hooks" must be an array of hook entries; received undefined — a PreToolUse/PermissionRequest hook that cannot be loaded may be what guards the permissions declared beside it, so nothing it sits in is applied until the entry is fixed or removed (the skill loads with no hooks and no allowed-tools)
    Claude Code does not load the skill .claude/skills/loose.md: the file is not in a folder of its own
    Claude Code does not load the skill .claude/skills/ops/guard: Claude Code looks only one level below the skills folder
    Claude Code does not load the skill .claude/skills/simplify.md: the file is not in a folder of its own
    Claude Code does not load the skill .claude/skills/small/skill.md: the file's name must be SKILL.md, in capitals
    "#);
}

#[test]
fn a_misplaced_skill_that_the_project_excludes_need_not_load() {
    let scene = Scene::open("loading/skills");
    let excluded = "exclude = ['.claude/skills/loose.md', './.claude/skills/ops/']";
    scene.project.write("skilljig.toml", excluded);
    let reason = scene.derive().result.reason.unwrap();
    assert!(reason.contains("simplify.md"), "{reason}");
    assert!(!reason.contains("loose.md") && !reason.contains("ops/guard"), "{reason}");
}

#[test]
fn a_subagent_that_is_dropped_is_named_with_the_cause() {
    insta::assert_snapshot!(causes("loading/subagents"), @"
    Claude Code does not load the subagent .claude/agents/empty.md: its `hooks` is not a map from events to hooks
    Claude Code does not load the subagent .claude/agents/late.md: its frontmatter cannot be read, or does not start on the first line
    Claude Code does not load the subagent .claude/agents/mute.md: it has no `description`
    Claude Code loads only one of the subagents .claude/agents/one.md and .claude/agents/two.md: they have the same `name`
    ");
}

#[test]
fn a_command_a_rule_or_an_import_that_does_not_arrive_is_named() {
    insta::assert_snapshot!(causes("loading/texts"), @"
    Claude Code does not load the command web/.claude/commands/ship.md: Claude Code looks only in the folder where it starts, and in the folders above that
    Claude Code does not load the rule .claude/rules/cursor.mdc: only .md files are read as rules
    Claude Code does not load the file .claude/rules/style.md: some or all of its text did not reach the model
    CLAUDE.md imports @docs/flows.md, but the agent has no file docs/flows.md
    docs/4.md imports docs/5.md, which never reached the model
    ");
}

#[test]
fn settings_that_are_dropped_or_not_looked_for_are_named() {
    insta::assert_snapshot!(causes("loading/settings"), @"
    the agent skipped all or part of ~/.claude/settings.json: model: Expected string, but received number
    the agent skipped all or part of .claude/settings.json: hooks.PreToolUse.0: Invalid hook matcher (matcher: Invalid input: expected string, received array) — a PreToolUse/PermissionRequest hook that cannot be loaded may be what guards the permissions declared beside it, so nothing it sits in is applied until the entry is fixed or removed.
    Claude Code does not load the hooks in .claude/hooks.json: it does not look for hooks in that file
    ");
}

#[test]
fn a_setting_that_switches_hooks_off_is_named() {
    insta::assert_snapshot!(causes("loading/hooks_switched_off"), @"Claude Code loads no hook: ~/.claude/settings.json sets `disableAllHooks`");
}

#[test]
fn settings_that_cwd_keeps_from_loading_are_named() {
    insta::assert_snapshot!(causes("loading/cwd"), @"Claude Code does not load .claude/settings.json, or any hook in it: it reads that file only in the folder where it starts, which is api here");
}

#[test]
fn the_misplaced_parts_of_a_plugin_are_named() {
    insta::assert_snapshot!(causes("loading/plugin"), @"
    the agent skipped hooks of the plugin kit: hooks.Stop.0.hooks.0: Invalid command hook (timeout: Invalid input: expected number, received string); entry ignored
    the agent skipped all or part of kit/agents/checker.md: sets hooks, which is ignored for plugin agents. Use .claude/agents/ for this level of control.
    Claude Code does not load the hooks in kit/.claude-plugin/hooks/hooks.json: it does not look for hooks in that file
    Claude Code does not load the skill kit/skills/ops/guard: Claude Code looks only one level below the skills folder
    Claude Code does not load the folder kit/.claude-plugin/commands: only the manifest belongs in .claude-plugin
    ");
}

#[test]
fn a_hook_that_codex_skips_is_named() {
    insta::assert_snapshot!(causes("loading/codex_hooks"), @"the agent skipped all or part of .codex/hooks.json: skipping prompt hook in /workspace/.codex/hooks.json: prompt hooks are not supported yet");
}
