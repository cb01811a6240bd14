//! The doubts that a case's own text raises, on any of its trials.

use super::Plan;
use crate::advice::slips;
use crate::case::Origin;
use crate::check::{Check, Kind};
use crate::run::{Doubt, Doubted};

impl Plan {
    /// Those that the case does not allow.
    pub fn doubts(&self) -> Vec<Doubted> {
        let mut doubts = self.cut_texts();
        doubts.extend(self.settings_that_checks_rely_on());
        for text in slips::graders_used_too_early(&self.case) {
            doubts.push(Doubt::NearMiss.because(text));
        }
        doubts.extend(self.case.import.doubts.iter().cloned());
        doubts.retain(|it| !self.case.grading.allow.contains(&it.doubt));
        doubts
    }

    /// Whether the case has a check whose result depends on how permissions are handled.
    pub(super) fn checks_permissions(&self) -> bool {
        let checks = self.case.all_checks();
        Check::leaves(&checks).any(|check| matches!(check.what, Kind::Denied(_)))
    }

    fn settings_that_checks_rely_on(&self) -> Vec<Doubted> {
        if self.case.asks_permission() {
            return Vec::new();
        }
        let cli = self.agent.profile().cli;
        let mut texts = Vec::new();
        for files in [&self.injected.instructions, &self.injected.home] {
            if cli == "claude" {
                texts.extend(slips::refusal_to_skip_permissions(files));
            }
            if self.checks_permissions() {
                texts.extend(slips::overridden_settings(cli, files));
            }
        }
        texts.into_iter().map(|text| Doubt::Setting.because(text)).collect()
    }

    fn cut_texts(&self) -> Vec<Doubted> {
        let Origin::File(source) = &self.case.origin else { return Vec::new() };
        let turns = self.case.conversation();
        let checks = self.case.all_checks();
        let of_checks = checks.iter().flat_map(Check::walk).filter_map(Check::free_text);
        let mut doubts = Vec::new();
        for text in turns.iter().map(|turn| &turn.prompt).chain(of_checks) {
            if let Some(comment) = source.comment_that_cuts(text) {
                doubts.push(Doubt::CutText.because(format!(
                    "`{text}` is cut off before `{comment}`, which YAML reads as a comment; put \
                     the whole text in quotes"
                )));
            }
        }
        doubts
    }
}
