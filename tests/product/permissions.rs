//! A case whose user or permissions cannot work with its agent is refused before the run.

use rstest::rstest;

use crate::support::Project;

#[rstest]
#[case("codex", "permissions: ask\nchecks: [ran: ls]", "permission")]
#[case("codex", "user: {permit: [shell]}\nchecks: [ran: ls]", "permission")]
#[case("diff", "user: {}\nchecks: [ran: ls]", "the agent diff cannot")]
#[case("diff", "checks: [file_read: a]", "`file_read`")]
#[case("claude", "user: {answers: [{when: '(', say: x}]}\nchecks: [ran: ls]", "evals/a.yaml:1")]
#[case("claude", "user: {permit: [shel]}\nchecks: [ran: ls]", "shell")]
#[case("claude", "user: {max_replies: 101}\nchecks: [ran: ls]", "at most 100")]
#[case(
    "claude",
    "checks: [always_before: {first: {contains: a}, then: {ran: ls}}]",
    "cannot be used as `first` or `then`"
)]
fn what_cannot_work_is_refused_by_name(
    #[case] agent: &str,
    #[case] keys: &str,
    #[case] cause: &str,
) {
    let project = Project::on("bubblewrap");
    project.case("a", &format!("{keys}\nprompt: Go\nscript: [say: Done.]"));
    project.run(&format!("test --agent {agent} --model any")).exits(2).says(&[cause, "help: "]);
}
