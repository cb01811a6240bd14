//! Refusing to pin on a `revision` that only a topic branch has.
//!
//! A squash merge or a rebase gives that branch's work new commits. A fresh clone then lacks the
//! revision, and the case can never be replayed again.

use std::collections::HashSet;

use crate::case::Case;
use crate::error::{Error, Result};
use crate::project::Project;
use crate::util::text::{pattern, shell_quote};

pub fn require_lasting_revisions(project: &Project, cases: &[Case]) -> Result<()> {
    if cases.iter().all(|case| case.sandbox.revision.is_none()) {
        return Ok(());
    }
    let branches = lasting_branches(project);
    let is_shallow = project.git(&["rev-parse", "--is-shallow-repository"]);
    // Without a default branch or without its history, nothing shows that a commit will be lost.
    if branches.is_empty() || is_shallow.is_ok_and(|it| it.trim() == "true") {
        return Ok(());
    }
    let mut seen = HashSet::new();
    let mut errors = Vec::new();
    for case in cases {
        let Some(revision) = &case.sandbox.revision else { continue };
        // Every clone has a HEAD.
        if pattern!(r"^(HEAD|@)([~^]|$)").is_match(revision) || !seen.insert(&revision.text) {
            continue;
        }
        let Some(commit) = project.commit_called(revision) else { continue };
        let mut args = vec!["rev-list", "-1", &commit, "--not", "--tags"];
        args.extend(branches.iter().map(String::as_str));
        if !project.git(&args)?.trim().is_empty() {
            let error = refusal(project, revision, &commit, &branches[0]);
            errors.push(case.locate(revision.blame(error)));
        }
    }
    Error::combine(errors)
}

/// The default branch of each remote, and the branches with a usual name for one.
fn lasting_branches(project: &Project) -> Vec<String> {
    let listed =
        project.git(&["for-each-ref", "--format=%(refname)", "refs/heads", "refs/remotes"]);
    let lasting = pattern!(r"^refs/(heads|remotes/[^/]+)/(HEAD|main|master|trunk|develop)$");
    let mut branches = Vec::from_iter(listed.unwrap_or_default().lines().map(str::to_owned));
    branches.retain(|name| lasting.is_match(name));
    branches.sort_by_key(|name| !name.ends_with("/HEAD"));
    branches
}

fn refusal(project: &Project, revision: &str, commit: &str, default_branch: &str) -> Error {
    let fork = project.git(&["merge-base", commit, default_branch]);
    let example = fork.map(|it| format!(", such as {}", it.trim())).unwrap_or_default();
    let tag = shell_quote(&format!("skilljig-{}", &commit[..12]));
    Error::input(format!(
        "the revision `{revision}` is not on the default branch, so a squash merge or a rebase will lose it"
    ))
    .remedy(format!(
        "use a commit of the default branch{example}; or keep this commit with `git tag {tag} \
         {commit} && git push origin {tag}`"
    ))
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use rstest::rstest;

    use super::*;

    /// A repository with one commit on `main` and one on `topic`, after `more` commands.
    fn outcome(more: &str, revision: &str) -> Result<()> {
        let folder = tempfile::tempdir().unwrap();
        let script = format!(
            "commit() {{ git -c user.name=a -c user.email=a@example.invalid commit -qm $1 --allow-empty; }}
             git init -qb main; commit first; git checkout -qb topic; commit second; {more}
             mkdir evals; echo \"{{scaffold: ., revision: '{revision}', prompt: Go, checks: [contains: a]}}\" >evals/a.yaml"
        );
        let mut shell = Command::new("sh");
        shell.args(["-ec", &script]).current_dir(&folder).env("GIT_CONFIG_GLOBAL", "/dev/null");
        assert!(shell.status().unwrap().success());
        let project = Project::at(folder.path()).unwrap();
        require_lasting_revisions(&project, &crate::case::discover(&project).unwrap())
    }

    #[rstest]
    #[case::its_commit("", "$(git rev-parse topic)")]
    #[case::its_name("", "topic")]
    #[case::after_a_push(
        "git update-ref refs/remotes/origin/topic topic",
        "$(git rev-parse topic)"
    )]
    fn a_revision_that_only_a_topic_branch_has_is_refused(
        #[case] more: &str,
        #[case] revision: &str,
    ) {
        let error = outcome(more, revision).unwrap_err().to_string();
        for part in ["evals/a.yaml:1", "a squash merge", "such as ", "git tag skilljig-"] {
            assert!(error.contains(part), "{error}");
        }
    }

    #[rstest]
    #[case::on_the_default_branch("", "$(git rev-parse main)")]
    #[case::merged_upstream("git update-ref refs/remotes/upstream/main topic", "topic")]
    #[case::tagged("git tag kept", "$(git rev-parse topic)")]
    #[case::in_every_clone("", "HEAD")]
    #[case::with_no_known_default_branch("git branch -m main stable", "topic")]
    fn a_revision_that_lasts_is_accepted(#[case] more: &str, #[case] revision: &str) {
        outcome(more, revision).unwrap();
    }
}
