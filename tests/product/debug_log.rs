//! `-v`, and the debug log in a run's folder.

use crate::support::{Answer, Endpoint, Project, assert_has, shell, steps};

const KEY: &str = "a-key-for-no-log";

#[test]
fn the_log_tells_each_step_of_a_run_and_never_the_key() {
    let endpoint = Endpoint::new(|seen| match seen.number {
        0 => Answer::Raw(500, "", format!("no luck with {KEY}")),
        _ => steps(seen, &[shell("touch made")]),
    });
    let project = Project::new().with_endpoint(&endpoint).env("ANTHROPIC_API_KEY", KEY);
    project.case("a", "{prompt: Go, trials: 1, checks: [changed: made]}");
    let verbose = project.run("test -v --mode live").exits(0).stderr;
    let log = project.sh("cat .skilljig/runs/*/debug.log").exits(0).stdout;
    for text in [&verbose, &log] {
        assert_has(
            text,
            &["started", "the agent asks the model", "no luck with [key]", "trial ended"],
        );
        assert!(!text.contains(KEY));
    }
    project.run("test --mode live").exits(0).lacks("DEBUG");
}
