//! Pools, with their slots and rates.

use async_trait::async_trait;
use leeward_core::ids::PoolName;
use leeward_core::pool::{self, PoolSettings};
use leeward_engine::service::PoolStatus;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};
use serde_with::rust::double_option;
use utoipa::ToSchema;

use super::bulk::{Bulk, BulkResult, Entity};
use super::{OPERATOR, Unsupported, UpdateMask, VIEWER, check_name};
use crate::error::{ApiError, Result};
use crate::http::Use::{Pattern, Sort};
use crate::http::{Body, Call, Created, Fields, Listed, Listing, NoContent, Page, Plural, Routes};

const UNLIMITED: i64 = -1;

pub fn routes(routes: &mut Routes) {
    routes.add("GET pools", VIEWER, get_pools).and_v1();
    routes.add("POST pools", OPERATOR, post_pool).and_v1();
    routes.add("PATCH pools", OPERATOR, bulk_pools);
    routes.add("GET pools/{*pool_name}", VIEWER, get_pool).and_v1();
    routes.add("PATCH pools/{*pool_name}", OPERATOR, patch_pool).and_v1();
    routes.add("DELETE pools/{*pool_name}", OPERATOR, delete_pool).and_v1();
}

/// At most so many tasks start in any window of so many seconds.
#[derive(Clone, Copy, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Rate {
    starts: u32,
    seconds: f64,
}

impl From<Rate> for pool::Rate {
    fn from(rate: Rate) -> Self {
        Self { starts: rate.starts, per: rate.seconds.into() }
    }
}

/// A number of slots, or -1 for no limit.
#[derive(Clone, Copy, Default, ToSchema)]
#[schema(value_type = i32)]
struct Slots(Option<u32>);

impl<'de> Deserialize<'de> for Slots {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match i64::deserialize(deserializer)? {
            UNLIMITED => Ok(Self(None)),
            slots => slots
                .try_into()
                .map(Some)
                .map(Self)
                .map_err(|_| D::Error::custom("Expected 0 or more, or -1 for no limit.")),
        }
    }
}

#[derive(Serialize, ToSchema)]
struct Pool {
    name: String,
    slots: i64,
    description: Option<String>,
    include_deferred: bool,
    occupied_slots: u64,
    running_slots: u64,
    queued_slots: u64,
    scheduled_slots: u64,
    open_slots: i64,
    deferred_slots: u64,
    team_name: Option<String>,
    rate: Option<Rate>,
}

impl Plural for Pool {
    const PLURAL: &str = "pools";
}

impl From<PoolStatus> for Pool {
    fn from(PoolStatus { name, settings, occupied, waiting }: PoolStatus) -> Self {
        Self {
            name: name.to_string(),
            slots: settings.slots.map_or(UNLIMITED, i64::from),
            description: settings.description,
            include_deferred: false,
            occupied_slots: occupied,
            running_slots: occupied,
            queued_slots: 0,
            scheduled_slots: waiting,
            open_slots: settings
                .slots
                .map_or(UNLIMITED, |slots| u64::from(slots).saturating_sub(occupied) as i64),
            deferred_slots: 0,
            team_name: None,
            rate: settings.rate.map(|rate| Rate { starts: rate.starts, seconds: rate.per.as_seconds() }),
        }
    }
}

impl Listed for Pool {
    const ORDER: &[&str] = &["name"];

    fn fields() -> Fields<Self> {
        Fields::<Self>::new()
            .with("id", &[Sort], |pool| (&pool.name).into())
            .with("name", &[Sort], |pool| (&pool.name).into())
            .with("pool", &[Sort], |pool| (&pool.name).into())
            .with("pool_name", &[Pattern], |pool| (&pool.name).into())
    }
}

async fn get_pools(call: Call, listing: Listing<Pool>) -> Result<Page<Pool>> {
    Ok(listing.page(call.engine().pools().await?.into_iter().map(Pool::from)))
}

async fn get_pool(call: Call, (): ()) -> Result<Pool> {
    Ok(call.engine().pool(&call.path("pool_name").into()).await?.into())
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewPool {
    name: String,
    slots: Slots,
    #[serde(default, with = "double_option")]
    description: Option<Option<String>>,
    #[serde(default, with = "double_option")]
    rate: Option<Option<Rate>>,
    #[serde(default, rename = "include_deferred")]
    _include_deferred: Unsupported,
    #[serde(default, rename = "team_name")]
    _team_name: Unsupported,
}

impl NewPool {
    async fn store(self, call: &Call, replace: bool) -> Result<PoolStatus> {
        let (rate, description) = (self.rate.flatten().map(Into::into), self.description.flatten());
        Ok(call
            .engine()
            .set_pool(&self.name.into(), PoolSettings { slots: self.slots.0, rate, description }, replace)
            .await?)
    }
}

async fn post_pool(call: Call, Body(new): Body<NewPool>) -> Result<Created<Pool>> {
    Ok(Created(new.store(&call, false).await?.into()))
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct PoolChange {
    /// A pool cannot be renamed.
    pool: Option<String>,
    slots: Option<Slots>,
    #[serde(default, with = "double_option")]
    description: Option<Option<String>>,
    #[serde(default, with = "double_option")]
    rate: Option<Option<Rate>>,
    #[serde(default, rename = "include_deferred")]
    _include_deferred: Unsupported,
    #[serde(default, rename = "team_name")]
    _team_name: Unsupported,
}

impl PoolChange {
    async fn apply(self, call: &Call, name: &PoolName, mask: &UpdateMask) -> Result<PoolStatus> {
        mask.check("slots description rate include_deferred")?;
        if mask.pick("pool", self.pool).is_some_and(|other| other != name.as_str()) {
            return Err(ApiError::bad_request(
                "The pool in the body is not the one in the path. A pool cannot be renamed.",
            ));
        }
        let mut settings = call.engine().pool(name).await?.settings;
        mask.assign("slots", self.slots.map(|slots| slots.0), &mut settings.slots);
        mask.assign("description", self.description, &mut settings.description);
        mask.assign("rate", self.rate.map(|rate| rate.map(Into::into)), &mut settings.rate);
        Ok(call.engine().set_pool(name, settings, true).await?)
    }
}

async fn patch_pool(call: Call, (mask, Body(change)): (UpdateMask, Body<PoolChange>)) -> Result<Pool> {
    Ok(change.apply(&call, &call.path("pool_name").into(), &mask).await?.into())
}

async fn delete_pool(call: Call, (): ()) -> Result<NoContent> {
    call.engine().delete_pool(&call.path("pool_name").into()).await?;
    Ok(NoContent)
}

#[async_trait]
impl Entity for NewPool {
    fn named(name: String) -> Self {
        Self { name, ..Self::default() }
    }

    fn name(&self, _: &Call) -> String {
        self.name.clone()
    }

    fn check(&self) -> Result<()> {
        check_name("name", &self.name)
    }

    async fn exists(&self, call: &Call) -> Result<bool> {
        ApiError::found(call.engine().pool(&self.name.as_str().into()).await.map_err(ApiError::from))
    }

    async fn create(self, call: &Call) -> Result<()> {
        self.store(call, true).await.map(drop)
    }

    async fn update(self, call: &Call, mask: &UpdateMask) -> Result<()> {
        let change = PoolChange {
            slots: Some(self.slots),
            description: self.description,
            rate: self.rate,
            ..PoolChange::default()
        };
        change.apply(call, &self.name.into(), mask).await.map(drop)
    }

    async fn delete(self, call: &Call) -> Result<()> {
        Ok(call.engine().delete_pool(&self.name.into()).await?)
    }
}

async fn bulk_pools(call: Call, bulk: Bulk<NewPool>) -> Result<BulkResult> {
    bulk.apply(&call).await
}
