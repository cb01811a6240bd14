//! A stand-in model whose trials go as a test says, one after the other.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use super::{Answer, Endpoint, Project, Seen, call, say, shell};

pub struct SlippingModel {
    pub endpoint: Endpoint,
    coming: Arc<Mutex<Vec<char>>>,
    started: Arc<AtomicUsize>,
}

impl SlippingModel {
    /// Each character of `trials` is one trial, and all after them pass. `+` makes the file `made`,
    /// `-` does not, `r` also reads `note`, `!` also makes `leak`, `b` does so and then gets a 400,
    /// `x` gets a 401, and `z` gets no reply.
    pub fn new(trials: &str) -> Self {
        let coming = Arc::new(Mutex::new(Vec::new()));
        let started = Arc::new(AtomicUsize::new(0));
        let endpoint = Endpoint::new({
            let (coming, started) = (coming.clone(), started.clone());
            move |seen| {
                if seen.has("touch leak broken") {
                    return Answer::Raw(400, "", "{}".into());
                }
                if seen.step() > 0 {
                    return Answer::Blocks(vec![say("Done.")]);
                }
                let sign = coming.lock().unwrap().pop().unwrap_or('+');
                started.fetch_add(usize::from(sign != 'x'), Ordering::SeqCst);
                first_reply(sign, seen)
            }
        });
        let model = Self { endpoint, coming, started };
        model.will(trials);
        model
    }

    pub fn will(&self, trials: &str) {
        *self.coming.lock().unwrap() = trials.chars().rev().collect();
    }

    /// How many trials have asked it so far.
    pub fn trials(&self) -> usize {
        self.started.load(Ordering::SeqCst)
    }

    /// A project that runs one trial at a time, with the skill `s` and its case `a`, which has `keys`.
    pub fn project(&self, keys: &str) -> Project {
        let project = Project::on("bubblewrap").with_endpoint(&self.endpoint);
        project.skill("s", "Make the file.").case(
            "a",
            &format!(
                "skills: [s]\nprompt: Go.\nchecks: [changed: made, none: [changed: leak]]\n{keys}"
            ),
        );
        project.env("SKILLJIG_JOBS", "1")
    }
}

fn first_reply(sign: char, seen: &Seen) -> Answer {
    let command = match sign {
        '+' => "touch made",
        '-' => "touch other",
        'r' => "cat note; touch made",
        '!' => "touch made leak",
        'b' => "touch leak broken",
        'x' => return Answer::Raw(401, "", "{}".into()),
        _ => loop {
            std::thread::park();
        },
    };
    let skill = seen.has("About s.").then(|| call("Skill", serde_json::json!({"skill": "s"})));
    Answer::Blocks(skill.into_iter().chain([shell(command)]).collect())
}
