//! Steps of a fixed length or of calendar months. As in Airflow, they are taken in UTC.

use std::iter::successors;

use chrono::{Months, TimeDelta};
use serde::{Deserialize, Serialize};

use crate::model::Flavor;
use crate::time::{Span, Time};

/// A `timedelta`, or the relative part of a `relativedelta`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Delta {
    pub months: i32,
    pub seconds: Span,
}

impl From<Span> for Delta {
    fn from(seconds: Span) -> Self {
        Self { months: 0, seconds }
    }
}

impl Delta {
    pub(super) const DAY: Self = Self { months: 0, seconds: Span::seconds(86_400) };
    /// Ten thousand years of months.
    const MOST_STEPS: usize = 120_000;

    /// Whether a step goes forward from every date, February's included.
    pub(super) fn is_positive(self) -> bool {
        self.months >= 0
            && TimeDelta::days(28 * i64::from(self.months)) + self.seconds.as_delta() > TimeDelta::zero()
    }

    pub(super) fn after(self, time: Time) -> Option<Time> {
        time.checked_add_months(self.whole_months()?)?.checked_add_signed(self.seconds.as_delta())
    }

    pub(super) fn before(self, time: Time) -> Option<Time> {
        time.checked_sub_months(self.whole_months()?)?.checked_sub_signed(self.seconds.as_delta())
    }

    /// The last boundary at or before `now` of the grid that periods keep to without catchup.
    /// The grid starts in 1970, except that Airflow 3 counts months from the start date.
    pub(super) fn floor(self, flavor: Flavor, start_date: Option<Time>, now: Time) -> Option<Time> {
        if flavor == Flavor::V3 && self.months != 0 {
            let boundaries = |&boundary: &Time| self.after(boundary).filter(|&next| next <= now);
            return successors(start_date.or(Some(now)), boundaries).take(Self::MOST_STEPS).last();
        }
        let days = i64::from(self.months / 12) * 365 + i64::from(self.months % 12) * 30;
        let step = (TimeDelta::days(days) + self.seconds.as_delta()).num_microseconds()?;
        let micros = now.timestamp_micros();
        Time::from_timestamp_micros(micros.checked_sub(micros.checked_rem_euclid(step)?)?)
    }

    fn whole_months(self) -> Option<Months> {
        self.months.try_into().ok().map(Months::new)
    }
}
