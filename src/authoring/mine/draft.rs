//! A commit as a case that has not been validated yet.

use std::path::{Path, PathBuf};

use indexmap::IndexSet;
use serde_json::{Value, json};
use tempfile::TempPath;

use super::commit::{ChangedFile, Commit};
use super::graders::Graders;
use super::masking::Masking;
use super::paths::{Role, folder_of_tests};
use super::prompt::{Flag, flags};
use super::solution;
use crate::authoring::case_file;
use crate::error::{AtPath, Error, Result};
use crate::input::bundle::{Bundle, File};
use crate::project::{Project, relative_path};
use crate::util::secrets::Secrets;
use crate::util::text::{clip, decode, shell_quote};

/// A larger change is not one task.
const MAX_SOURCE_FILES: usize = 10;
const MAX_TEST_FILES: usize = 100;
/// A solution is one argument of a shell, and Linux takes 128 KiB.
const MAX_SOLUTION_BYTES: usize = 100_000;
const SHORT_ID: usize = 10;

/// Its files are in hidden folders, where no command takes them for a case. Unless it is kept,
/// they go when it is dropped.
pub(super) struct Draft {
    pub id: String,
    pub file: PathBuf,
    pub flags: Vec<Flag>,
    graders: Graders,
}

pub(super) fn folder(project: &Project) -> PathBuf {
    project.evals().join("mined")
}

/// What a mined case has as its `source`.
fn source_of(commit: &Commit) -> String {
    format!("commit {}", commit.id)
}

impl Draft {
    /// `Err` is the reason for which `commit` gives no case. `secrets` are those known beforehand.
    pub fn of(
        project: &Project,
        commit: &Commit,
        test_command: &str,
        secrets: &Secrets,
    ) -> Result<Self> {
        let parent = commit
            .parents
            .first()
            .ok_or_else(|| Error::failed("it has no parent in this clone"))?;
        let files = commit.files(project, parent)?;
        let tests = paths(&files, |file| file.role == Role::Test && !file.is_deleted);
        let graders = paths(&files, |file| is_of_tests(file) && !file.is_deleted);
        let sources = paths(&files, |file| file.role == Role::Source);
        refuse_unfit(&tests, &graders, &sources)?;
        // A test that the change made wrong must go with it.
        let solved = paths(&files, |file| {
            file.role == Role::Source || (is_of_tests(file) && file.is_deleted)
        });
        let patch = commit.patch(project, parent, &solved)?;
        if patch.len() > MAX_SOLUTION_BYTES {
            return Err(Error::failed(format!(
                "its change is larger than {} kB",
                MAX_SOLUTION_BYTES / 1000
            )));
        }
        let (author, prompt) = commit.author_and_words(project)?;
        let mut grader_files = files_at(project, commit, &graders)?;

        let mut texts = vec![decode(prompt.as_bytes()), decode(&patch)];
        texts.extend(grader_files.iter().map(|(_, file)| decode(file.content())));
        let Masking { masker, flags: of_secrets } =
            Masking::of(project, secrets, &texts.join("\n"))?;
        let prompt = masker.mask(&prompt);
        let patch = masker.mask_bytes(&patch);
        for (_, file) in grader_files.iter_mut() {
            *file = File::plain(masker.mask_bytes(file.content()));
        }

        let title = prompt.lines().next().ok_or_else(|| Error::failed("it has no message"))?;
        let id = format!("{}-{}", case_file::slug(title), short_id(commit))
            .trim_start_matches('-')
            .to_owned();
        let patch_of_tests = commit.patch(project, parent, &graders)?;
        let mut flags = flags(&prompt, &decode(&patch), &decode(&patch_of_tests));
        flags.extend(of_secrets);
        let grader_folder = folder(project).join(".graders").join(short_id(commit));
        let draft = Self {
            file: folder(project).join(".drafts").join(format!("{id}.yaml")),
            graders: Graders::write(project, &grader_folder, &grader_files)?,
            flags,
            id,
        };
        let tests = Vec::from_iter(tests.into_iter().map(shell_quote)).join(" ");
        let deletes_a_test = files.iter().any(|file| is_of_tests(file) && file.is_deleted);
        let case = json!({
            "id": draft.id,
            "description": clip(title, 200),
            "owner": author,
            "source": source_of(commit),
            "tags": Vec::from_iter(["mined"].into_iter().chain(draft.flags.iter().map(|flag| flag.tag))),
            "scaffold": ".",
            "revision": parent,
            "instructions": case_file::instructions(project),
            "prompt": prompt,
            "grader_files": grader_entries(project, &grader_folder, &graders, deletes_a_test),
            "checks": [{"command": test_command.replace("{{tests}}", &tests)}],
            "solution": solution::applying(&patch),
        });
        case_file::write(
            project,
            &draft.file,
            "Written by `skilljig mine`. Edit it freely, but keep its `source`.",
            case,
        )?;
        Ok(draft)
    }

    /// Makes it a case of the project, and gives its file. That is never one that was there before.
    pub fn keep(&mut self, project: &Project) -> Result<PathBuf> {
        let file = folder(project).join(format!("{}.yaml", self.id));
        TempPath::try_from_path(&self.file)
            .writing(&file)?
            .persist_noclobber(&file)
            .writing(&file)?;
        self.graders.keep();
        Ok(file)
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.file);
    }
}

fn files_at(project: &Project, commit: &Commit, paths: &[&str]) -> Result<Bundle> {
    let mut files = Bundle::default();
    for path in paths {
        files.insert(relative_path(path)?, File::plain(project.bytes_at(&commit.id, path)?));
    }
    Ok(files)
}

/// The case's `grader_files`. With a folder, commands also run without what the agent did in it, such as
/// a fixture that skips every test. That would bring back a test that must be deleted.
fn grader_entries(
    project: &Project,
    folder: &Path,
    paths: &[&str],
    deletes_a_test: bool,
) -> Vec<Value> {
    let mut places = IndexSet::new();
    for path in paths {
        let place = if deletes_a_test { path } else { folder_of_tests(path).unwrap_or(path) };
        places.insert(place);
        // The commit added it against git's rules, which would leave the copy out of its folder.
        if project.ignored_within(&folder.join(place)).leaves_out(&folder.join(path)) {
            places.insert(path);
        }
    }
    let entry = |place| json!({"from": project.shown(&folder.join(place)), "to": place});
    places.into_iter().map(entry).collect()
}

/// How the id of the commit's case ends.
pub(super) fn short_id(commit: &Commit) -> &str {
    &commit.id[..SHORT_ID]
}

fn is_of_tests(file: &ChangedFile) -> bool {
    matches!(file.role, Role::Test | Role::TestSupport)
}

fn paths(files: &[ChangedFile], is_wanted: impl Fn(&ChangedFile) -> bool) -> Vec<&str> {
    files.iter().filter(|file| is_wanted(file)).map(|file| &*file.path).collect()
}

fn refuse_unfit(tests: &[&str], graders: &[&str], sources: &[&str]) -> Result<()> {
    let reason = if tests.is_empty() {
        "it adds or changes no test".to_owned()
    } else if sources.is_empty() {
        "it changes no source file".to_owned()
    } else if sources.len() > MAX_SOURCE_FILES {
        format!("it changes more than {MAX_SOURCE_FILES} source files")
    } else if graders.len() > MAX_TEST_FILES {
        format!("it changes more than {MAX_TEST_FILES} test files")
    } else {
        return Ok(());
    };
    Err(Error::failed(reason))
}
