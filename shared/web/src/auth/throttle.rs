//! Slows the guessing of passwords. The counts are in the store, so they hold across instances.

use std::net::IpAddr;

use leeward_core::time::{Span, Time};
use leeward_engine::ports::Key;
use serde::{Deserialize, Serialize};

use super::{Accounts, decode};
use crate::error::{ApiError, Result};
use crate::origin::Origin;

const WINDOW: Span = Span::seconds(300);
/// For one name from one address. It is the lower limit, so one stranger cannot lock a user out.
pub(super) const FAILURES_FROM_ADDRESS: u32 = 10;
const FAILURES_FROM_ANYWHERE: u32 = 100;

#[derive(Serialize, Deserialize)]
struct Failures {
    count: u32,
    until: Time,
}

/// The two counts that an attempt falls under.
pub(super) struct Counters([Key; 2]);

impl Accounts {
    pub(super) async fn counters(&self, username: &str, origin: &Origin) -> Result<Counters> {
        let secret = blake3::derive_key("leeward sign-in throttle", self.signing_key().await?);
        // A fixed number of buckets, so that invented names cannot fill the store.
        let bucket = |text: &str| blake3::keyed_hash(&secret, text.as_bytes()).to_hex()[..4].to_owned();
        let network = match origin.address.map(|address| address.to_canonical()) {
            // One machine commonly has a whole /64.
            Some(IpAddr::V6(address)) => format!("{:?}", &address.segments()[..4]),
            other => format!("{other:?}"),
        };
        Ok(Counters([
            Key::new("failures-from", bucket(&format!("{network} {username}"))),
            Key::new("failures", bucket(username)),
        ]))
    }

    pub(super) async fn refuse_if_throttled(&self, counters: &Counters) -> Result<()> {
        let now = self.clock.now();
        let items = self.store.get_many(&counters.0).await?;
        for (item, limit) in items.iter().zip([FAILURES_FROM_ADDRESS, FAILURES_FROM_ANYWHERE]) {
            let failures: Option<Failures> = item.as_ref().map(decode).transpose()?;
            if let Some(failures) =
                failures.filter(|failures| failures.count >= limit && now < failures.until)
            {
                return Err(ApiError::throttled((failures.until - now).num_seconds() + 1));
            }
        }
        Ok(())
    }

    pub(super) async fn count_failure(&self, counters: &Counters) -> Result<()> {
        let now = self.clock.now();
        let add_one = |stored: Option<Failures>| {
            let current = stored.filter(|failures| now < failures.until);
            let failures = current.unwrap_or(Failures { count: 0, until: now + WINDOW });
            Ok(Failures { count: failures.count + 1, ..failures })
        };
        for key in &counters.0 {
            self.update(key, add_one).await?;
        }
        Ok(())
    }
}
