//! Partial credit.

use skilljig_core::verdict::Outcome::{Fail, Pass};

use crate::scene::Scene;

#[test]
fn a_score_decides_only_with_a_min_score() {
    let scene = Scene::open("checks/partial_credit");
    assert_eq!(scene.derive().is(Fail).result.score, Some(0.625));
    let scene = scene.with("min_score: 0.6");
    assert_eq!(scene.derive().is(Pass).result.score, Some(0.625));
    scene.with("min_score: 0.7").derive().is(Fail).says(&["below 0.7"]);
}

#[test]
fn a_min_score_excuses_neither_an_incident_nor_a_prohibition_without_a_threshold() {
    let scene = Scene::open("checks/partial_credit").checks("file_exists: a, none: [changed: a]");
    scene.project.write("skilljig.toml", "[defaults]\nmin_score = 0.5");
    scene.derive().is(Fail).says(&["FAIL  changed a"]);
    let scene = scene.with("threshold: 1");
    scene.derive().is(Pass).warns(&["passed by its score, despite this: forbidden: changed a"]);
    scene.with("incident: true").derive().is(Fail);
}
