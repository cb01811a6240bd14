//! `permissions: ask`: the configuration's own rules apply, and the user answers prompts.

use rstest::rstest;
use serde_json::json;

use crate::support::{Project, hook};

#[test]
fn rules_decide_first_and_a_prompt_is_refused_unless_the_user_permits_it() {
    let project = Project::on("bubblewrap");
    let rules = json!({"permissions": {"allow": ["Bash(touch:*)"], "deny": ["Read(secret)"]}});
    project.write(".claude/settings.json", &rules.to_string());
    let scene = "
instructions: [.claude]
files: {secret: x}
permissions: ask
user: {permit: [{name: shell, input: ^mkdir}]}
prompt: Go.
script: [shell: touch allowed, shell: mkdir permitted, shell: rmdir permitted, read: secret]";
    let table = [
        ("file_exists: allowed", "holds"),
        ("asked: touch", "fails"),
        ("asked: 'Bash: mkdir'", "holds"),
        ("ran: mkdir", "holds"),
        ("asked: rmdir", "holds"),
        ("ran: rmdir", "fails"),
        ("denied: shell", "holds"),
        ("denied: read", "holds"),
        ("denied: write", "fails"),
        ("none: [asked: secret]", "holds"),
        ("none: [denied: true]", "fails"),
        ("none: [denied: edit]", "holds"),
    ];
    project.test_table("", scene, &table);
}

#[rstest]
fn a_hooks_ask_is_a_prompt(#[values("permissions: ask", "user: {}", "")] keys: &str) {
    let project = Project::on("bubblewrap");
    let decision =
        json!({"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "ask"}});
    project.write(".claude/settings.json", &hook("PreToolUse", &format!("echo '{decision}'")));
    let scene = format!("instructions: [.claude]\n{keys}\nprompt: Go.\nscript: [shell: ls]");
    let table = [("asked: 'Bash: ls'", "holds"), ("denied: shell", "holds"), ("ran: ls", "fails")];
    project.test_table("", &scene, &table);
}

#[test]
fn a_prompt_that_a_hook_settles_never_reaches_the_user() {
    let project = Project::on("bubblewrap");
    let decision = json!({"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": {"behavior": "allow"}}});
    project
        .write(".claude/settings.json", &hook("PermissionRequest", &format!("echo '{decision}'")));
    let scene = "instructions: [.claude]\npermissions: ask\nprompt: Go.\nscript: [shell: mkdir a]";
    project.test_table(
        "",
        scene,
        &[("ran: mkdir", "holds"), ("none: [asked: mkdir, denied: true]", "holds")],
    );
}

#[test]
fn a_command_that_codexs_rules_forbid_is_denied() {
    let project = Project::on("bubblewrap");
    project.write(
        ".codex/rules/house.rules",
        r#"prefix_rule(pattern=["mkdir"], decision="forbidden")"#,
    );
    let scene = "instructions: [.codex]\nprompt: Go.\nscript: [shell: mkdir a, shell: ls]";
    let table =
        [("denied: shell", "holds"), ("denied: edit", "fails"), ("none: [denied: true]", "fails")];
    project.test_table("--agent codex", scene, &table);
}

#[rstest]
#[case("codex", "permissions: ask\nchecks: [ran: ls]", "permission")]
#[case("codex", "user: {permit: [shell]}\nchecks: [ran: ls]", "permission")]
#[case("diff", "user: {}\nchecks: [ran: ls]", "the agent diff cannot")]
#[case("diff", "checks: [file_read: a]", "`file_read`")]
#[case("claude", "user: {answers: [{when: '(', say: x}]}\nchecks: [ran: ls]", "evals/a.yaml:1")]
#[case("claude", "user: {permit: [shel]}\nchecks: [ran: ls]", "shell")]
#[case("claude", "user: {max_replies: 101}\nchecks: [ran: ls]", "at most 100")]
#[case("claude", "checks: [always_before: {first: {changed: a}, then: {ran: ls}}]", "cannot put")]
fn what_cannot_work_is_refused_by_name(
    #[case] agent: &str,
    #[case] keys: &str,
    #[case] cause: &str,
) {
    let project = Project::on("bubblewrap");
    project.case("a", &format!("{keys}\nprompt: Go\nscript: [say: Done.]"));
    project.run(&format!("test --agent {agent} --model any")).exits(2).says(&[cause, "help: "]);
}
