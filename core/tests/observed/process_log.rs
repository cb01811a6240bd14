//! What counts as having run.

use skilljig_core::check::Truth::{Fails, Holds};

use crate::scene::Scene;

#[test]
fn reading_naming_or_missing_a_script_is_not_running_it() {
    let derived = Scene::open("logs/scripts_and_modules").derive();
    let [only_looked, ran_it] = derived.findings() else { panic!("{}", derived.report()) };
    assert_eq!([only_looked.result, ran_it.result], [Fails, Holds]);
    derived.says(&["programs that ran: cat, bash\n"]);
}

#[test]
fn an_interpreter_that_cannot_open_its_script_or_module_has_not_run_it() {
    Scene::open("logs/scripts_and_modules").assert_table(&[
        ("ran: unreadable.sh", Fails),
        ("ran: absent", Fails),
        ("ran: json.tool", Holds),
    ]);
}

#[test]
fn a_module_that_python_runs_counts_for_its_file() {
    Scene::open("logs/scripts_and_modules").assert_table(&[
        ("ran: tools.wipe", Holds),
        ("none: [ran: {program: wipe.py, args: [now]}]", Fails),
    ]);
}

#[test]
fn the_process_log_shows_what_ran_when_a_hook_rewrites_a_call() {
    let scene = Scene::open("hooks/rewritten_call");
    let run = scene.assert_table(&[("tool_used: {name: shell, input: touch asked}", Holds)]).run;
    let processes = Vec::from_iter(run.processes().unwrap().iter().map(ToString::to_string));
    assert_eq!(processes, ["touch actual  [exit 0]"]);
}
