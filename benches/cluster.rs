//! Many trials on a cluster that loses a node, and what each costs the harness. `.ci/extended cluster` runs it.

#[path = "../tests/product/support/mod.rs"]
#[expect(dead_code, unused_imports, reason = "the tests use the rest")]
mod support;

use std::collections::BTreeSet;
use std::fs;
use std::time::{Duration, Instant};

use serde_json::Value;
use support::cluster::{is_empty_within, kubectl, node};
use support::{Endpoint, Project, shell, steps};

const TRIALS: usize = 200;
const JOBS: usize = 16;
const REPLY_TIME: Duration = Duration::from_secs(5);
const REQUESTS_PER_TRIAL: usize = 2;
/// The kernel's clock for processor time.
const TICKS_PER_SECOND: f64 = 100.0;

#[derive(Default)]
struct Measured {
    seconds: f64,
    processor_seconds: f64,
    megabytes: f64,
    descriptors: usize,
    nodes: BTreeSet<String>,
    trials: Vec<Value>,
}

fn main() {
    let endpoint = Endpoint::new(|seen| {
        std::thread::sleep(REPLY_TIME);
        steps(seen, &[shell("ls")])
    });
    let project = Project::on("kubernetes").with_endpoint(&endpoint);
    project.case("a", "{prompt: Go, checks: [ran: ls]}").run("build").exits(0);

    let alone = measure(&project, 2, 1, || ());
    let half_way = endpoint.count() + TRIALS * REQUESTS_PER_TRIAL / 2;
    let mut has_stopped = false;
    let wide = measure(&project, TRIALS, JOBS, || {
        if !has_stopped && endpoint.count() >= half_way {
            has_stopped = true;
            node("stop 2");
        }
    });
    is_empty_within(30);
    node("start 2");

    let passed = wide.trials.iter().filter(|trial| trial["outcome"] == "pass").count();
    let restarted = wide.trials.iter().filter(|trial| !trial["restarts"][0].is_null()).count();
    println!(
        "{passed} of {TRIALS} trials passed at --jobs {JOBS}, in {:.0} s, on {:?}",
        wide.seconds, wide.nodes
    );
    println!("{restarted} were started again after a node had stopped");
    let further = (JOBS - 1) as f64;
    println!("the harness takes {:.0} MB with one trial running", alone.megabytes);
    println!(
        "each further one adds {:.2} MB and {:.1} open files",
        (wide.megabytes - alone.megabytes) / further,
        (wide.descriptors - alone.descriptors) as f64 / further
    );
    println!("a trial takes {:.3} s of its processor time", wide.processor_seconds / TRIALS as f64);
    assert!(passed == TRIALS && has_stopped && wide.nodes.len() == 2);
}

/// Calls `meanwhile` every second.
fn measure(project: &Project, trials: usize, jobs: usize, mut meanwhile: impl FnMut()) -> Measured {
    let started = Instant::now();
    let results = fs::File::create(project.path("results")).unwrap();
    let mut command =
        project.command(&format!("test --mode live --trials {trials} --jobs {jobs} --json"));
    let mut harness = command.stdout(results).spawn().unwrap();
    let mut measured = Measured::default();
    while harness.try_wait().unwrap().is_none() {
        measured.look_at(harness.id());
        if measured.nodes.len() < 2 {
            let nodes = kubectl("get pods -o jsonpath={.items[*].spec.nodeName}");
            measured.nodes.extend(nodes.split_whitespace().map(str::to_owned));
        }
        meanwhile();
        std::thread::sleep(Duration::from_secs(1));
    }
    let results: Value = serde_json::from_str(&project.read("results")).unwrap();
    let trials = results["cases"][0]["trials"].as_array().unwrap().clone();
    Measured { seconds: started.elapsed().as_secs_f64(), trials, ..measured }
}

impl Measured {
    /// `None` if the process has ended.
    fn look_at(&mut self, process: u32) -> Option<()> {
        let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
        let peak: f64 = status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse().ok()?;
        self.megabytes = peak / 1024.0;
        let stat = fs::read_to_string(format!("/proc/{process}/stat")).ok()?;
        let ticks = stat.split(' ').skip(13).take(2).filter_map(|it| it.parse::<f64>().ok());
        self.processor_seconds = ticks.sum::<f64>() / TICKS_PER_SECOND;
        let open = fs::read_dir(format!("/proc/{process}/fd")).ok()?.count();
        self.descriptors = self.descriptors.max(open);
        Some(())
    }
}
