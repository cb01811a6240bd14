//! The check of an imported task: a script of its own that gives a reward. `trial/grading` runs it.

use super::{Finding, Truth};
use crate::run::CommandOutput;
use crate::util::text::{last_lines, without_colours};

pub(super) fn finding(output: &CommandOutput) -> Finding {
    let (result, summary) = match (&output.fault, output.score) {
        (Some(fault), _) => (Truth::Unknown, fault.clone()),
        (None, Some(reward)) if !(0.0..=1.0).contains(&reward) => {
            let cause = format!(
                "the verifier's reward is {reward}, but skilljig can only grade a reward from 0 to 1"
            );
            (
                Truth::Unknown,
                format!("{cause}\nhelp: have the verifier divide by the highest reward"),
            )
        }
        (None, Some(reward)) => ((reward >= 1.0).into(), format!("reward {reward}")),
        (None, None) => (Truth::Unknown, "the verifier wrote no reward".to_owned()),
    };
    let printed = [&output.stdout, &output.stderr].map(|it| last_lines(&without_colours(it), 12));
    let evidence = std::iter::once(summary).chain(printed).filter(|text| !text.is_empty());
    Finding {
        score: output.score.filter(|_| result != Truth::Unknown),
        doubts: output.doubts.clone(),
        ..Finding::new(result, evidence)
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case(1.0, Truth::Holds)]
    #[case(0.0, Truth::Fails)]
    #[case(10.0, Truth::Unknown)]
    #[case(-1.0, Truth::Unknown)]
    fn only_a_reward_from_0_to_1_is_graded(#[case] reward: f64, #[case] result: Truth) {
        let found = finding(&CommandOutput { score: Some(reward), ..CommandOutput::default() });
        assert_eq!((found.result, found.score.is_some()), (result, result != Truth::Unknown));
    }
}
