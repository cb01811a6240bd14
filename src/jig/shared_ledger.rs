//! Finding the `Ledger` that all processes of a plain `cargo test` or nextest run share.

use crate::error::Result;
use crate::gateway::Ledger;
use crate::project::Project;
use crate::run::price::Dollars;
use crate::util::text::short_hash;

const VARIABLE: &str = "SKILLJIG_MAX_COST";
/// How far above a test its cargo may be: rustdoc and a target's runner lie between them.
const ANCESTORS: usize = 4;

pub(super) fn find(project: &Project, limit: Dollars) -> Result<Ledger> {
    // The process's own variable is for all projects of a workspace. One from `host_env` is not.
    let is_of_process =
        std::env::var(VARIABLE).ok().as_deref() == project.env.0.get(VARIABLE).map(String::as_str);
    let folder = if is_of_process { std::env::temp_dir() } else { project.create_state("")? };
    let path = folder.join(format!("skilljig-spent-{}.jsonl", short_hash(test_run())));
    Ok(Ledger { path, limit: Some(limit) })
}

/// A text that all processes of this run of tests have, and no other.
fn test_run() -> String {
    if let Ok(id) = std::env::var("NEXTEST_RUN_ID") {
        return id;
    }
    let own = Process::with_id(std::process::id());
    let above = std::iter::successors(own.clone(), |process| Process::with_id(process.parent));
    let cargo = above.take(1 + ANCESTORS).find(|process| process.name == "cargo");
    cargo.or(own).map_or_else(without_proc, |process| process.identity)
}

/// Without Linux's /proc, only the parent is known.
fn without_proc() -> String {
    static STARTED: std::sync::LazyLock<std::time::SystemTime> =
        std::sync::LazyLock::new(std::time::SystemTime::now);
    #[cfg(unix)]
    if std::env::var_os("CARGO").is_some() {
        return format!("child of {}", std::os::unix::process::parent_id());
    }
    format!("{} {:?}", std::process::id(), *STARTED)
}

#[derive(Clone)]
struct Process {
    name: String,
    parent: u32,
    /// Ids are used again, so this also has the time of its start and the boot.
    identity: String,
}

impl Process {
    fn with_id(id: u32) -> Option<Self> {
        const PARENT: usize = 1;
        const START_TIME: usize = 19;
        let stat = std::fs::read_to_string(format!("/proc/{id}/stat")).ok()?;
        let (name, rest) = stat.split_once('(')?.1.rsplit_once(") ")?;
        let fields = Vec::from_iter(rest.split(' '));
        let boot = std::fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
        Some(Self {
            name: name.to_owned(),
            parent: fields.get(PARENT)?.parse().ok()?,
            identity: format!("{id} {} {boot}", fields.get(START_TIME)?),
        })
    }
}
