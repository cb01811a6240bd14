//! `skilljig lint` on 5,000 skills, beside merely reading their files: `cargo bench --bench lint`.

use std::fs;
use std::process::Command;

const SKILLS: usize = 5_000;
const ROUNDS: usize = 5;
/// Python has the peak memory of a child, which Rust's standard library does not.
const MEASURE: &str = "import resource, subprocess, sys, time
start = time.monotonic()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.monotonic() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)";

fn main() -> Result<(), Box<dyn std::error::Error>> {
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
    let median = |command: &[&str]| -> Result<(f64, f64), Box<dyn std::error::Error>> {
        let mut rounds: Vec<(f64, f64)> = Vec::new();
        for _ in 0..ROUNDS {
            let printed = Command::new("python3")
                .args(["-c", MEASURE])
                .args(command)
                .current_dir(&project)
                .output()?
                .stdout;
            let printed = String::from_utf8(printed)?;
            let (seconds, megabytes) =
                printed.trim().split_once(' ').ok_or("the command failed")?;
            rounds.push((seconds.parse()?, megabytes.parse()?));
        }
        rounds.sort_by(|a, b| a.0.total_cmp(&b.0));
        Ok(rounds[ROUNDS / 2])
    };
    let (reading, _) = median(&["find", ".", "-name", "SKILL.md", "-exec", "cat", "{}", "+"])?;
    let (seconds, megabytes) = median(&[env!("CARGO_BIN_EXE_skilljig"), "lint", "--json"])?;
    println!(
        "{SKILLS} skills: {seconds:.2} s and {megabytes:.0} MB, {:.1} times as long as reading them",
        seconds / reading
    );
    Ok(())
}
