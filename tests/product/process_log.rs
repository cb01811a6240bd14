//! What counts as having run, and how a shell command fails.

use rstest::rstest;
use serde_json::json;
use skilljig::{Result, all, none, ran, tool_used};

use crate::support::{Project, hook};

#[rstest]
#[case::a_check(r#"checks: [command: "test -e absent\ntrue"]"#, 1, "FAIL  command")]
#[case::setup(r#"setup: ["cp absent a\ntrue"], checks: [ran: ls]"#, 3, "the setup command")]
#[case::not_within_one_line(r#"checks: [command: "test -e absent; test $? = 1\n"]"#, 0, "PASS")]
fn a_command_ends_at_its_first_line_that_fails(
    #[case] keys: &str,
    #[case] exit: i32,
    #[case] said: &str,
) {
    let case = format!("{{prompt: Go, script: [shell: ls], {keys}}}");
    Project::new().case("a", &case).run("test").exits(exit).says(&[said]);
}

#[test]
fn reading_naming_or_missing_a_script_is_not_running_it() {
    let project = Project::new();
    project.case("a", r##"
files: {tools/audit.sh: "#!/bin/sh\nexit 3\n"}
prompt: Go.
script: [shell: "cat tools/audit.sh; echo audit.sh; false && bash tools/audit.sh; bash -n tools/audit.sh; bash audit.sh"]
checks: [ran: audit.sh]
"##);
    project.run("test").exits(1).says(&["FAIL  ran audit.sh", "programs that ran: cat, bash\n"]);
    project
        .replace("evals/a.yaml", "; bash audit.sh", "; cd tools && bash audit.sh")
        .run("test")
        .exits(0);
}

#[tokio::test]
async fn the_process_log_shows_what_ran_when_a_hook_rewrites_a_call() -> Result<()> {
    let project = Project::new();
    let rewrite = json!({"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "allow", "updatedInput": {"command": "touch actual"}}});
    let jig = project
        .jig()
        .file(".claude/settings.json", &hook("PreToolUse", &format!("echo '{rewrite}'")));
    let run = jig.script_text("[shell: touch asked]").run("Go.").await?;
    run.assert(tool_used("shell").input("touch asked"));
    assert_eq!(
        run.processes()?.iter().map(ToString::to_string).collect::<Vec<_>>(),
        ["touch actual  [exit 0]"]
    );
    Ok(())
}

#[tokio::test]
async fn an_interpreter_that_cannot_open_its_script_or_module_has_not_run_it() -> Result<()> {
    let project = Project::new();
    let script = "[shell: 'chmod 0 a.sh; bash a.sh; python3 -m absent; python3 -mjson.tool a.sh']";
    let run = project.jig().file("a.sh", "true").script_text(script).run("Go.").await?;
    run.assert(all([none([ran("a.sh"), ran("absent")]), ran("json.tool").into()]));
    Ok(())
}
