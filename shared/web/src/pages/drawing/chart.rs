//! The arithmetic of charts: axes, and which durations stand out.

use serde::Serialize;

/// From zero to a round number of seconds, in four equal steps.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Axis {
    step: f64,
}

impl Axis {
    pub fn covering(seconds: f64) -> Self {
        const ROUND: [f64; 12] = [1.0, 1.5, 2.0, 2.5, 3.0, 4.0, 5.0, 6.0, 8.0, 10.0, 12.0, 15.0];
        const UNITS: [f64; 10] = [0.002, 0.02, 0.1, 1.0, 5.0, 60.0, 300.0, 3600.0, 21_600.0, 86_400.0];
        let steps = UNITS.iter().flat_map(|unit| ROUND.map(|round| round * unit));
        Self { step: steps.filter(|step| step * 4.0 >= seconds).reduce(f64::min).unwrap_or(seconds / 4.0) }
    }

    pub fn percent(self, seconds: f64) -> f64 {
        (seconds / self.step * 2500.0).round() / 100.0
    }
}

/// What a series of durations usually is.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Usual {
    pub median: f64,
    slow_above: Option<f64>,
}

impl Usual {
    /// Slow is far outside the spread, and enough to matter. Medians keep an outlier from hiding itself.
    pub fn of(mut durations: Vec<f64>) -> Option<Self> {
        const FEWEST: usize = 5;
        let median = middle(&mut durations)?;
        let spread =
            middle(&mut durations.iter().map(|seconds| (seconds - median).abs()).collect::<Vec<_>>())?;
        let slow_above =
            (durations.len() >= FEWEST).then(|| median + (5.0 * spread).max(median / 2.0).max(1.0));
        Some(Self { median, slow_above })
    }

    pub fn finds_slow(self, seconds: f64) -> bool {
        self.slow_above.is_some_and(|limit| seconds > limit)
    }
}

fn middle(values: &mut [f64]) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    Some((values.get(values.len() / 2)? + values[(values.len() - 1) / 2]) / 2.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_axis_ends_on_a_round_time() {
        assert_eq!([3.7, 230.0, 14_000.0].map(|seconds| Axis::covering(seconds).step), [1.0, 60.0, 3600.0]);
        assert_eq!(Axis::covering(4.0).percent(1.0), 25.0);
    }

    #[test]
    fn slow_takes_a_history_and_more_than_jitter() {
        let slow = |series: &[f64], seconds| Usual::of(series.to_vec()).unwrap().finds_slow(seconds);
        assert!(slow(&[60.0, 62.0, 58.0, 61.0, 200.0], 200.0));
        assert!(!slow(&[60.0, 62.0, 58.0, 61.0, 70.0], 70.0));
        assert!(!slow(&[60.0, 62.0, 200.0], 200.0));
        assert!(!slow(&[0.01, 0.01, 0.01, 0.01, 0.3], 0.3));
        assert!(!slow(&[10.0, 100.0, 50.0, 150.0, 200.0], 200.0));
    }
}
