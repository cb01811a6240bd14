//! Recordings whose case is surely gone. They were paid for, so any doubt keeps one off the list.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::Recording;
use crate::case::{Case, CasesAnywhere};
use crate::input::skill::folder_name;
use crate::project::{Project, children};
use crate::util::text::file_name_for;

/// The recordings of case files whose case is neither among the project's `cases` nor anywhere else.
pub fn orphans(project: &Project, cases: &[Case]) -> Vec<PathBuf> {
    let owned = HashSet::<String>::from_iter(cases.iter().map(|it| file_name_for(it.name())));
    let mut suspects = Vec::new();
    for folder in children(&project.recordings()) {
        if owned.contains(&folder_name(&folder)) {
            continue;
        }
        for path in children(&folder) {
            if let Ok(Some(Recording { from_rust: false, case_file, .. })) = Recording::read(&path)
            {
                suspects.push((path, folder_name(&folder), case_file));
            }
        }
    }
    if suspects.is_empty() {
        return Vec::new();
    }

    let known_files = suspects.iter().filter_map(|(_, _, case_file)| case_file.as_deref());
    let found = CasesAnywhere::search(project, &known_files.collect());
    let elsewhere = HashSet::<String>::from_iter(found.ids.iter().map(|id| file_name_for(id)));
    let mut orphans = Vec::new();
    for (path, folder, case_file) in suspects {
        let may_be_hidden = match &case_file {
            // A file outside the project may exist on another machine.
            Some(file) => Path::new(file).is_absolute() || found.unreadable.contains(file),
            None => !found.unreadable.is_empty() || project.search().is_cut,
        };
        if !may_be_hidden && !elsewhere.contains(&folder) {
            orphans.push(path);
        }
    }
    orphans
}

pub fn notes_on_orphans(project: &Project, cases: &[Case]) -> Vec<String> {
    let note = |path: PathBuf| {
        format!(
            "{} is an orphan: its case no longer exists; rename its folder if the case has a new \
             id, or remove the recording with `skilljig clean`",
            project.shown(&path)
        )
    };
    orphans(project, cases).into_iter().map(note).collect()
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    const OWN: &str = "{id: guard-eval-1, prompt: Go, checks: [ran: ls]}";
    const EVALS: &str = r#"{"evals": [{"id": 1, "prompt": "Go", "expected_skill": "guard"}]}"#;
    const EVALS_FILE: &str = "skills/guard/evals/evals.json";

    /// The recording is of the case `guard-eval-1`, and says that it came from `file` if `names_it`.
    fn recorded(file: &str, text: &str, settings: &str, names_it: bool) -> tempfile::TempDir {
        let folder = tempfile::tempdir().unwrap();
        let skill = ("skills/guard/SKILL.md", "---\ndescription: Guards.\n---\nBody.");
        for (path, text) in [(file, text), ("skilljig.toml", settings), skill] {
            let path = folder.path().join(path);
            crate::util::stored::write_atomically(&path, text.as_bytes()).unwrap();
        }
        let project = Project::at(folder.path()).unwrap();
        let sample = "../tests/stored/v1/evals/recordings/greets/claude.claude-sonnet-5-6.json";
        let mut recording = Recording::read(sample.as_ref()).unwrap().unwrap();
        recording.case_file = names_it.then(|| file.to_owned());
        recording.write(&Recording::path(&project, "guard-eval-1", "claude", "m")).unwrap();
        folder
    }

    fn has_orphan(root: &Path) -> bool {
        let project = Project::at(root).unwrap();
        !orphans(&project, &crate::case::discover(&project).unwrap()).is_empty()
    }

    #[rstest]
    #[case::deleted("rm evals/a.yaml", true)]
    #[case::another_case_has_its_name(
        "sed s/-1/-2/ evals/a.yaml >wip/a.yaml; rm evals/a.yaml",
        true
    )]
    #[case::moved_to_an_ignored_folder("echo wip/ >.gitignore; mv evals/a.yaml wip", false)]
    #[case::moved_and_misspelt(
        "sed s/prompt/promt/ evals/a.yaml >wip/a.yaml; rm evals/a.yaml",
        false
    )]
    #[case::disabled("mv evals/a.yaml evals/a.yaml.disabled", false)]
    #[case::outside_a_sparse_checkout(
        "git update-index --skip-worktree evals/a.yaml; rm evals/a.yaml",
        false
    )]
    fn a_case_file_that_is_missing_may_be_elsewhere(#[case] change: &str, #[case] expected: bool) {
        let folder = recorded("evals/a.yaml", OWN, "", true);
        let script = format!("git init -q; git add -A; mkdir wip; {change}");
        let mut shell = std::process::Command::new("sh");
        shell.args(["-ec", &script]).current_dir(&folder).env_clear().env("PATH", env!("PATH"));
        assert!(shell.status().unwrap().success());
        assert_eq!(has_orphan(folder.path()), expected);
    }

    #[rstest]
    #[case::its_file_has_another_case("evals/a.yaml", &OWN.replace("-1", "-2"), "", true)]
    #[case::its_eval_is_gone(EVALS_FILE, &EVALS.replace('1', "2"), "", true)]
    #[case::it_is_in_use(EVALS_FILE, EVALS, "", false)]
    #[case::it_is_excluded("evals/a.yaml", OWN, "exclude = ['evals/a.yaml']", false)]
    #[case::its_skill_is_excluded(EVALS_FILE, EVALS, "exclude = ['skills/guard']", false)]
    #[case::its_file_has_a_typo(EVALS_FILE, &EVALS[..EVALS.len() - 2], "", false)]
    #[case::it_is_run_by_its_path("extra/a.yaml", OWN, "", false)]
    fn a_recording_is_an_orphan_only_if_its_case_is_surely_gone(
        #[case] file: &str,
        #[case] text: &str,
        #[case] settings: &str,
        #[case] expected: bool,
        #[values(true, false)] names_its_file: bool,
    ) {
        assert_eq!(has_orphan(recorded(file, text, settings, names_its_file).path()), expected);
    }
}
