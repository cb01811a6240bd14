//! `skilljig review`.

use std::path::Path;

use super::console::Console;
use crate::error::Result;
use crate::project::Project;
use crate::report::{github, masking, review};
use crate::review::Review;
use crate::suite::Exit;
use crate::util::stored::append;

pub(super) fn run(project: &Project, revision: &str, console: &Console) -> Result<Exit> {
    let review = Review::since(project, revision)?;
    console.say(&review::render(&review));
    console.document(&review);
    if let Some(job_summary) = project.env.get("GITHUB_STEP_SUMMARY") {
        let text = masking::plain(&project.secrets_of_env_files(), &github::review(&review));
        append(Path::new(job_summary), text.as_bytes())?;
    }
    Ok(review.exit)
}
