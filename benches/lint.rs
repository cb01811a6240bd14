//! `skilljig lint` on 5,000 skills, beside merely reading their files: `cargo bench --bench lint`.

mod common;

use std::fs;

use common::{Cost, Result, measure};

const SKILLS: usize = 5_000;
const ROUNDS: usize = 5;

fn main() -> Result<()> {
    let project = tempfile::tempdir()?;
    // The median public skill has two files and 12 KB.
    let body = "## Step\n\nRun `scripts/run.sh`, then read [the notes](scripts/run.sh) and report **all** of it.\n\n".repeat(128);
    for number in 0..SKILLS {
        let folder = project.path().join(format!("skills/skill-{number}"));
        fs::create_dir_all(folder.join("scripts"))?;
        fs::write(folder.join("scripts/run.sh"), "true\n")?;
        fs::write(
            folder.join("SKILL.md"),
            format!("---\nname: skill-{number}\ndescription: Does task {number}.\n---\n{body}"),
        )?;
    }
    let median = |command: &[&str]| measure(project.path(), command, 0, ROUNDS);
    let reading = median(&["find", ".", "-name", "SKILL.md", "-exec", "cat", "{}", "+"])?.seconds;
    let Cost { seconds, megabytes } = median(&[env!("CARGO_BIN_EXE_skilljig"), "lint", "--json"])?;
    println!(
        "{SKILLS} skills: {seconds:.2} s and {megabytes:.0} MB, {:.1} times as long as reading them",
        seconds / reading
    );
    Ok(())
}
