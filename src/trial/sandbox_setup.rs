//! Putting things into a trial's sandbox.

use crate::error::{Error, Result};
use crate::input::bundle::{Bundle, File, FileKind};
use crate::plan::OWN;
use crate::plan::Plan;
use crate::run::Tree;
use crate::sandbox::{Exec, Relay, trust_store};
use crate::util::text::decode;

/// Skills stay out of `git status`, and the rest is committed, so the agent starts on a clean tree.
const REGISTER: &str = r#"printf %s "$1" >>.git/info/exclude && shift && [ $# -eq 0 ] || {
    git --literal-pathspecs add --force -- "$@" &&
    git -c core.hooksPath=/dev/null commit --quiet --amend --no-edit --allow-empty; }"#;

pub(super) async fn inject(plan: &Plan, relay: &Relay) -> Result<()> {
    let mut files = plan.injected.at_root();
    if !plan.network.is_empty() || plan.task.is_some() {
        files.insert(format!("{}/ca.pem", &OWN[1..]), File::plain(trust_store()));
    }
    unpack(relay, &files, "/").await?;
    if plan.recipe.scaffold.leaves_git_alone {
        return Ok(());
    }
    let folders: indexmap::IndexSet<&str> = plan
        .injected
        .skill_files
        .paths()
        .filter_map(|path| path.strip_suffix("/SKILL.md"))
        .collect();
    let ignored: String = folders.iter().map(|folder| format!("/{folder}/\n")).collect();
    let committed = plan.injected.instructions.paths().chain(plan.injected.extra_files.paths());
    let mut register =
        Exec::new(["sh", "-c", REGISTER, "sh", &ignored].into_iter().chain(committed));
    register.env.insert("GIT_COMMITTER_DATE".into(), "2020-09-13T12:00Z".into());
    relay.require("commit the case's files", &register).await.map(drop)
}

pub(super) async fn set_up(plan: &Plan, relay: &Relay) -> Result<()> {
    for command in &plan.case.setup {
        let output = relay
            .run(&Exec { cwd: plan.workspace().into(), ..Exec::of_shell(plan, command) })
            .await?;
        if output.code != 0 {
            let ending = plan.masker().mask(&output.describe());
            let remedy = if plan.has_servers() && ending.contains("Address already in use") {
                "the ports of `services` and `forward` are taken in the sandbox; give this server another"
            } else {
                "correct `setup`"
            };
            return Err(
                Error::input(format!("the setup command `{command}` {ending}")).remedy(remedy)
            );
        }
    }
    if plan.case.cwd.is_some() && relay.run(&Exec::in_case(plan, ["true"])).await?.code != 0 {
        return Err(
            Error::input(format!("the sandbox has no folder {}", plan.cwd)).remedy("correct `cwd`")
        );
    }
    Ok(())
}

pub(super) async fn unpack(relay: &Relay, files: &Bundle, folder: &str) -> Result<()> {
    if files.is_empty() {
        return Ok(());
    }
    // Fresh times, so that a build sees a replaced source file as new.
    let tar = Exec {
        stdin: files.to_tar()?.into(),
        cwd: folder.to_owned(),
        ..Exec::new(["tar", "-x", "--touch", "--no-same-owner"])
    };
    relay.require("copy files into the sandbox", &tar).await.map(drop)
}

/// The text of a small file, if it is there.
pub(super) async fn read_start_of(relay: &Relay, path: &str) -> Result<Option<String>> {
    let read = Exec::new(["sh", "-c", r#"[ -f "$0" ] && head -c 65536 "$0""#, path]);
    let output = relay.run(&Exec { cwd: "/".to_owned(), ..read }).await?;
    Ok((output.code == 0).then(|| decode(&output.stdout).into_owned()))
}

/// Removes files of the workspace.
pub(super) async fn remove(relay: &Relay, paths: &[&str]) -> Result<()> {
    let list: String = paths.iter().map(|path| format!("{path}\0")).collect();
    if list.is_empty() {
        return Ok(());
    }
    let remove = Exec { stdin: list.into(), ..Exec::new(["xargs", "-0", "rm", "-f", "--"]) };
    relay.require("remove files from the workspace", &remove).await.map(drop)
}

/// Makes each of `paths` in the workspace as it is in `tree`, where it may be absent.
pub(super) async fn restore(relay: &Relay, tree: &Tree, paths: &[&str]) -> Result<()> {
    remove(relay, paths).await?;
    let mut files = Bundle::default();
    for path in paths {
        let Ok(content) = tree.read(path) else { continue };
        let kind = if tree.is_link(path) {
            FileKind::Link
        } else if tree.is_executable(path) {
            FileKind::Executable
        } else {
            FileKind::Plain
        };
        files.insert(*path, File::new(content, kind));
    }
    unpack(relay, &files, ".").await
}
