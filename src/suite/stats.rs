//! What a count of passed trials says about the true pass rate.

/// The normal quantile for a two-sided 95% interval.
const Z: f64 = 1.959_963_984_540_054;

/// `passed` of `graded` trials.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Rate {
    pub passed: usize,
    pub graded: usize,
}

impl Rate {
    /// The 95% Wilson score interval, which stays honest at 0% and 100% and for few trials.
    pub fn interval(self) -> Option<[f64; 2]> {
        let n = (self.graded > 0).then_some(self.graded as f64)?;
        let share = self.passed as f64 / n;
        let centre = share + Z * Z / (2.0 * n);
        let spread = Z * (share * (1.0 - share) / n + Z * Z / (4.0 * n * n)).sqrt();
        let scale = 1.0 + Z * Z / n;
        // Rounding would otherwise leave 1e-17 where the bound is exactly 0 or 1.
        let low = if self.passed == 0 { 0.0 } else { (centre - spread) / scale };
        let high = if self.passed == self.graded { 1.0 } else { (centre + spread) / scale };
        Some([low, high])
    }

    /// pass@k: the chance that at least one of `k` of these trials passed.
    pub fn pass_at(self, k: usize) -> f64 {
        1.0 - self.chance_all_among(self.graded - self.passed, k)
    }

    /// pass^k: the chance that all of `k` of these trials passed.
    pub fn pass_all(self, k: usize) -> f64 {
        self.chance_all_among(self.passed, k)
    }

    /// Drawing without replacement makes both estimates unbiased.
    fn chance_all_among(self, group: usize, k: usize) -> f64 {
        (0..k)
            .map(|drawn| group.saturating_sub(drawn) as f64 / (self.graded - drawn) as f64)
            .product()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case(5, 5, [57.0, 100.0])]
    #[case(9, 10, [60.0, 98.0])]
    #[case(18, 20, [70.0, 97.0])]
    #[case(0, 3, [0.0, 56.0])]
    fn the_interval_has_its_known_values(
        #[case] passed: usize,
        #[case] graded: usize,
        #[case] percent: [f64; 2],
    ) {
        let interval = Rate { passed, graded }.interval().unwrap();
        assert_eq!(interval.map(|bound| (bound * 100.0).round()), percent);
    }

    #[test]
    fn no_graded_trial_gives_no_interval() {
        assert_eq!(Rate { passed: 0, graded: 0 }.interval(), None);
    }

    fn rates(most: usize) -> impl Strategy<Value = Rate> {
        (1..=most)
            .prop_flat_map(|graded| (0..=graded).prop_map(move |passed| Rate { passed, graded }))
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn the_interval_holds_the_share_and_mirrors_for_failures(rate in rates(500)) {
            let [low, high] = rate.interval().unwrap();
            let share = rate.passed as f64 / rate.graded as f64;
            prop_assert!(0.0 <= low && low <= share && share <= high && high <= 1.0);
            let failures = Rate { passed: rate.graded - rate.passed, ..rate };
            prop_assert!((failures.interval().unwrap()[0] - (1.0 - high)).abs() < 1e-9);
        }

        #[test]
        fn more_trials_at_the_same_share_narrow_the_interval(rate in rates(500)) {
            let width = |rate: Rate| rate.interval().map(|[low, high]| high - low);
            let doubled = Rate { passed: rate.passed * 2, graded: rate.graded * 2 };
            prop_assert!(width(doubled) < width(rate));
        }

        #[test]
        fn pass_at_k_and_pass_all_k_equal_a_count_over_all_draws(rate in rates(10), k in 1..=10usize) {
            let k = k.min(rate.graded);
            let passing = (1u32 << rate.passed) - 1;
            let draws = (0..1u32 << rate.graded).filter(|draw| draw.count_ones() as usize == k);
            let total = draws.clone().count() as f64;
            let some = draws.clone().filter(|draw| draw & passing != 0).count() as f64;
            let all = draws.filter(|draw| draw & !passing == 0).count() as f64;
            prop_assert!((rate.pass_at(k) - some / total).abs() < 1e-9);
            prop_assert!((rate.pass_all(k) - all / total).abs() < 1e-9);
        }
    }
}
