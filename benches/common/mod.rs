//! Measuring a whole command.

use std::error::Error;
use std::path::Path;
use std::process::Command;

pub type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Python has the peak memory of a child, which Rust's standard library does not.
const MEASURE: &str = "import resource, subprocess, sys, time
start = time.monotonic()
code = subprocess.run(sys.argv[2:], stdout=subprocess.DEVNULL).returncode
if code == int(sys.argv[1]):
    print(time.monotonic() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)";

#[derive(Clone, Copy)]
pub struct Cost {
    pub seconds: f64,
    pub megabytes: f64,
}

/// The median of `rounds` runs of `command` in `folder`, each of which must end with `exit`.
pub fn measure(folder: &Path, command: &[&str], exit: u8, rounds: usize) -> Result<Cost> {
    let mut costs = Vec::new();
    for _ in 0..rounds {
        let mut python = Command::new("python3");
        python.args(["-c", MEASURE, &exit.to_string()]).args(command).current_dir(folder);
        let output = python.output()?;
        let printed = String::from_utf8(output.stdout)?;
        let Some((seconds, megabytes)) = printed.trim().split_once(' ') else {
            let said = String::from_utf8_lossy(&output.stderr);
            return Err(format!("{command:?} did not exit with {exit}:\n{said}").into());
        };
        costs.push(Cost { seconds: seconds.parse()?, megabytes: megabytes.parse()? });
    }
    costs.sort_by(|one, other| one.seconds.total_cmp(&other.seconds));
    Ok(costs[rounds / 2])
}
