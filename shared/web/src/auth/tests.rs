use std::net::Ipv4Addr;
use std::sync::Arc;

use axum::http::StatusCode;
use leeward_core::time::{Span, Time};
use leeward_engine::memory::MemoryStore;
use leeward_engine::ports::{Clock, SystemClock};
use parking_lot::Mutex;

use super::throttle::FAILURES_FROM_ADDRESS;
use super::*;
use crate::origin::Origin;

struct SetClock(Mutex<Time>);

impl Clock for SetClock {
    fn now(&self) -> Time {
        *self.0.lock()
    }

    fn random(&self) -> u64 {
        rand::random()
    }
}

impl SetClock {
    fn pass(&self, seconds: i64) {
        *self.0.lock() += Span::seconds(seconds).as_delta();
    }
}

/// Two instances on one store, with the operator `ada`.
async fn instances() -> (Accounts, Accounts, Arc<SetClock>) {
    let (store, clock) =
        (Arc::new(MemoryStore::default()), Arc::new(SetClock(Mutex::new(SystemClock.now()))));
    let one = Accounts::new(store.clone(), clock.clone());
    one.create_user(NewAccount::new("ada", "right", Role::Operator)).await.unwrap();
    (one, Accounts::new(store, clock.clone()), clock)
}

async fn status(accounts: &Accounts, password: &str, host: u8) -> StatusCode {
    let origin = Origin { address: Some(Ipv4Addr::new(127, 0, 0, host).into()), ..Origin::default() };
    accounts.sign_in("ada", password, &origin).await.map_or_else(|error| error.status, |_| StatusCode::OK)
}

async fn session(accounts: &Accounts) -> String {
    accounts.sign_in("ada", "right", &Origin::default()).await.unwrap().token
}

#[tokio::test]
async fn throttling_holds_across_instances_and_then_lifts() {
    let (one, other, clock) = instances().await;
    assert_eq!(status(&other, "right", 1).await, StatusCode::OK);
    for _ in 0..FAILURES_FROM_ADDRESS {
        assert_eq!(status(&one, "wrong", 1).await, StatusCode::UNAUTHORIZED);
    }
    assert_eq!(status(&other, "right", 1).await, StatusCode::TOO_MANY_REQUESTS);
    assert_eq!(status(&other, "right", 2).await, StatusCode::OK);
    clock.pass(301);
    assert_eq!(status(&other, "right", 1).await, StatusCode::OK);
}

#[tokio::test]
async fn a_session_ends_by_sign_out_new_password_or_age() {
    let (one, other, clock) = instances().await;
    let (first, second) = (session(&one).await, session(&one).await);
    one.end_session(&first).await.unwrap();
    assert_eq!(other.session_user(&first).await.unwrap(), None);
    assert_eq!(other.session_user(&second).await.unwrap().unwrap().name, "ada");

    let change = AccountChange { password: Some("right".into()), ..AccountChange::default() };
    one.update_user("ada", change).await.unwrap();
    assert_eq!(other.session_user(&second).await.unwrap(), None);

    let third = session(&one).await;
    clock.pass(24 * 3600);
    assert_eq!(other.session_user(&third).await.unwrap(), None);
}

#[tokio::test]
async fn a_token_ends_by_age_or_with_its_user() {
    let (one, other, clock) = instances().await;
    let issue = async |expires_at| {
        let new = NewToken { username: Some("ada".into()), expires_at, ..NewToken::default() };
        one.create_token(&User::local("root"), new).await.unwrap().1
    };
    let (brief, lasting) = (issue(Some((clock.now() + Span::seconds(5)).into())).await, issue(None).await);
    assert!(other.token_user(&brief).await.unwrap().is_some());
    assert_eq!(other.token_user(&format!("{lasting}x")).await.unwrap(), None);
    clock.pass(5);
    assert_eq!(other.token_user(&brief).await.unwrap(), None);

    one.delete_user("ada").await.unwrap();
    one.create_user(NewAccount::new("ada", "right", Role::Admin)).await.unwrap();
    assert_eq!(other.token_user(&lasting).await.unwrap(), None);
}

#[tokio::test]
async fn the_first_password_is_handed_back_once_and_a_configured_one_replaces_it() {
    let (one, other, _) = instances().await;
    let origin = Origin::default();
    let generated = one.ensure_admin(None).await.unwrap().unwrap();
    assert_eq!(other.ensure_admin(Some("")).await.unwrap(), None);
    assert!(other.sign_in("admin", &generated, &origin).await.is_ok());

    assert_eq!(one.ensure_admin(Some("chosen")).await.unwrap(), None);
    assert!(other.sign_in("admin", &generated, &origin).await.is_err());
    assert!(other.sign_in("admin", "chosen", &origin).await.is_ok());
    assert_eq!(one.delete_user("admin").await.unwrap_err().status, StatusCode::CONFLICT);
}
