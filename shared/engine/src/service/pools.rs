//! Creating and reading pools.

use leeward_core::ids::PoolName;
use leeward_core::limits;
use leeward_core::pool::{DEFAULT_POOL, LIMIT_MARK, Pool, PoolSettings};
use leeward_core::run::Pools;
use leeward_core::time::{Span, Time};
use parking_lot::Mutex;

use crate::keys::{self, Address};
use crate::ports::{Key, Query};
use crate::{Engine, Error, Result};

/// How soon other processes notice that `default_pool` has been given a limit.
const RECHECK_EVERY: Span = Span::seconds(5);

/// Whether `default_pool` has a limit, and when that was read.
#[derive(Default)]
pub struct DefaultPool(Mutex<Option<(bool, Time)>>);

#[derive(Clone, Debug, PartialEq)]
pub struct PoolStatus {
    pub name: PoolName,
    pub settings: PoolSettings,
    /// In slots. While `default_pool` has no limit, its tasks are not counted.
    pub occupied: u64,
    pub waiting: u64,
}

fn is_limited(settings: Option<&PoolSettings>) -> bool {
    settings.is_some_and(|settings| settings.slots.is_some() || settings.rate.is_some())
}

fn address(name: &PoolName) -> Result<Address> {
    if name.is_empty() || name.starts_with(LIMIT_MARK) || name.chars().count() > limits::ID_LENGTH {
        let most = limits::ID_LENGTH;
        return Err(Error::Invalid(format!(
            "a pool's name has 1 to {most} characters, the first not {LIMIT_MARK}"
        )));
    }
    Ok(Address::Pool(name.clone()))
}

fn missing(name: &PoolName) -> Error {
    Error::NotFound(format!("there is no pool '{name}'"))
}

impl Engine {
    pub(crate) async fn pools_in_force(&self) -> anyhow::Result<Pools> {
        if self.settings.trial {
            return Ok(Pools::None);
        }
        let (known, now) = (*self.default_pool.0.lock(), self.now());
        let limited =
            match known.filter(|(_, at)| self.ports.store.is_exclusive() || now < *at + RECHECK_EVERY) {
                Some((limited, _)) => limited,
                None => {
                    let row: Option<Option<PoolSettings>> =
                        self.fetch(&Key::new(keys::POOLS, DEFAULT_POOL)).await?;
                    let mut cached = self.default_pool.0.lock();
                    cached.take_if(|(_, at)| *at < now);
                    cached.get_or_insert((is_limited(row.flatten().as_ref()), now)).0
                }
            };
        Ok(if limited { Pools::All } else { Pools::Named })
    }

    pub(crate) async fn list_pool(
        &self,
        name: &PoolName,
        settings: Option<&PoolSettings>,
        sequence: u64,
    ) -> anyhow::Result<()> {
        self.keep_latest(Key::new(keys::POOLS, name.as_str()), &settings, sequence).await?;
        if name.as_str() == DEFAULT_POOL {
            let row: Option<Option<PoolSettings>> = self.fetch(&Key::new(keys::POOLS, DEFAULT_POOL)).await?;
            *self.default_pool.0.lock() = Some((is_limited(row.flatten().as_ref()), self.now()));
        }
        Ok(())
    }

    /// In the order of their names, `default_pool` among them.
    pub async fn pools(&self) -> Result<Vec<PoolStatus>> {
        let rows = self.ports.store.query(&Query::all(keys::POOLS)).await?;
        let names = rows.into_iter().map(|row| PoolName::from(row.key.sort)).chain([DEFAULT_POOL.into()]);
        let mut pools = Vec::new();
        for name in names.collect::<std::collections::BTreeSet<_>>() {
            match self.pool(&name).await {
                Err(Error::NotFound(_)) => {}
                pool => pools.push(pool?),
            }
        }
        Ok(pools)
    }

    pub async fn pool(&self, name: &PoolName) -> Result<PoolStatus> {
        let look = |pool: &mut Pool| {
            let settings =
                pool.settings().cloned().or((name.as_str() == DEFAULT_POOL).then(PoolSettings::default))?;
            let waiting = pool.waiters().map(|request| u64::from(request.slots)).sum();
            Some(PoolStatus { name: name.clone(), settings, occupied: pool.occupied(), waiting })
        };
        self.read(&address(name).map_err(|_| missing(name))?, look).await?.ok_or_else(|| missing(name))
    }

    /// Without `replace`, a pool that exists is a conflict.
    pub async fn set_pool(
        &self,
        name: &PoolName,
        settings: PoolSettings,
        replace: bool,
    ) -> Result<PoolStatus> {
        if settings.rate.is_some_and(|rate| rate.starts == 0 || rate.per <= Span::ZERO) {
            return Err(Error::Invalid(
                "a pool's rate needs at least one start in a period above zero".to_owned(),
            ));
        }
        let decide = |pool: &mut Pool, _| {
            if !replace && (pool.settings().is_some() || name.as_str() == DEFAULT_POOL) {
                return Err(Error::Conflict(format!("pool '{name}' already exists")));
            }
            pool.define(Some(settings.clone()));
            Ok(())
        };
        self.command(&address(name)?, decide).await?;
        self.pool(name).await
    }

    /// Tasks that name it wait until it is created again.
    pub async fn delete_pool(&self, name: &PoolName) -> Result<()> {
        if name.as_str() == DEFAULT_POOL {
            return Err(Error::Invalid(format!(
                "{DEFAULT_POOL} cannot be deleted: give it -1 slots for no limit"
            )));
        }
        let decide = |pool: &mut Pool, _| {
            pool.settings().ok_or_else(|| missing(name))?;
            pool.define(None);
            Ok(())
        };
        self.command(&address(name).map_err(|_| missing(name))?, decide).await
    }
}
