//! Finding the newest release of each agent's CLI, for `--latest`.
//!
//! pip and npm are asked, because they know the user's mirror, its login, and what was withdrawn.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap};
use std::process::Stdio;
use std::time::Duration;

use tokio::process::Command;

use crate::agent::Releases;
use crate::case::Case;
use crate::error::{AtPath, Error, Result};
use crate::plan::plan_all;
use crate::project::{Mode, Options, Project};
use crate::util::text::{decode, indent, last_lines, pattern};

const TIME_TO_ANSWER: Duration = Duration::from_secs(120);

/// Fills in the `cli_versions` that `cases` need. Gives a line on each agent.
pub(crate) async fn choose_latest_clis(
    project: &Project,
    cases: &[Case],
    options: &mut Options,
) -> Result<Vec<String>> {
    if options.mode == Some(Mode::Record) || options.accept {
        return Err(Error::input(
            "--latest cannot write recordings or snapshots, because they are made with the pinned \
             CLI and revision",
        )
        .remedy(
            "leave out --latest; to upgrade, change the CLI version or the revision in \
             skilljig.toml",
        ));
    }
    let plans = plan_all(project, cases, options)?;
    let mut newest = HashMap::new();
    let mut lines = Vec::new();
    for agent in BTreeSet::from_iter(plans.iter().map(|plan| plan.agent_name())) {
        let Some(releases) = Releases::of(agent, project) else {
            lines.push(format!(
                "note: {agent} is not from PyPI or npm, so --latest does not change its version"
            ));
            continue;
        };
        // A resumed run goes on with the version that it began with.
        if !options.cli_versions.contains_key(agent) {
            if let Entry::Vacant(unknown) = newest.entry(releases) {
                unknown.insert(newest_release(project, releases).await?);
            }
            options.cli_versions.insert(agent.to_owned(), newest[&releases].clone());
        }
        let version = &options.cli_versions[agent];
        let pinned = crate::agent::named(agent, project)?.profile().install.version();
        lines.push(if *version == pinned {
            format!("latest: {agent} runs {version}, which is also the pinned version")
        } else {
            format!("latest: {agent} runs {version} instead of the pinned {pinned}")
        });
    }
    Ok(lines)
}

async fn newest_release(project: &Project, releases: Releases) -> Result<String> {
    let (client, name, words) = match releases {
        Releases::PyPi(name) => {
            let pip = ["python3", "-I", "-m", "pip", "index", "versions", "--only-binary=:all:"];
            ("pip", name, [&pip[..], &[name]].concat())
        }
        Releases::Npm(name) => ("npm", name, vec!["npm", "view", name, "version"]),
    };
    let failed = |cause: &str| {
        let cause = indent(&last_lines(cause, 5), 4);
        Error::unmeasured(format!("{client} cannot find the newest {name}:\n{}", cause.trim_end()))
            .remedy(format!(
                "check that {client} is installed and can reach its registry, or leave out --latest"
            ))
    };
    // In an empty folder, no file of the project can choose the registry.
    let folder = tempfile::tempdir().writing(&std::env::temp_dir())?;
    let mut command = Command::new(words[0]);
    command.args(&words[1..]).current_dir(&folder).env_clear().envs(&project.env.0);
    let answer = command.stdin(Stdio::null()).kill_on_drop(true).output();
    let output = tokio::time::timeout(TIME_TO_ANSWER, answer).await;
    let output = output.map_err(|_| failed("it gave no answer in two minutes"))?;
    let output = output.map_err(|cause| failed(&cause.to_string()))?;
    let printed = decode(&output.stdout);
    match number_in(&printed).filter(|_| output.status.success()) {
        Some(number) => Ok(releases.version(number)),
        None => Err(failed(&format!("{printed}{}", decode(&output.stderr)))),
    }
}

/// pip prints "NAME (1.2.3)" on its first line, and npm only the number.
fn number_in(printed: &str) -> Option<&str> {
    let found = pattern!(r"(?m)^(?:\S+ \()?(\d+\.\d+\.\d+[\w.-]*)\)?\r?$").captures(printed)?;
    Some(found.get(1)?.as_str())
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("claude-agent-sdk (0.2.205)\nAvailable versions: 0.2.205, 0.2.204\n", Some("0.2.205"))]
    #[case("1.0.64-0\r\n", Some("1.0.64-0"))]
    #[case("npm error 404 for 1.2.3\n", None)]
    fn the_version_is_read_from_pip_and_from_npm(#[case] text: &str, #[case] number: Option<&str>) {
        assert_eq!(number_in(text), number);
    }
}
